# Written by evoact, checksum 391daa1b
"""The activation function Champion. This file needs only torch."""

import torch


def activation(x: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
    return torch.tanh(torch.erf(x) - torch.sin(x)) + torch.erf(beta * x - torch.atan(x))


class Champion(torch.nn.Module):
    """tanh(erf(x) - sin(x)) + erf(beta * x - atan(x))

    On 3 tasks (mnist1d, mnist1d-mlp, deep-bn): tanh(erf(x) - sin(x)) + erf(beta * x - atan(x))
    wins: it beats ReLU, GELU, Swish, Mish and Serf. It leads GELU by 3.93 in accuracy (%),
    geometric mean (bounds +3.46 to +4.37, 32 paired seeds).

    On fashion-mnist, cnn, another finalist did better: No winner: beta * (erf(x) - sin(x)) +
    sin(beta2 * x - atan(x)) was not shown to beat ReLU, GELU, Swish, Mish or Serf. It trails
    ReLU by 1.03 in accuracy (%) (bounds -1.31 to -0.769, 16 paired seeds). If the gaps are as
    measured, no number of seeds would make it a winner: it is not ahead of ReLU.

    On cifar10, resnet20: No winner: tanh(erf(x) - sin(x)) + erf(beta * x - atan(x)) was not
    shown to beat ReLU, GELU, Swish, Mish or Serf. It trails Serf by 18 in accuracy (%) (bounds
    -20.2 to -15.8, 5 paired seeds). If the gaps are as measured, no number of seeds would make
    it a winner: it is not ahead of Serf.

    On chars, transformer: tanh(erf(x) - sin(x)) + erf(beta * x - atan(x)) wins: it beats ReLU,
    GELU, Swish, Mish and Serf. It leads GELU by 0.0209 in cross-entropy (nats per character)
    (bounds +0.0126 to +0.0274, 8 paired seeds).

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
