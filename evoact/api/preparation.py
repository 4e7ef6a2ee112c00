"""From options to the tasks, formulas and folder that they name."""

import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from evoact.api.options import RECIPE_FLAGS, TaskOptions
from evoact.campaign.judging import Entry
from evoact.errors import InputError, short
from evoact.formula import Formula, FormulaError, catalogue_name, parse, same
from evoact.inputs.digest import digest
from evoact.inputs.settings import plain_key
from evoact.tasks.resolve import load_task
from evoact.tasks.several import combine
from evoact.tasks.trial import Task


def make_task(spec: Any, options: TaskOptions, changes: Mapping[str, Any] | None = None) -> Task:
    """One task, with the options' data and settings, and `changes` on top of those."""
    flags = options.model_dump(include=set(RECIPE_FLAGS), exclude_none=True)
    overrides = flags | dict(changes or {})
    taken = set(map(plain_key, overrides))
    settings = {key: v for key, v in options.settings.items() if plain_key(key) not in taken}
    return load_task(
        spec,
        data=options.data,
        target=options.target,
        model=options.model,
        direction=options.direction,
        settings=settings | overrides,
    )


def search_task(options: TaskOptions) -> Task:
    """The task that a search's fitness comes from."""
    return combine([make_task(spec, options) for spec in options.task or [None]])


def describe_task(options: TaskOptions, absolute: bool = False) -> dict[str, Any]:
    """The task's options as JSON values. A live object is only named, under the key `live`."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        return value if isinstance(value, str | int | float | None) else {"live": name_of(value)}

    def located(value: Any) -> Any:
        if isinstance(value, list):
            return [located(item) for item in value]
        if isinstance(value, str) and os.path.exists(re.sub(r"(?<=\.py):.*", "", value)):
            return os.path.abspath(value) if absolute else os.path.normpath(value)
        return value

    given = {name: plain(getattr(options, name)) for name in TaskOptions.model_fields}
    given |= {name: located(given[name]) for name in ("task", "data", "model")}
    return {name: value for name, value in given.items() if value not in (None, [], {})}


def name_of(value: Any) -> str:
    """Text as it is, and a class, a function or another object by its name."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    inner = getattr(value, "func", value)
    return str(getattr(inner, "name", None) or getattr(inner, "__name__", type(inner).__name__))


def read_formula(text: Any) -> Formula:
    try:
        return parse(text)
    except FormulaError as error:
        raise error.inside(f"the formula {short(str(text))}") from None


def read_entries(texts: Iterable[Any], baseline: bool = False) -> list[Entry]:
    """A catalogue name stays the entry's name. A formula is named by its printed text."""
    entries = []
    for text in texts:
        formula = read_formula(text).text
        named = isinstance(text, str) and catalogue_name(text)
        entries.append(Entry(text.strip() if named else formula, formula, baseline))
    return entries


def check_distinct(entries: Sequence[Entry]) -> None:
    for place, entry in enumerate(entries):
        for earlier in entries[:place]:
            if same(parse(earlier.formula), parse(entry.formula)):
                raise InputError(f"{earlier.name} and {entry.name} are one function. Drop one.")


def default_folder(words: Sequence[str], settings: Mapping[str, Any]) -> Path:
    """A folder under runs/ that only the same settings lead to."""
    stems = (re.sub(r"[^a-z0-9]+", "-", Path(w).name.lower()).strip("-")[:24] for w in words)
    return Path("runs", "-".join([*filter(None, stems), digest(settings, 6)]))


def unused_label(label: str, taken: Container[str]) -> str:
    labels = chain([label], (f"{label} ({number})" for number in count(2)))
    return next(label for label in labels if label not in taken)
