"""What the kernels of every back end take: `formula(norm(x) + shortcut)`, on dense tensors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from evoact.formula import Formula

# Launches are bound to their tensors and can be run again and again.
Launch = Callable[[], object]


class Layout(NamedTuple):
    """A tensor's memory as (outer, channels, inner). `inner` is 1 when channels come last."""

    outer: int
    channels: int
    inner: int

    @classmethod
    def of(cls, x: Tensor, channel_dim: int | None) -> "Layout":
        if channel_dim is None or x.size(channel_dim) == 1:
            return cls(1, 1, x.numel())
        channels, inner = x.size(channel_dim), x.stride(channel_dim)
        return cls(x.numel() // (channels * inner), channels, inner)


class Norm(NamedTuple):
    """Batch normalisation. `mean` and `variance` are the batch's own in training."""

    weight: Tensor
    bias: Tensor
    mean: Tensor
    variance: Tensor
    eps: float


class Running(NamedTuple):
    """The averages that evaluation normalises with."""

    mean: Tensor
    variance: Tensor
    momentum: float


class Operands(NamedTuple):
    """Tensors of x's size share its dtype and strides. The others are float32, one per channel."""

    formula: Formula
    layout: Layout
    x: Tensor
    parameters: Sequence[Tensor]
    norm: Norm | None = None
    shortcut: Tensor | None = None


class Backend(Protocol):
    def measure(self, layout: Layout, x: Tensor, norm: Norm, running: Running) -> list[Launch]:
        """Write the batch's mean and variance into `norm`, and move `running` toward them."""

    def forward(self, operands: Operands, y: Tensor) -> list[Launch]:
        """Write the result into `y`."""

    def backward(
        self, operands: Operands, g: Tensor, dz: Tensor, dx: Tensor, sums: Sequence[Tensor]
    ) -> list[Launch]:
        """Write the gradients, given the result's `g`. Any of `g`, `dz` and `dx` may be one tensor.

        `dz` is that of the formula's argument, and so of the shortcut. `dx` is written only with
        a norm. `sums` are those of the norm's weight and bias, if any, and of the parameters.
        """
