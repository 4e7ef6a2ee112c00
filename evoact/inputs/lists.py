"""Lists of formulas, which YAML's brackets cut at every comma: `[max(x, 0)]` is two items."""

from collections.abc import Iterator, Sequence


def rejoined(items: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each whole formula, with the place of its first piece."""
    first = depth = 0
    for place, item in enumerate(items):
        depth += item.count("(") - item.count(")")
        if depth <= 0 or place == len(items) - 1:
            yield first, ", ".join(items[first : place + 1])
            first, depth = place + 1, 0
