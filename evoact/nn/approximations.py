"""Primitives that kernels lack, spelled to float32's precision with those that they have.

Each keeps its relative precision near zero and in the tails, is exact at zero, and passes NaN on.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from evoact.formula.node import Node, call, substitute
from evoact.formula.numeric import Array, fold_fixed
from evoact.formula.primitives import PRIMITIVES
from evoact.formula.syntax import template

Curve = Callable[[Array], Array]


def fit(curve: Curve, low: float, high: float, degree: int) -> list[float]:
    """A polynomial that is near the best on [low, high], from its highest coefficient down."""
    series = Chebyshev.interpolate(curve, degree, domain=[low, high])
    return series.convert(kind=Polynomial).coef[::-1].tolist()


def odd_tail(curve: Curve, high: float, degree: int) -> list[float]:
    """The polynomial p for which `curve(t)` is `t + t**3 * p(t**2)` up to `high`."""
    return fit(lambda s: (curve(np.sqrt(s)) / np.sqrt(s) - 1) / s, 0, high**2, degree)


def _horner(coefficients: list[float], at: str) -> str:
    text = repr(coefficients[0])
    for coefficient in coefficients[1:]:
        text = f"({text} * {at} + {coefficient!r})"
    return text


def _odd(curve: Curve, t: str, high: float, degree: int) -> str:
    square = f"({t} * {t})"
    return f"({t} + {t} * {square} * {_horner(odd_tail(curve, high, degree), square)})"


def _signed(size: str) -> str:
    return f"where(a > 0, {size}, -({size}))"


def _split(curve: Curve, edge: float, degree: int, far: str) -> str:
    """An odd function: a polynomial up to `edge`, and beyond it `far`, a formula in abs(a)."""
    return f"where(abs(a) > {edge}, {_signed(far)}, {_odd(curve, 'a', edge, degree)})"


def _atan() -> str:
    inner = _odd(np.arctan, "where(abs(a) > 1, 1 / a, a)", 1, 7)
    return f"where(abs(a) > 1, {_signed('pi / 2')} - {inner}, {inner})"


def _erf_tail(reach: float, degree: int) -> str:
    """erfc(abs(a)) up to `reach`. Its exp(-a**2) is the one that the slope needs too."""
    t = "(1 / (1 + 0.5 * abs(a)))"
    scaled = fit(lambda t: special.erfcx(2 / t - 2) / t, 1 / (1 + reach / 2), 1, degree)
    return f"(exp(-(a * a)) * {t} * {_horner(scaled, t)})"


def _erf() -> str:
    near = _horner(fit(lambda s: special.erf(np.sqrt(s)) / np.sqrt(s), 0, 0.5625, 5), "(a * a)")
    return f"where(abs(a) > 0.75, {_signed(f'1 - {_erf_tail(4, 7)}')}, a * {near})"


def _erfc() -> str:
    tail = _erf_tail(10.5, 9)
    return f"where(a > 0, {tail}, where(0 > a, 2 - {tail}, a + 1))"


def _expm1() -> str:
    near = _horner(fit(lambda t: (np.expm1(t) - t) / t**2, -0.5, 0.5, 5), "a")
    return f"where(abs(a) > 0.5, exp(a) - 1, a + a * a * {near})"


def _softplus() -> str:
    # log(1 + t) is 2 atanh(t / (2 + t)), whose argument stays below a third.
    half = _odd(np.arctanh, f"({_DECAY} / (2 + {_DECAY}))", 1 / 3, 3)
    return f"max(a, 0) + 2 * {half}"


def _pow() -> str:
    def fraction(value: str) -> str:  # adding 1.5 * 2**23 rounds a float32 to a whole number
        return f"abs({value} - ({value} + 12582912 - 12582912))"

    root = f"where(abs(a) > {float(np.finfo(np.float32).max)}, 1, sqrt(a))"  # NaN, but for -inf
    negative = f"where({fraction('b')} > 0, {root}, where({fraction('0.5 * b')} > 0, -1, 1))"
    return f"abs(a)**b * where(0 > a, {negative}, 1)"


_DECAY = "exp(-abs(a))"
_ROOT = "exp(0.5 * abs(a))"  # exp itself overflows a little before sinh and cosh do
_ASINH = (
    "log(where(abs(a) > 1e9, abs(a), abs(a) + sqrt(a * a + 1))) + where(abs(a) > 1e9, log(2), 0)"
)

_SPELLINGS: dict[str, Callable[[], str]] = {
    "asinh": lambda: _split(np.arcsinh, 0.5, 4, _ASINH),
    "atan": _atan,
    "cosh": lambda: f"0.5 * {_ROOT} * {_ROOT} + 0.5 / ({_ROOT} * {_ROOT})",
    "erf": _erf,
    "erfc": _erfc,
    "expm1": _expm1,
    "log1p": lambda: "log(1 + a) - where(abs(a) > 0.5, 0, (1 + a - 1 - a) / (1 + a))",
    "pow": _pow,
    "sigmoid": lambda: f"where(a > 0, 1, {_DECAY}) / (1 + {_DECAY})",
    "sinh": lambda: _split(np.sinh, 1, 3, f"0.5 * {_ROOT} * {_ROOT} - 0.5 / ({_ROOT} * {_ROOT})"),
    "softplus": _softplus,
    "tan": lambda: "sin(a) / cos(a)",
    "tanh": lambda: _split(np.tanh, 0.625, 4, "1 - 2 / (exp(2 * abs(a)) + 1)"),
}


@cache
def spelling(op: str) -> Node:
    """The primitive's approximation, or else its definition in the table, as a template."""
    text = _SPELLINGS[op]() if op in _SPELLINGS else PRIMITIVES[op].definition
    return substitute(fold_fixed(template(text)), {}, _fused)


def _fused(op: str, *args: Node) -> Node:
    """Multiply-adds are fused only here. A formula's own must round as torch's do, to tie alike."""
    if op == "add":
        for product, addend in (args, args[::-1]):
            if product.op == "mul":
                return call("fma", *product.args, addend)
    return call(op, *args)
