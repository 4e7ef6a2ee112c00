"""From options to the task that they name, and to what a journal records of them."""

import os
import re
from collections.abc import Mapping
from typing import Any

from evoact.api.naming import name_of
from evoact.api.options import RECIPE_FLAGS, TaskOptions
from evoact.tasks.request import override
from evoact.tasks.resolve import load_task
from evoact.tasks.several import combine
from evoact.tasks.trial import Task


def make_task(spec: Any, options: TaskOptions, changes: Mapping[str, Any] | None = None) -> Task:
    """One task, with the options' data and settings, and `changes` on top of those."""
    flags = options.model_dump(include=set(RECIPE_FLAGS), exclude_none=True)
    return load_task(
        spec,
        data=options.data,
        target=options.target,
        model=options.model,
        direction=options.direction,
        settings=override(options.settings, flags | dict(changes or {})),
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
