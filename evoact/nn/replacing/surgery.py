"""Changes to a model, each of which can be undone."""

from contextlib import ExitStack
from copy import copy
from typing import Any

import torch
from torch import nn

from evoact.nn.replacing.places import Place
from evoact.nn.replacing.routing import InTurn, Route, pause, resume

_ABSENT = object()
_FAST_PATHS = (
    (nn.TransformerEncoderLayer, "activation_relu_or_gelu", 0),
    (nn.TransformerEncoder, "use_nested_tensor", False),
)


class Surgery(ExitStack):
    """Leaving the `with` block undoes every change, unless `pop_all` was called."""

    def install(self, place: Place, module: nn.Module) -> None:
        for holder, attribute in place.slots:
            # Copying a decoder layer brings ReLU back, unless the name is a plain attribute too.
            plain = isinstance(holder, nn.TransformerDecoderLayer) and attribute == "activation"
            self._set(vars(holder), attribute, module if plain else _ABSENT)
            self._set(holder._modules, attribute, module)
        if place.function or isinstance(module, InTurn):
            route = self._route(place.calls[0].caller, place.calls[0].method)
            if place.function:
                route.functions = route.functions | {place.function: place.slots[0][1]}
            if isinstance(module, InTurn):
                route.turns = [*route.turns, module]

    def finish(self, model: nn.Module, places: list[Place]) -> None:
        changed = {holder for place in places for holder, _ in place.slots}
        for module in model.modules():
            if any(isinstance(value, Route) and value.functions for value in vars(module).values()):
                self._shield(module)
            # torch's fast paths compute ReLU or GELU themselves, or pass nested tensors.
            for kind, switch, off in _FAST_PATHS:
                if isinstance(module, kind) and not changed.isdisjoint(module.modules()):
                    self._set(vars(module), switch, off)

    def _route(self, owner: nn.Module, method: str) -> Route:
        before = vars(owner).get(method)
        route = copy(before) if isinstance(before, Route) else Route(owner, method)
        self._set(vars(owner), method, route)
        return route

    def _shield(self, owner: nn.Module) -> None:
        for child in owner.children():
            if isinstance(child, torch.jit.ScriptModule):
                continue
            if pause not in child._forward_pre_hooks.values():
                self.enter_context(child.register_forward_pre_hook(pause, prepend=True))
                self.enter_context(child.register_forward_hook(resume, always_call=True))
            self._shield(child)  # a method may call any module below it directly

    def _set(self, table: dict[str, Any], key: str, value: Any) -> None:
        self.callback(_put, table, key, table.get(key, _ABSENT))
        _put(table, key, value)


def _put(table: dict[str, Any], key: str, value: Any) -> None:
    if value is _ABSENT:
        table.pop(key, None)
    else:
        table[key] = value
