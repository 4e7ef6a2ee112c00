"""The command line: a thin layer over the public calls. `--help` imports nothing heavy."""

from evoact.cli.app import main

__all__ = ["main"]
