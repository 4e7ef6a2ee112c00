"""What stays in a model after `replace`, where swapping one attribute is not enough.

A call such as `F.relu(x)` has no attribute to swap, and one module may serve several layers. The
method that makes such calls is wrapped in a `Route`. All of it copies and pickles with the model.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from types import CodeType
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from evoact.errors import EvoactError
from evoact.nn.replacing.kinds import FUNCTIONS


class _Running(threading.local):
    def __init__(self) -> None:
        self.visits: list[_Visit | None] = []  # None while a visit's submodule runs


_RUNNING = _Running()


class InPlace(nn.Module):
    """Writes the result into the input too, for a model that goes on to read it there."""

    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        return x.copy_(self.activation(x.clone()))


class InTurn(nn.ModuleList):
    """One module for each call that a method makes, in order. None keeps a function's own call."""

    def forward(self, x: Tensor) -> Tensor:
        return self.take()(x)

    def take(self) -> Any:
        for visit in reversed(_RUNNING.visits):
            if visit is not None and self in visit.route.turns:
                place = visit.route.turns.index(self)
                visit.taken[place] += 1
                return self[(visit.taken[place] - 1) % len(self)]
        raise EvoactError(
            "this activation was replaced call by call, and is now called from another method."
            " Give each layer an activation module of its own."
        )


class Route:
    """Stands in for a method of `owner`.

    `functions` maps a function's name to the attribute that takes its calls.
    """

    def __init__(self, owner: nn.Module, method: str) -> None:
        self.owner, self.method = owner, method
        self.before = vars(owner).get(method)
        self.functions: dict[str, str] = {}
        self.turns: list[InTurn] = []

    @property
    def __wrapped__(self) -> Callable[..., Any]:  # `inspect.signature` follows this name
        return self.before or partial(getattr(type(self.owner), self.method), self.owner)

    @property
    def __code__(self) -> CodeType:  # `torch.export` reads this
        return getattr(type(self.owner), self.method).__code__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        visit = _Visit(self)
        _RUNNING.visits.append(visit)
        try:
            with visit if self.functions else nullcontext():
                output = self.__wrapped__(*args, **kwargs)
        finally:
            _RUNNING.visits.pop()
        for turns, taken in zip(self.turns, visit.taken, strict=True):
            if taken not in (0, len(turns)):
                raise EvoactError(
                    f"{type(self.owner).__name__}.{self.method} called an activation {taken} times,"
                    f" but {len(turns)} times on the example given to replace. Pass"
                    " per_channel=False, or give each layer an activation module of its own."
                )
        return output


class _Visit(TorchFunctionMode):
    """One run of a routed method."""

    def __init__(self, route: Route) -> None:
        super().__init__()
        self.route = route
        self.taken = [0] * len(route.turns)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        attribute = self.route.functions.get(FUNCTIONS.get(func, ""))
        if attribute is not None and _RUNNING.visits[-1] is self:
            module = getattr(self.route.owner, attribute)
            module = module.take() if isinstance(module, InTurn) else module
            if module is not None:
                return module(args[0] if args else kwargs["input"])
        return func(*args, **kwargs)


def pause(module: nn.Module, args: Any) -> None:
    """A hook for the submodules of a routed module, whose own calls are not its to route."""
    _RUNNING.visits.append(None)


def resume(module: nn.Module, args: Any, output: Any) -> None:
    _RUNNING.visits.pop()
