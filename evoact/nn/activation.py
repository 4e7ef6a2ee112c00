"""The module that applies a formula."""

import torch
from torch import Tensor, nn

from evoact.errors import InputError
from evoact.formula import Formula, parse
from evoact.nn.eager import eager_function


class Activation(nn.Module):
    """A formula as a module, with one value of each parameter for each channel.

    With `channels=None` the parameters are scalars. `channel_dim` may count from the end.
    """

    def __init__(
        self, formula: str | Formula, channels: int | None = None, channel_dim: int = 1
    ) -> None:
        super().__init__()
        self.formula = parse(formula)
        self.channels, self.channel_dim = channels, channel_dim
        shape = () if channels is None else (channels,)
        for name, start in self.formula.starts:
            self.register_parameter(name, nn.Parameter(torch.full(shape, start)))

    def forward(self, x: Tensor) -> Tensor:
        dtype = torch.promote_types(x.dtype, torch.float32)
        values = [getattr(self, name).to(dtype) for name, _ in self.formula.starts]
        if self.channels is not None:
            dim = self.channel_dim
            if not -x.dim() <= dim < x.dim() or x.size(dim) != self.channels:
                raise InputError(
                    f"expected {self.channels} channels on axis {dim}, and got {tuple(x.shape)}"
                )
            values = [value.view(-1, *[1] * (x.dim() - 1 - dim % x.dim())) for value in values]
        return eager_function(self.formula)(x.to(dtype), *values).to(x.dtype)
