"""A genome's shape: a few numbers that tell how it will train, computed without its formula."""

from functools import lru_cache

import numpy as np

from evoact.formula import Formula
from evoact.formula.numeric import Array, compute
from evoact.grammar import Genome, Grammar, prune

_STEP = 1 / 6
GRID = np.arange(-36, 37) * _STEP
# A curve has two rows: at the starting values, and with every parameter moved a little.
_X = np.stack([GRID, GRID])
_MOVED = np.array([[0.0], [0.3]])


def curve(grammar: Grammar, genome: Genome) -> Array:
    unit = _unit(grammar, genome)
    return _apply(grammar.output, x=_X, unit=unit) if grammar.output else unit


def _apply(operator: Formula, **inputs: Array) -> Array:
    moved = {name: start + _MOVED for name, start in operator.starts}
    found = compute(operator.root, moved | inputs)
    return found if np.shape(found) == _X.shape else found + 0 * _X


@lru_cache(maxsize=1 << 14)
def _unit(grammar: Grammar, genome: Genome) -> Array:
    last = genome[-1]
    x1 = _branch(grammar, genome[: last.input1], last.unary1)
    x2 = _branch(grammar, genome[: last.input2], last.unary2)
    return _apply(grammar.binary[last.binary], x1=x1, x2=x2)


@lru_cache(maxsize=1 << 13)
def _branch(grammar: Grammar, below: Genome, unary: int) -> Array:
    return _apply(grammar.unary[unary], x=_unit(grammar, prune(below)) if below else _X)
