"""Checks of layouts and of the fused BatchNorm on any back end, against stock torch."""

from functools import partial

import torch
from torch.nn import functional

from evoact.nn import Activation
from evoact.tasks.networks.layers import NormActivation

FORMULA = "x * sigmoid(beta * x) + alpha * sin(x)"
NORM_SHAPES = [(5, 16, 7, 9), (3, 70, 2, 3), (40, 3, 7, 19), (3, 2, 600), (200, 5), (9, 1, 4)]


def _formula(x, alpha, beta):
    return x * torch.sigmoid(beta * x) + alpha * torch.sin(x)


def _wide(*tensors):
    return [tensor.detach().double().requires_grad_() for tensor in tensors]


def _assert_close(found, expected, dtype):
    precision = 2e-5 if dtype == torch.float32 else 2e-2
    for ours, truth in zip(found, expected, strict=True):
        limit = precision * max(1, truth.abs().max().item())
        torch.testing.assert_close(ours.double(), truth, rtol=0, atol=limit)


def _randomise(module):
    for parameter in module.parameters():
        torch.nn.init.uniform_(parameter, 0.5, 1.5)


def check_layout(x, dim):
    """`dim=None` means scalar parameters."""
    module = Activation(FORMULA, None if dim is None else x.size(dim), dim or 0).to(x.device)
    _randomise(module)
    inputs, g = [x.requires_grad_(), module.alpha, module.beta], torch.randn_like(x.contiguous())
    y = module(x)
    assert type(y.grad_fn).__name__ == "_FusedBackward"
    z, alpha, beta = wide = _wide(*inputs)
    truth = _formula(z.movedim(dim or 0, -1), alpha, beta).movedim(-1, dim or 0)
    found = [y, *torch.autograd.grad(y, inputs, g)]
    _assert_close(found, [truth, *torch.autograd.grad(truth, wide, g.double())], x.dtype)


def check_norm(shape, dtype, channels_last, joined, device="cpu"):
    torch.manual_seed(0)
    block = NormActivation(shape[1], partial(Activation, FORMULA)).to(device)
    _randomise(block)
    x, shortcut, g = (torch.randn(shape, device=device).to(dtype) for _ in range(3))
    x = x + 3
    if channels_last:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    inputs = [x, block.norm.weight, block.norm.bias, block.activation.alpha, block.activation.beta]
    inputs = [tensor.requires_grad_() for tensor in inputs + [shortcut] * joined]
    wide, running = (
        _wide(*inputs),
        [block.norm.running_mean.double(), block.norm.running_var.double()],
    )

    def stock(training):
        z = functional.batch_norm(wide[0], *running, *wide[1:3], training) + sum(wide[5:])
        return _formula(z.movedim(1, -1), *wide[3:5]).movedim(-1, 1)

    y, truth = block(x, *inputs[5:]), stock(True)
    assert type(y.grad_fn).__name__ == "_FusedBackward"
    found = [y, *torch.autograd.grad(y, inputs, g), block.norm.running_mean, block.norm.running_var]
    _assert_close(found, [truth, *torch.autograd.grad(truth, wide, g.double()), *running], dtype)
    with torch.no_grad():
        _assert_close([block.eval()(x, *inputs[5:])], [stock(False)], dtype)
