"""Formulas on NumPy arrays in float64, for the screen, identity and analysis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoact.formula.derivatives import derivative
from evoact.formula.graph import Formula
from evoact.formula.node import CONSTANTS, Node, call, fold, number
from evoact.formula.primitives import ARGUMENTS, PRIMITIVES
from evoact.formula.syntax import template

Array = NDArray[np.float64]


def compute(root: Node, leaves: Mapping[str, Any]) -> Any:
    """The value of `root`, given arrays or numbers for its variables and parameters."""

    def visit(node: Node, args: list[Any]) -> Any:
        if args:
            row = PRIMITIVES[node.op]
            if row.numpy is None:
                return compute(template(row.definition), dict(zip(ARGUMENTS, args, strict=False)))
            return row.numpy(*args)
        if node.op == "number":
            return node.value
        return (CONSTANTS if node.op == "constant" else leaves)[node.value]

    with np.errstate(all="ignore"):
        return fold(root, visit)


def values(
    formula: Formula, x: ArrayLike, parameters: Mapping[str, Any] | None = None, order: int = 0
) -> Array:
    """The formula, or its derivative of that `order` in x. `parameters` broadcast against `x`."""
    root = formula.root
    for _ in range(order):
        root = derivative(root)
    leaves = {**formula.parameters, **(parameters or {}), "x": np.asarray(x, dtype=np.float64)}
    result = np.empty(np.broadcast_shapes(*map(np.shape, leaves.values())))
    result[...] = compute(root, leaves)
    return result


def fold_fixed(root: Node) -> Node:
    """The graph with each fixed part, such as `sqrt(2 / pi)`, computed to a number."""

    def visit(node: Node, args: list[Node]) -> Node:
        rebuilt = call(node.op, *args) if args else node
        return number(compute(rebuilt, {})) if node.fixed else rebuilt

    return fold(root, visit)
