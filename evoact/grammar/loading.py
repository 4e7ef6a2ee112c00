"""Grammar files to grammars."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from evoact.errors import InputError, short, suggest
from evoact.formula import Formula, FormulaError, FunctionSet, parse
from evoact.formula.node import X, substitute, variable, walk
from evoact.grammar.nesting import Nesting
from evoact.grammar.space import VARIABLES, Grammar
from evoact.grammar.survey import uselessness
from evoact.inputs.lists import rejoined
from evoact.inputs.paths import expanded
from evoact.inputs.settings import Keys, place
from evoact.inputs.yaml import Document, read_yaml

MAX_UNITS = 8
MAX_OPERATORS = 500
MAX_ANCESTORS = 10

Units = int | str | Sequence[int] | None
T = TypeVar("T")

_HERE = Path(__file__).parent
# A wheel holds the grammars inside the package, and a checkout holds them at its top.
_SHIPPED = _HERE / "shipped" if (_HERE / "shipped").is_dir() else _HERE.parents[1] / "grammars"
# With these for x1 and x2, a binary operator becomes a function of x that `FunctionSet` can hold.
# x2 must grow without bound, or relu6(x2) would pass for relu(x2).
_CURVE = {variable("x1"): X, variable("x2"): parse("(5 + 3 * abs(x)) * sin(7 * x + 1)").root}


class _File(BaseModel, coerce_numbers_to_str=True):
    """The keys of type `Any` are checked below, where the messages can be more exact."""

    name: str | None = None
    description: str | None = None
    extends: str | None = None
    units: Any = None
    unary: Any = None
    binary: Any = None
    output: str | None = None
    exclude: Any = None
    max_parameters: int | None = Field(default=None, ge=0)
    forbid: Any = None


def shipped_grammars() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.yaml"))}


def load_grammar(source: str | Path | Grammar = "core-unit", units: Units = None) -> Grammar:
    """A shipped grammar or a file. `units`, such as 2, "1-2" or (1, 2), replaces its own."""
    document = None
    if isinstance(source, Grammar):
        if units is None:
            return source
        grammar = source
    else:
        document = read_yaml(_find(str(source), Path()))
        grammar = _resolve(document, ())
    if units is not None:
        grammar = replace(grammar, units=_sizes(units))
    if problem := uselessness(grammar):
        hint = "Add a nonlinear operator such as max(x, 0), or allow more."
        raise document.error(("unary",), problem, hint) if document else InputError(f"{problem}.")
    return grammar


def _find(name: str, folder: Path) -> Path:
    shipped = shipped_grammars()
    if found := shipped.get(name.strip().lower().replace("_", "-")):
        return found
    path = folder / expanded(name)
    if path.suffix or len(Path(name).parts) > 1 or os.path.isfile(path):
        return path
    near = [*shipped, *(other.name for other in folder.glob("*.y*ml"))]
    raise InputError(f"unknown grammar {short(name)}.{suggest(name, near)}")


def _sizes(units: Any) -> range:
    text = "-".join(map(str, units)) if isinstance(units, list | tuple) else str(units)
    found = re.fullmatch(r" *([0-9]{1,9})(?: *(?:-|\N{EN DASH}|to|\.\.) *([0-9]{1,9}))? *", text)
    low, high = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not 1 <= low <= high <= MAX_UNITS:
        raise InputError(
            f"units should be a number from 1 to {MAX_UNITS}, or a range such as 1-2,"
            f" not {short(text)}."
        )
    return range(low, high + 1)


def _resolve(document: Document, children: tuple[Path, ...]) -> Grammar:
    """`children` are the files that extend this one. A parent need not be whole by itself."""
    file = document.validate(_File)
    parent = Grammar("", range(1, 3), (), ())
    if file.extends:
        parent = _parent(document, file.extends, (*children, document.path.resolve()))
    operators = _excluded(document, {"unary": parent.unary, "binary": parent.binary})
    for kind, inherited in operators.items():
        own = _read_list(document, kind, partial(parse, variables=VARIABLES[kind]))
        operators[kind] = _distinct([*inherited, *(operator for _, operator in own)])
        if not operators[kind] and not children:
            example = "max(x, 0)" if kind == "unary" else "x1 * x2"
            hint = f"List some, such as {example}, or add 'extends: core-unit'."
            raise document.error((kind,), f"the grammar has no {kind} operators", hint)
    try:
        units = parent.units if file.units is None else _sizes(file.units)
    except InputError as error:
        raise document.error(("units",), str(error)) from None
    output = parent.output
    if file.output is not None:
        output = _read(document, ("output",), _output, file.output)
    rules = (rule for _, rule in _read_list(document, "forbid", Nesting.read))
    return Grammar(
        file.name or document.path.stem,
        units,
        operators["unary"],
        operators["binary"],
        output,
        file.max_parameters if "max_parameters" in document.data else parent.max_parameters,
        tuple(dict.fromkeys([*parent.forbid, *rules])),
    )


def _parent(document: Document, name: str, children: tuple[Path, ...]) -> Grammar:
    try:
        path = _find(name, document.path.parent)
        if path.resolve() in children:
            raise InputError(f"extends makes a cycle through {path.name}")
        if len(children) > MAX_ANCESTORS:
            raise InputError(f"more than {MAX_ANCESTORS} levels of extends")
        parent = read_yaml(path)
    except InputError as error:
        problem, _, hint = str(error).partition(". ")
        raise document.error(("extends",), problem, hint) from None
    return _resolve(parent, children)


def _output(text: str) -> Formula:
    output = parse(text, VARIABLES["output"])
    if variable("unit") not in walk(output.root):
        raise FormulaError("no use of 'unit'", " Write it as x * unit.")
    return output


def _read(document: Document, keys: Keys, reader: Callable[[str], T], text: str) -> T:
    try:
        return reader(text)
    except FormulaError as error:
        placed = error.inside(place(keys))
        raise document.error(keys, placed.problem, placed.hint) from None


def _read_list(
    document: Document, key: str, reader: Callable[[str], T]
) -> Iterator[tuple[Keys, T]]:
    given = document.data.get(key)
    items = given if isinstance(given, list) else [given]
    if len(items) > MAX_OPERATORS:
        raise document.error((key,), f"more than {MAX_OPERATORS} entries in {key}")
    for number, item in enumerate(items):
        if isinstance(item, bool | dict | list):
            problem = f"{key} should be a list of texts, but has {short(str(item))}"
            raise document.error((key, number), problem, "Start each line with '- '.")
    for number, text in rejoined(["" if item is None else str(item) for item in items]):
        if text:
            yield (key, number), _read(document, (key, number), reader, text)


def _as_curve(operator: Formula) -> Formula:
    return Formula(substitute(operator.root, _CURVE), operator.starts)


def _distinct(operators: Sequence[Formula]) -> tuple[Formula, ...]:
    """Each operator once, however it is spelled, so that a repeat does not weigh double."""
    seen, kept = FunctionSet(), []
    for operator in operators:
        if seen.find(_as_curve(operator)) is None:
            seen.add(_as_curve(operator))
            kept.append(operator)
    return tuple(kept)


def _either_kind(text: str) -> tuple[str, Formula]:
    kind = "binary" if re.search(r"\bx[12]\b", text.lower()) else "unary"
    return kind, parse(text, VARIABLES[kind])


def _excluded(
    document: Document, parent: dict[str, tuple[Formula, ...]]
) -> dict[str, tuple[Formula, ...]]:
    """The parent's operators, less those that the document excludes."""
    kept = dict(parent)
    for keys, (kind, unwanted) in _read_list(document, "exclude", _either_kind):
        function = FunctionSet()
        function.add(_as_curve(unwanted))
        matched = [operator for operator in parent[kind] if function.find(_as_curve(operator))]
        if not matched:
            problem = f"{short(unwanted.text)} in {place(keys)} is not an operator of the parent"
            hint = suggest(unwanted, (operator.text for operator in parent[kind]))
            raise document.error(keys, problem, hint or "'extends' names the parent.")
        kept[kind] = tuple(operator for operator in kept[kind] if operator not in matched)
    return kept
