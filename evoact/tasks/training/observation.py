"""What the activations of a trained network look like, as small JSON values."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evoact.nn import Activation

_LIMIT, _BINS = 8, 64
_MAX_VALUES = 200  # of each parameter
_THINNING = 7  # a prime, so that the sample reaches every channel and position


def observe(model: nn.Module, x: Tensor) -> dict[str, Any]:
    """Trained parameters, and preactivations and dead units on the inputs `x`.

    The histogram counts one in seven preactivations, and leaves out those beyond its edges.
    A unit is one index along the `channel_dim` of an activation.
    """
    activations = [module for module in model.modules() if isinstance(module, Activation)]
    counts, alive = torch.zeros(_BINS), list[Tensor]()

    def look(activation: Any, args: tuple[Tensor, ...]) -> None:
        z = args[0].detach().float()
        if z.is_nested:
            return
        counts.add_(z.flatten()[::_THINNING].cpu().histc(_BINS, -_LIMIT, _LIMIT))
        with torch.enable_grad():
            (slope,) = torch.autograd.grad(activation.forward(z.requires_grad_()).sum(), z)
        units = slope.movedim(_unit_axis(activation, z), -1).abs()
        alive.append(units.unsqueeze(0).sum(tuple(range(units.dim()))).cpu() != 0)

    hooks = [activation.register_forward_pre_hook(look) for activation in activations]
    with torch.no_grad():
        model.eval()(x)
    for hook in hooks:
        hook.remove()
    if not alive:
        return {}
    edges = np.linspace(-_LIMIT, _LIMIT, _BINS + 1).tolist()
    return {
        "parameters": _parameters(activations),
        "preactivations": {"edges": edges, "counts": counts.long().tolist()},
        "dead": round(1 - torch.cat(alive).float().mean().item(), 4),
    }


def _unit_axis(activation: Activation, z: Tensor) -> int:
    return activation.channel_dim if -z.dim() <= activation.channel_dim < z.dim() else -1


def _parameters(activations: list[Activation]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = defaultdict(list)
    for activation in activations:
        for name, value in activation.named_parameters():
            found[name] += value[value.isfinite()].tolist()
    return {name: _sample(values) for name, values in found.items()}


def _sample(values: list[float]) -> list[float]:
    count = min(len(values), _MAX_VALUES)
    return [round(values[index * len(values) // count], 3) for index in range(count)]
