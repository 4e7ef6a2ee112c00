"""The checks that spare a hopeless formula its training."""

from functools import lru_cache
from typing import Literal

import numpy as np

from evoact.formula.graph import Formula
from evoact.formula.identity import POINTS, agree, probe
from evoact.formula.numeric import values

Flaw = Literal["not finite", "constant", "affine"]

_GRID = np.arange(-120, 121) / 20
# Children train in float32, so what overflows there is not finite.
_LARGEST = float(np.finfo(np.float32).max)
_LEFT, _RIGHT = (int(np.flatnonzero(end == POINTS)[0]) for end in (-1e4, 1e4))
_ZERO = int(np.flatnonzero(POINTS == 0)[0])


@lru_cache(maxsize=1 << 16)
def flaw(formula: Formula) -> Flaw | None:
    """Why the formula cannot be an activation function, or None if it may be one."""
    if not np.all(np.abs(values(formula, _GRID)) <= _LARGEST):
        return "not finite"
    rows = probe(formula)
    at_zero = rows[:, [_ZERO]]
    with np.errstate(all="ignore"):
        if agree(rows, at_zero + 0 * POINTS):
            return "constant"
        slope = (rows[:, [_RIGHT]] - rows[:, [_LEFT]]) / (POINTS[_RIGHT] - POINTS[_LEFT])
        return "affine" if agree(rows, at_zero + slope * POINTS) else None
