"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. A slip such as `~data/a.csv` stays, and is then not found."""
    return Path(os.path.expanduser(path))
