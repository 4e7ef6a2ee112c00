"""A formula's value and gradients in the few operations that every kernel back end has."""

import math
from collections.abc import Sequence

from evoact.formula import Formula
from evoact.formula.derivatives import gradients
from evoact.formula.node import ONE, Node, X, call, number, parameter, variable, walk
from evoact.formula.numeric import compute
from evoact.formula.syntax import arguments
from evoact.nn.approximations import spelling

UPSTREAM = variable("g")

# Back ends also have `pow`, for a base that is an `abs`.
_NATIVE = frozenset(
    {"add", "sub", "mul", "div", "neg", "abs", "max", "min", "max0", "min0", "where"}
    | {"fma", "sqrt", "exp", "log", "sin", "cos"}
)
_MAX_PRODUCT = 64  # whole powers up to this are multiplied out


def lower(formula: Formula) -> tuple[Node, list[Node]]:
    """The value, and the gradients for x and each parameter when the value's is `UPSTREAM`."""
    leaves = [X, *map(parameter, formula.parameters)]
    value, *slopes = _lower([formula.root, *gradients(formula.root, leaves, UPSTREAM)], {})
    return value, slopes


def _lower(roots: Sequence[Node], done: dict[Node, Node]) -> list[Node]:
    for node in walk(*roots):
        if node.fixed:
            done[node] = node if node.op == "number" else number(compute(node, {}))
        elif node.args:
            done[node] = _call(node.op, [done[arg] for arg in node.args])
        else:
            done.setdefault(node, node)
    return [done[root] for root in roots]


def _call(op: str, args: list[Node]) -> Node:
    if op in _NATIVE:
        return call(op, *args)
    if op == "pow" and args[1].op == "number":
        base, exponent = args[0], args[1].value
        if exponent == 0.5:
            return call("sqrt", base)
        if abs(exponent) <= _MAX_PRODUCT and exponent == math.floor(exponent):
            return _power(base, int(exponent))
    if op == "pow" and args[0].op == "abs":
        return call(op, *args)
    return _lower([spelling(op)], arguments(args))[0]


def _power(base: Node, exponent: int) -> Node:
    if exponent < 0:
        return call("div", ONE, _power(base, -exponent))
    if exponent < 2:
        return base if exponent else ONE
    half = _power(base, exponent // 2)
    square = call("mul", half, half)
    return call("mul", square, base) if exponent % 2 else square
