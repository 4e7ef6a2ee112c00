# Written by evoact, checksum ffb87526
"""The activation function Champion. This file needs only torch."""

import torch


def activation(x: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
    return torch.tanh(torch.erf(x) - torch.sin(x)) + torch.erf(beta * x - torch.atan(x))


class Champion(torch.nn.Module):
    """tanh(erf(x) - sin(x)) + erf(beta * x - atan(x))

    On 3 tasks (mnist1d, mnist1d-mlp, deep-bn): tanh(erf(x) - sin(x)) + erf(beta * x - atan(x))
    wins: it beats ReLU, GELU, Swish, Mish and Serf. It leads GELU by 3.93 in accuracy (%),
    geometric mean (bounds +3.46 to +4.37, 32 paired seeds).

    With `channels`, each parameter holds one value for each index of the axis `channel_dim`.
    Without, it is one number. Keep the parameters out of weight decay.
    `inplace` is accepted for builders that pass it. The input is never changed.
    """

    formula = "tanh(erf(x) - sin(x)) + erf(beta * x - atan(x))"

    def __init__(
        self, channels: int | None = None, channel_dim: int = 1, inplace: bool = False
    ) -> None:
        super().__init__()
        self.channels = channels
        self.channel_dim = channel_dim
        size = () if channels is None else (channels,)
        self.beta = torch.nn.Parameter(torch.full(size, 1.0))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # Half precision overflows on the way to results that it can hold.
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        shape = [1] * x.dim()
        if self.channels is not None:
            shape[self.channel_dim] = x.shape[self.channel_dim]
        beta = self.beta.to(wide.dtype).reshape(shape)
        y = activation(wide, beta)
        return y.to(x.dtype)
