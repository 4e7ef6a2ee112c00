"""Notice weights that one trial has trained and the next one starts from."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from evoact.errors import InputError

# The checksum with which a trial left each tensor that it changed.
_LEFT = WeakIdKeyDictionary()


class FreshWeights(ExitStack):
    """Around one trial. It watches whatever a torch optimiser trains, and what it is shown."""

    def __init__(self, function: str) -> None:
        super().__init__()
        self._function = function
        self._started = WeakIdKeyDictionary()
        self._optimizers = WeakIdKeyDictionary()

    def __enter__(self) -> Self:
        self.callback(self._remember)
        self.enter_context(register_optimizer_step_pre_hook(self._stepping))
        return self

    def watch(self, weights: Iterable[Tensor]) -> None:
        for weight in weights:
            if weight in self._started or nn.parameter.is_lazy(weight):
                continue
            checksum = _checksum(weight)
            if _LEFT.get(weight) == checksum:
                raise InputError(
                    f"{self._function} starts from weights that an earlier trial has trained."
                    " Create the whole model inside the function, or take a copy.deepcopy of it."
                )
            self._started[weight] = checksum

    def _stepping(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if optimizer not in self._optimizers:
            self._optimizers[optimizer] = True
            self.watch(weight for group in optimizer.param_groups for weight in group["params"])

    def _remember(self) -> None:
        for weight, started in list(self._started.items()):
            if (checksum := _checksum(weight)) != started:
                _LEFT[weight] = checksum


def _checksum(weight: Tensor) -> str:
    """As text, so that NaN equals itself. Squares too, as some updates keep the sum."""
    values = weight.detach()
    return repr((values.sum().item(), (values * values).sum().item()))
