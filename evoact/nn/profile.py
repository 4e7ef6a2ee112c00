"""What a formula costs beside ReLU, and whether it survives half precision."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from evoact.formula import Formula
from evoact.nn.activation import Activation

# Large enough to hide the cost of a call, on each kind of device.
_SHAPE, _CUDA_SHAPE = (32, 32, 32, 32), (128, 64, 64, 64)
_REPEATS = 10
FP16_RANGE = 100.0

T = TypeVar("T")


@dataclass(frozen=True)
class Profile:
    """Times in microseconds for `elements` float32 values, and as ratios to torch's own ReLU.

    `time_ratio` covers both passes, and `memory_ratio` the bytes kept for the backward one.
    Value and slope are finite for every float16 input up to `fp16_limit` in size, which is None
    if they fail at zero. A formula is `fp16_safe` if that limit reaches `FP16_RANGE`.
    """

    device: str
    elements: int
    forward_us: float
    backward_us: float
    forward_ratio: float
    backward_ratio: float
    time_ratio: float
    memory_ratio: float
    fp16_limit: float | None
    fp16_safe: bool


def profile(formula: str | Formula, device: str = "cpu") -> Profile:
    """Measure `Activation(formula)` with per-channel parameters. No global generator is used."""
    shape = _CUDA_SHAPE if torch.device(device).type == "cuda" else _SHAPE
    with torch.inference_mode(False), torch.enable_grad():
        x = torch.randn(shape, device=device, generator=torch.Generator(device).manual_seed(0))
        x.requires_grad_()
        modules = Activation(formula, channels=shape[1]).to(device), nn.ReLU()
        kept, relu_kept = (_kept_bytes(module, x) for module in modules)
        # Taking turns and keeping the best makes the ratio fair on a busy machine.
        times = torch.tensor([[_passes(module, x) for module in modules] for _ in range(_REPEATS)])
        (forward, backward), (relu_forward, relu_backward) = times.amin(0).tolist()
        limit = _fp16_limit(Activation(formula).to(device), device)
    return Profile(
        device=device,
        elements=x.numel(),
        forward_us=forward * 1e6,
        backward_us=backward * 1e6,
        forward_ratio=forward / relu_forward,
        backward_ratio=backward / relu_backward,
        time_ratio=(forward + backward) / (relu_forward + relu_backward),
        memory_ratio=kept / relu_kept,
        fp16_limit=limit,
        fp16_safe=limit is not None and limit >= FP16_RANGE,
    )


def _timed(work: Callable[[], T], device: torch.device) -> tuple[T, float]:
    started = time.perf_counter()
    result = work()
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return result, time.perf_counter() - started


def _passes(module: nn.Module, x: Tensor) -> tuple[float, float]:
    y, forward = _timed(lambda: module(x), x.device)
    inputs = [x, *module.parameters()]
    _, backward = _timed(lambda: torch.autograd.grad(y, inputs, x.detach()), x.device)
    return forward, backward


def _kept_bytes(module: nn.Module, x: Tensor) -> int:
    storages = {}

    def keep(tensor: Tensor) -> Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        module(x)
    return sum(storage.nbytes() for storage in storages.values())


def _fp16_limit(module: nn.Module, device: str) -> float | None:
    # Bit patterns below that of infinity are the finite sizes, in rising order.
    sizes = torch.arange(0x7C00, dtype=torch.int16, device=device).view(torch.float16)
    x = torch.stack([sizes, -sizes]).requires_grad_()
    y = module(x)
    (slope,) = torch.autograd.grad(y, x, torch.ones_like(y))
    good = int((y.isfinite() & slope.isfinite()).all(0).cumprod(0).sum())
    return float(sizes[good - 1]) if good else None
