"""Tell a function's own logs, counters and caches from the settings that it captures.

Both are lists and dicts. What sets the first kind apart is that running the function changes them.
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# By the container's id: itself, its description before it was changed, and its items since.
_CHANGED: dict[int, tuple[Any, str, list[Any]]] = {}


@contextmanager
def watching(containers: Sequence[tuple[Any, str]]) -> Iterator[None]:
    """Remember the descriptions of those containers that the block changes."""
    before = [_items(container) for container, _ in containers]
    try:
        yield
    finally:
        for (container, described), old in zip(containers, before, strict=True):
            if not _same(old, new := _items(container)):
                _CHANGED[id(container)] = container, described, new


def earlier_description(container: Any) -> str | None:
    """How the container was before trials changed it, unless the user has changed it since."""
    known = _CHANGED.get(id(container))
    return known[1] if known and _same(known[2], _items(container)) else None


def _items(container: Any) -> list[Any]:
    return [*container, *(container.values() if isinstance(container, dict) else ())]


def _same(old: list[Any], new: list[Any]) -> bool:
    return len(old) == len(new) and all(map(operator.is_, old, new))
