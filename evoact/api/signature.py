"""Show a model's fields as a function's keyword arguments, to `help` and to notebooks."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel

F = TypeVar("F", bound=Callable[..., Any])


def takes(model: type[BaseModel]) -> Callable[[F], F]:
    """For a function that gathers these options as `**options`."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        fields = {n: f for n, f in model.model_fields.items() if n not in signature.parameters}
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(n, keyword, default=f.default) for n, f in fields.items()]
        function.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        lines = "".join(f"\n{name}: {field.description}" for name, field in fields.items())
        function.__doc__ = f"{inspect.getdoc(function)}\n{lines}"
        return function

    return decorate
