"""The run that users hold."""

from pathlib import Path

from evoact.campaign import run


class Run(run.Run):
    """A campaign's folder, read: its trials, leaderboard and verdict."""


def load(folder: str | Path) -> Run:
    """Open a run. It may be finished, interrupted or still going."""
    return Run.load(folder)
