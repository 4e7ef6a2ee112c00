"""Turn whatever the user gives as a task into a `Task`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoact.errors import InputError, suggest
from evoact.inputs.python import is_reference
from evoact.inputs.python_callable import user_callable
from evoact.inputs.python_fingerprint import Fingerprint
from evoact.inputs.settings import plain_key, validate
from evoact.tasks.builtin import TASKS
from evoact.tasks.function import FunctionTask, check_signature
from evoact.tasks.recipe import Recipe
from evoact.tasks.trial import Task


def load_task(
    spec: Any = None,
    *,
    data: str | Path | None = None,
    target: str | None = None,
    model: str | Callable[..., Any] | None = None,
    direction: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Task:
    """The task that a built-in name, a task file, a function or a table stands for."""
    settings = dict(settings or {})
    if hasattr(spec, "prepare") and hasattr(spec, "train"):
        return spec
    spec = os.fspath(spec) if isinstance(spec, os.PathLike) else spec or "mnist1d"
    if callable(spec) or is_reference(spec):
        function = user_callable(spec)
        check_signature(function)
        described = {key: Fingerprint().describe(value) for key, value in settings.items()}
        return FunctionTask(function, direction or "maximize", settings, described)
    if spec.lower() not in TASKS:
        raise InputError(f"unknown task {spec!r}.{suggest(spec, TASKS)}")
    task = TASKS[spec.lower()]
    given = {plain_key(key): value for key, value in settings.items()}
    return replace(task, recipe=validate(Recipe, {**task.settings, **given}))
