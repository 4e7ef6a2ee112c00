"""Refuse data that this machine cannot hold, before decoding it."""

import psutil

from evoact.errors import InputError

# Decoding holds the whole, its splits, and a working copy of one split.
_COPIES = 3


def require_memory(size: int, advice: str = "Use a sample of it.") -> None:
    """Raise `InputError` unless data of `size` bytes can be decoded."""
    free = psutil.virtual_memory().available
    if _COPIES * size > free:
        raise InputError(
            f"decoding it needs about {_COPIES * size / 1e9:,.1f} GB of memory, and"
            f" {free / 1e9:,.1f} GB is free. {advice}"
        )
