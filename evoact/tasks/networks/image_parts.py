"""What the image networks share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from evoact.errors import InputError
from evoact.nn.cpu.convolution import Tile, tile_for, weight_gradient
from evoact.nn.cpu.jit import host
from evoact.nn.fused import backend_for
from evoact.tasks.data.dataset import Dataset
from evoact.tasks.recipe import Recipe


def image_channels(recipe: Recipe, dataset: Dataset) -> int:
    if len(dataset.shape) != 3:
        raise InputError(f"the network {recipe.network!r} takes images.")
    return dataset.shape[0]


def stage_blocks(recipe: Recipe, default: int, per_block: int, extra: int) -> int:
    """The blocks in each stage of a network of `per_block * blocks + extra` layers."""
    blocks, rest = divmod((recipe.depth or default) - extra, per_block)
    if rest or blocks < 1:
        depths = ", ".join(str(per_block * n + extra) for n in (1, 2, 3))
        raise InputError(f"the depth of {recipe.network!r} is {depths}, ..., not {recipe.depth}.")
    return blocks


def pooled_head(channels: int, dataset: Dataset) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, dataset.outputs)]


class ImageConv(nn.Conv2d):
    """Has no bias, pads by half its kernel, and starts from He's weights."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        nn.init.kaiming_normal_(self.weight, nonlinearity="relu")

    def forward(self, x: Tensor) -> Tensor:
        ours = x.is_cpu and x.dtype == torch.bfloat16 and backend_for(x, self.weight)
        if ours and (tile := tile_for(host(), self.weight, len(x))):
            return _Convolution.apply(x, self.weight, self.stride[0], tile)
        return super().forward(x)


class _Convolution(torch.autograd.Function):
    """torch's own, but for the gradient of the weights."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int, tile: Tile) -> Tensor:
        weight, ctx.stride, ctx.tile = weight.bfloat16(), stride, tile
        ctx.save_for_backward(x, weight)
        return functional.conv2d(x, weight, None, stride, weight.size(2) // 2)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g: Tensor) -> Any:
        x, weight = ctx.saved_tensors
        kernel = weight.size(2)
        shape = [ctx.stride] * 2, [kernel // 2] * 2, [1, 1], False, [0, 0], 1
        only_x = [True, False, False]
        dx, _, _ = torch.ops.aten.convolution_backward(g, x, weight, None, *shape, only_x)
        return dx, weight_gradient(host(), ctx.tile, x, g, kernel, ctx.stride), None, None
