"""Find a strategy by name, entry point or file, and give it its options."""

import inspect
import re
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, get_type_hints

from pydantic import create_model

from evoact.errors import InputError, suggest
from evoact.grammar import Grammar
from evoact.inputs.python import load_object
from evoact.inputs.settings import validate
from evoact.strategies.strategy import Strategy

ENTRY_POINT_GROUP = "evoact.strategies"

# Named, not imported, so that a search loads only the libraries of its own strategy.
STRATEGIES = {
    "evolution": "evoact.strategies.evolution:Evolution",
    "regularized": "evoact.strategies.regularized:Regularized",
    "ppo": "evoact.strategies.ppo:PPO",
    "surrogate": "evoact.strategies.surrogate:Surrogate",
    "exhaustive": "evoact.strategies.exhaustive:Exhaustive",
    "random": "evoact.strategies.random_search:RandomSearch",
}

Spec = str | type[Strategy]


def make_strategy(spec: Spec, grammar: Grammar, seed: int = 0) -> Strategy:
    """A strategy from its class, its name or `file.py:Class`. Options follow as `:key=value`."""
    if not isinstance(spec, str):
        return _checked(spec, repr(spec))(grammar, seed)
    name, *pairs = re.split(r" *[:,] *(?=[\w-]+ *=)", spec.strip())
    kind = _checked(_find(name), name)
    try:
        return kind(grammar, seed, **_options(kind, pairs))
    except InputError as error:
        raise InputError(f"strategy {name}: {error}") from None


def _find(name: str) -> Any:
    if name.lower() in STRATEGIES:
        return resolve_name(STRATEGIES[name.lower()])
    if ".py" in name.lower():
        return load_object(name)
    installed = {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}
    if name in installed:
        return installed[name].load()
    if ":" in name:
        raise InputError(f"cannot read the strategy {name!r}. Write it as evolution:model=off.")
    raise InputError(f"unknown strategy {name!r}.{suggest(name, [*STRATEGIES, *installed])}")


def _checked(kind: Any, name: str) -> type[Strategy]:
    if not (isinstance(kind, type) and issubclass(kind, Strategy)):
        raise InputError(f"{name} is not a subclass of evoact.strategies.Strategy.")
    if inspect.isabstract(kind):
        raise InputError(f"the strategy {kind.__name__} has no method ask(self, turn).")
    return kind


def _options(kind: type[Strategy], pairs: list[str]) -> dict[str, Any]:
    """The options as the types that the constructor's arguments, after grammar and seed, have."""
    hints = get_type_hints(kind.__init__, include_extras=True) if pairs else {}
    fields: dict[str, Any] = {}
    for argument in list(inspect.signature(kind).parameters.values())[2:]:
        if argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
            default = ... if argument.default is argument.empty else argument.default
            implied = Any if default in (..., None) else type(default)
            fields[argument.name] = hints.get(argument.name, implied), default
    if pairs and not fields:
        raise InputError("it takes no options.")
    given = {key.strip(): value.strip() for key, _, value in (p.partition("=") for p in pairs)}
    if len(given) < len(pairs):
        raise InputError("an option is given twice. Keep one.")
    model = create_model("Options", __config__={"allow_inf_nan": False}, **fields)
    return dict(validate(model, given))
