"""A strategy's options: from `key=value` texts to its constructor's arguments."""

import inspect
from contextlib import suppress
from typing import Any, get_type_hints

from pydantic import ConfigDict, Field, create_model

from evoact.errors import InputError
from evoact.inputs.settings import plain_key, validate
from evoact.strategies.strategy import Strategy

_CONFIG = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


def read_options(kind: type[Strategy], pairs: list[str]) -> dict[str, Any]:
    """The options that are given, as the types of the arguments after grammar and seed."""
    arguments = {
        plain_key(argument.name): argument
        for argument in list(inspect.signature(kind).parameters.values())[2:]
        if argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
    }
    if pairs and not arguments:
        raise InputError("it takes no options.")
    given = {plain_key(key): value.strip() for key, _, value in (p.partition("=") for p in pairs)}
    if len(given) < len(pairs):
        raise InputError("an option is given twice. Keep one.")
    # The prefix keeps an argument such as `copy` apart from pydantic's own names.
    fields: dict[str, Any] = {
        f"option_{key}": (
            _type_of(kind, argument) if key in given else Any,
            Field(... if argument.default is argument.empty else None, alias=key),
        )
        for key, argument in arguments.items()
    }
    options = validate(create_model("Options", __config__=_CONFIG, **fields), given)
    return {arguments[key].name: getattr(options, f"option_{key}") for key in given}


def _type_of(kind: type[Strategy], argument: inspect.Parameter) -> Any:
    """Its annotation, or else the type of its default."""
    with suppress(NameError):  # Annotations may use names that only a type checker imports.
        if hint := get_type_hints(kind.__init__, include_extras=True).get(argument.name):
            return hint
    no_example = argument.default is argument.empty or argument.default is None
    return Any if no_example else type(argument.default)
