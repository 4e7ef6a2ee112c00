"""Names for the user's objects, for folders under runs/, and for tasks in one result."""

import os
import re
from collections.abc import Container, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from evoact.inputs.digest import digest


def name_of(value: Any) -> str:
    """Text as it is, and a class, a function or another object by its name."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    inner = getattr(value, "func", value)
    return str(getattr(inner, "name", None) or getattr(inner, "__name__", type(inner).__name__))


def default_folder(words: Sequence[str], settings: Mapping[str, Any]) -> Path:
    """A folder under runs/ that only the same settings lead to."""
    stems = (re.sub(r"[^a-z0-9]+", "-", Path(w).name.lower()).strip("-")[:24] for w in words)
    return Path("runs", "-".join([*filter(None, stems), digest(settings, 6)]))


def unused_label(label: str, taken: Container[str]) -> str:
    labels = chain([label], (f"{label} ({number})" for number in count(2)))
    return next(label for label in labels if label not in taken)
