"""A genome's values on a grid. No formula is built, so hundreds take a millisecond or two."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from evoact.formula import Formula
from evoact.formula.definitions import expand
from evoact.formula.node import Node, fold
from evoact.formula.numeric import Array, compute
from evoact.formula.primitives import PRIMITIVES
from evoact.grammar import Genome, Grammar, prune

GRID = np.arange(-36, 37) / 6

_X = np.stack([GRID, GRID])
_MOVED = np.array([[0.0], [0.3]]) + 0 * _X
_NATIVE = {name: row.numpy for name, row in PRIMITIVES.items() if row.numpy}

_Compiled = Callable[[Mapping[str, Array]], Array]


def curves(grammar: Grammar, genomes: Sequence[Genome]) -> Array:
    """Two rows for each genome: at the starting values, and with every parameter moved a little."""
    with np.errstate(all="ignore"):
        units = [_unit(grammar, genome) for genome in genomes]
        if grammar.output:
            units = [_compiled(grammar.output)({"x": _X, "unit": unit}) for unit in units]
    return np.array(units).reshape(-1, *_X.shape)


@lru_cache(maxsize=1 << 13)
def _unit(grammar: Grammar, genome: Genome) -> Array:
    last = genome[-1]
    x1 = _branch(grammar, genome[: last.input1], last.unary1)
    x2 = _branch(grammar, genome[: last.input2], last.unary2)
    return _compiled(grammar.binary[last.binary])({"x1": x1, "x2": x2})


@lru_cache(maxsize=1 << 13)
def _branch(grammar: Grammar, below: Genome, unary: int) -> Array:
    source = _unit(grammar, prune(below) if len(below) > 1 else below) if below else _X
    return _compiled(grammar.unary[unary])({"x": source})


@lru_cache(maxsize=2048)
def _compiled(operator: Formula) -> _Compiled:
    moved = {name: start + _MOVED for name, start in operator.starts}

    def visit(node: Node, args: list[_Compiled]) -> _Compiled:
        if node.op == "variable":
            return lambda inputs: inputs[node.value]
        if not args:
            leaf = compute(node, moved)
            return lambda inputs: leaf
        function = _NATIVE[node.op]
        return lambda inputs: function(*[arg(inputs) for arg in args])

    whole = fold(expand(operator.root, _NATIVE), visit)
    return (lambda inputs: whole(inputs) + 0 * _X) if operator.root.fixed else whole
