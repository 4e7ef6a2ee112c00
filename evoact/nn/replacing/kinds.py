"""Which modules and functions are activations."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from evoact.nn.activation import Activation

_RECTIFYING = "relu leaky_relu prelu rrelu elu celu selu gelu silu mish hardswish tanhshrink"
_SHRINKING = "softshrink hardshrink"
# These keep their output in a range, so models also use them as gates and for positive scales.
SQUASHING = frozenset(
    {"sigmoid", "hardsigmoid", "logsigmoid", "tanh", "hardtanh", "relu6", "softsign", "softplus"}
    | {"erf"}
)
_NAMES = SQUASHING | {*_RECTIFYING.split(), *_SHRINKING.split()}

# Each spelling of each function: F.relu, torch.relu, x.relu() and x.relu_() are all "relu".
FUNCTIONS = {
    getattr(space, name + ending): name
    for name in _NAMES
    for space in (functional, torch, Tensor)
    for ending in ("", "_")
    if hasattr(space, name + ending)
}
_CLASSES = {
    getattr(nn, title): name
    for name in _NAMES
    for title in dir(nn)
    if title.lower() == name.replace("_", "")
}


def is_rectifier(module: nn.Module) -> bool:
    """Whether the class alone says that this is an activation, and no gate."""
    known = _CLASSES.get(type(module))
    return isinstance(module, Activation) or (known is not None and known not in SQUASHING)


def squashes(module: nn.Module, x: Tensor) -> bool | None:
    """None if `module` is no activation on inputs like `x`, or else whether it could be a gate.

    A class that torch does not define is judged by what it computes.
    """
    if type(module) in _CLASSES:
        return _CLASSES[type(module)] in SQUASHING
    if not x.is_floating_point() or not all(map(_could_be_part, module.modules())):
        return None
    modes = {part: part.training for part in module.modules()}
    try:
        # Noise can pass for a curve by chance, but not in both modes.
        return None if _probe(module.eval(), x) is None else _probe(module.train(), x)
    except Exception:  # whatever cannot take any values of this shape is no activation
        return None
    finally:
        for part, mode in modes.items():
            part.training = mode


def _could_be_part(module: nn.Module) -> bool:
    """Layers, containers and anything with statistics or a matrix are more than an activation."""
    bases = [base for base in type(module).__mro__ if base.__module__.startswith("torch.")]
    return (
        (bases[0] is nn.Module or bases[0] in _CLASSES)
        and not any(buffer.numel() > 1 for buffer in module.buffers(recurse=False))
        and all(weight.squeeze().dim() <= 1 for weight in module.parameters(recurse=False))
    )


def _probe(module: nn.Module, x: Tensor) -> bool | None:
    """None unless it is a fixed, elementwise curve. Else whether it levels off on both sides."""

    def at(values: Tensor) -> Tensor:
        return module(values.clone()).float()

    def close(a: Tensor, b: Tensor, tolerance: float) -> bool:
        return torch.allclose(a, b, rtol=tolerance, atol=tolerance)

    rounding = max(1e-5, 8 * torch.finfo(x.dtype).eps)
    a, b = 1 + 3 * torch.rand_like(x), -1 - 3 * torch.rand_like(x)
    before = torch.get_rng_state()
    at_a = at(a)
    if at_a.shape != x.shape or not torch.equal(before, torch.get_rng_state()):
        return None
    at_b, mask = at(b), torch.rand_like(x) < 0.5
    if not close(at(a.where(mask, b)), at_a.where(mask, at_b), rounding):
        return None  # elements affect each other
    if close(at((a + b) / 2), (at_a + at_b) / 2, rounding):
        return None  # affine
    far = 100 * a.where(mask, b)
    return close(at(far), at(2 * far), 0.02) and close(at(-far), at(-2 * far), 0.02)
