"""The `activation` that a user's function receives, which notices how it is used."""

import operator
from typing import Any

import torch
from torch import Tensor

from evoact.errors import InputError
from evoact.formula import parse
from evoact.nn import Activation


class _Usage:
    called = False


class TrialActivation(Activation):
    """Notes that it ran. The note is shared, so that copies of a model count too."""

    def forward(self, x: Tensor) -> Tensor:
        _Usage.called = True
        return super().forward(x)


class ActivationFactory:
    """`activation(channels=None, channel_dim=1)` makes a new module."""

    def __init__(self, formula: str) -> None:
        self.formula = parse(formula)
        self._made = False
        _Usage.called = False

    def __call__(
        self, channels: Any = None, channel_dim: int = 1, *, inplace: bool = False
    ) -> Activation:
        """`inplace` is what model zoos pass to any activation class. It changes nothing."""
        if isinstance(channels, torch.Tensor) and (channels.dim() or channels.is_floating_point()):
            raise InputError(
                "activation(x) was applied to a tensor, but `activation` makes modules. Write"
                " `self.act = activation()` in the model's __init__, and `self.act(x)` in forward."
            )
        self._made = True
        # `activation(True)` is `nn.ReLU(True)`: in place, not one channel.
        count = None if channels is None or isinstance(channels, bool) else operator.index(channels)
        return TrialActivation(self.formula, count, channel_dim)

    def check_used(self, function: str) -> None:
        if _Usage.called:
            return
        fix = (
            "It made a module, but no data went through it: call it in the model's forward."
            if self._made
            else "Build the model with `activation()` wherever it has, say, `nn.ReLU()`."
        )
        raise InputError(
            f"{function} never ran the activation, so every formula would score the same. {fix}"
            " For a model that exists, call `evoact.replace(model, activation, batch)`."
        )
