"""Text to formulas: an expression or a catalogue name, then any starting values."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from evoact.errors import short, suggest
from evoact.formula.catalogue import catalogue_name
from evoact.formula.graph import Formula, FormulaError
from evoact.formula.node import Node, walk
from evoact.formula.numeric import compute
from evoact.formula.printer import to_text
from evoact.formula.syntax import read

MAX_LENGTH = 20_000

# Besides `^`, the signs that come along when a formula is pasted from a paper.
_SIGNS = str.maketrans(
    {
        "^": "**",
        "\N{MINUS SIGN}": "-",
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{MIDDLE DOT}": "*",
        "\N{GREEK SMALL LETTER ALPHA}": "alpha",
        "\N{GREEK SMALL LETTER BETA}": "beta",
        "\N{GREEK SMALL LETTER GAMMA}": "gamma",
    }
)


def parse(text: str | Formula, variables: Sequence[str] = ("x",)) -> Formula:
    """Read a formula in `variables`, or a catalogue name. Raises `FormulaError`."""
    if isinstance(text, Formula):
        return text
    if not isinstance(text, str):
        raise FormulaError(f"a formula is text such as 'x * sigmoid(x)', not {type(text).__name__}")
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"more than {MAX_LENGTH} characters")
    return _parse(text, tuple(variables))


@lru_cache(maxsize=4096)
def _parse(text: str, variables: tuple[str, ...]) -> Formula:
    plain = " ".join(re.sub(r"#.*", "", text).lower().translate(_SIGNS).split())
    body, *assignments = (part.strip() for part in plain.split(";"))
    if not body:
        raise FormulaError("empty formula")
    if len(variables) == 1 and (name := catalogue_name(body)):
        body = f"{name}({variables[0]})"
    formula = read(body, variables)
    _check_fixed_parts(formula.root)
    given = _starts(assignments, formula.parameters)
    return Formula.of(formula.root, formula.parameters | given) if given else formula


def _starts(assignments: Sequence[str], known: dict[str, float]) -> dict[str, float]:
    starts: dict[str, float] = {}
    for part in assignments:
        for assignment in filter(str.strip, re.split(r",(?= ?\w+ ?=)", part)):
            name, equals, value = (side.strip() for side in assignment.partition("="))
            if not equals:
                raise FormulaError(f"cannot read {short(assignment)}", " Write it as beta=0.5.")
            if name not in known:
                problem = f"a starting value for {short(name)}, which is not one of the parameters"
                raise FormulaError(problem, suggest(name, known))
            if name in starts:
                raise FormulaError(f"two starting values for {name!r}")
            start = read(value, ()).root
            if not start.fixed:
                raise FormulaError(f"the starting value of {name!r} is not a number")
            _check_fixed_parts(start)
            starts[name] = float(compute(start, {}))
    return starts


def _check_fixed_parts(root: Node) -> None:
    for node in walk(root):
        if node.fixed and node.args and not math.isfinite(compute(node, {})):
            raise FormulaError(f"{short(to_text(node))} is not a finite number")
