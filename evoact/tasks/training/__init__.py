"""The one training loop."""

from evoact.tasks.training.loop import train

__all__ = ["train"]
