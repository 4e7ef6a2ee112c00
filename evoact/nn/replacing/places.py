"""Group a model's calls by the attribute that must change, and let patterns choose among them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import torch
from torch import nn

from evoact.errors import InputError, suggest
from evoact.nn.replacing.kinds import FUNCTIONS, SQUASHING, is_rectifier
from evoact.nn.replacing.trace import Call

_TRANSFORMER_LAYERS = nn.TransformerEncoderLayer, nn.TransformerDecoderLayer

Slot = tuple[nn.Module, str]


@dataclass(eq=False)
class Place:
    """Attributes that get one new module, and the calls that will reach it.

    `function` names the function whose calls must be routed there. `obstacle` says why the place
    cannot be changed.
    """

    name: str
    was: str
    slots: Sequence[Slot] = ()
    calls: list[Call] = field(default_factory=list)
    function: str | None = None
    obstacle: str = ""

    def matches(self, pattern: str) -> bool:
        parts = self.name.split(".")
        above = (".".join(parts[: end + 1]) for end in range(len(parts)))
        same_kind = fnmatchcase(_plain(self.was), _plain(pattern))
        return same_kind or any(fnmatchcase(name, pattern) for name in above)


def _plain(word: str) -> str:
    return word.lower().replace("_", "")


def find_places(model: nn.Module, calls: Iterable[Call]) -> list[Place]:
    names = {module: name for name, module in model.named_modules()}
    slots: dict[nn.Module | None, list[Slot]] = defaultdict(list)
    for holder in names:
        for attribute, child in holder._modules.items():  # named_children hides repeats
            slots[child].append((holder, attribute))

    def named(slot: Slot) -> str:
        return f"{names[slot[0]]}.{slot[1]}".lstrip(".")

    places: dict[tuple[Slot, ...], Place] = {}
    calls = list(calls)
    # Where a module is called only by those that hold it, each holder can get its own.
    borrowed = {
        call.target
        for call in calls
        if isinstance(call.target, nn.Module) and call.target not in call.caller._modules.values()
    }
    turns: dict[tuple[object, nn.Module], int] = defaultdict(int)
    for call in calls:
        target, caller, function = call.target, call.caller, None
        if isinstance(target, nn.Module):
            was = type(target).__name__
            held = [slot for slot in slots[target] if target in borrowed or slot[0] is caller]
            if type(caller).forward is nn.Sequential.forward and target not in borrowed:
                # A `Sequential` that holds one module several times reaches them in order.
                held = [held[turns[call.visit, target] % len(held)]]
                turns[call.visit, target] += 1
        elif isinstance(caller, _TRANSFORMER_LAYERS) and FUNCTIONS.get(caller.activation) == target:
            was, held = target, [(caller, "activation")]
        else:
            was = function = target
            held = [(caller, f"{target}_in_{call.method.strip('_')}")]
        place = Place(named(held[0]), was, held, function=function)
        places.setdefault(tuple(held), place).calls.append(call)

    # Activations that the example never reached, and those that cannot be changed.
    found = list(places.values())
    taken = {slot for place in found for slot in place.slots}
    within = {part for c in calls if isinstance(c.target, nn.Module) for part in c.target.modules()}
    seen = {type(call.target) for call in calls if not call.squashing}
    for module in names:
        idle = [slot for slot in slots[module] if slot not in taken and slot[0] not in within]
        if idle and (is_rectifier(module) or type(module) in seen):
            found.append(Place(named(idle[0]), type(module).__name__, idle))
        elif obstacle := _sealed(module, [holder for holder, _ in slots[module]]):
            found.append(Place(names[module], type(module).__name__, obstacle=obstacle))
    return found


def _sealed(module: nn.Module, holders: Sequence[nn.Module]) -> str:
    """Why the activations inside `module` are out of reach, if they are."""
    if isinstance(module, nn.RNN | nn.RNNCell):
        return f"its {module.nonlinearity} is fused into torch's kernel"
    scripted = torch.jit.ScriptModule
    if isinstance(module, scripted) and not any(isinstance(each, scripted) for each in holders):
        graph = str(getattr(module, "inlined_graph", ""))
        if any(f"aten::{name}" in graph for name in {*FUNCTIONS.values()} - SQUASHING):
            return "it is compiled by TorchScript"
    return ""


def patterns(given: str | Iterable[str] | None, option: str, places: Sequence[Place]) -> list[str]:
    """The patterns as a list. One that matches nothing is most likely mistyped."""
    listed = [given] if isinstance(given, str) else list(given or ())
    for pattern in listed:
        if not isinstance(pattern, str):
            raise InputError(
                f"{option} takes patterns such as 'layer1.*' or 'ReLU', not {pattern!r}."
            )
        if not any(place.matches(pattern) for place in places):
            known = [word for place in places for word in (place.name, place.was)]
            raise InputError(
                f"{option}={pattern!r} matches no activation.{suggest(pattern, known)}"
            )
    return listed
