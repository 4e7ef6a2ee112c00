"""The CIFAR ResNets of He et al. (2016, section 4.2), whose shortcuts have no parameters."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from evoact.errors import InputError
from evoact.tasks.data.dataset import Dataset
from evoact.tasks.networks.layers import MakeActivation, NormActivation, dropout
from evoact.tasks.recipe import Recipe


def resnet20(recipe: Recipe, dataset: Dataset, activation: MakeActivation) -> nn.Module:
    return _resnet(recipe.depth or 20, recipe, dataset, activation)


def resnet56(recipe: Recipe, dataset: Dataset, activation: MakeActivation) -> nn.Module:
    return _resnet(recipe.depth or 56, recipe, dataset, activation)


def _resnet(depth: int, recipe: Recipe, dataset: Dataset, activation: MakeActivation) -> nn.Module:
    if len(dataset.shape) != 3:
        raise InputError(f"the network {recipe.network!r} takes images.")
    if depth < 8 or depth % 6 != 2:
        raise InputError(
            f"the depth of {recipe.network!r} is 8, 14, 20, ... (6n + 2), not {depth}."
        )
    channels = recipe.width or 16
    layers = [_convolution(dataset.shape[0], channels), NormActivation(channels, activation)]
    for stage in range(3):
        for index in range(depth // 6):
            stride = 2 if stage and not index else 1
            layers.append(_Block(channels, stride, recipe.dropout, activation))
            channels *= stride
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, dataset.outputs)]
    return nn.Sequential(*layers, *head)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


class _Block(nn.Module):
    """Two convolutions around a shortcut. A stride of 2 also doubles the channels."""

    def __init__(self, inputs: int, stride: int, drop: float, activation: MakeActivation) -> None:
        super().__init__()
        outputs = inputs * stride
        # Takes every other pixel and adds channels of zeros, faster than a slice and a pad do.
        widen = torch.eye(outputs, inputs).view(outputs, inputs, 1, 1) if stride > 1 else None
        self.widen = widen if widen is None else nn.Buffer(widen, persistent=False)
        self.branch = nn.Sequential(
            _convolution(inputs, outputs, stride),
            NormActivation(outputs, activation),
            *dropout(drop),
            _convolution(outputs, outputs),
        )
        self.join = NormActivation(outputs, activation)

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x if self.widen is None else functional.conv2d(x, self.widen, stride=2)
        return self.join(self.branch(x), shortcut)
