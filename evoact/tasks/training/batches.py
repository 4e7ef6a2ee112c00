"""From stored examples to the tensors that a network takes."""

import itertools
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from evoact.tasks.data.dataset import Dataset, Examples

Passes = Iterator[NDArray[np.int64]]  # for each pass, the rows of each of its batches

_PAD = 4
_GPU_SHARE = 0.05  # of a GPU's memory, for each child's copy of the training data
_UPLOADS: dict[tuple[int, torch.device], Tensor] = {}


def as_tensor(array: NDArray[Any]) -> Tensor:
    """A copy in torch's memory. Tokens and classes become int64; pixels stay bytes."""
    dtype = np.float32 if array.dtype.kind == "f" else np.int64 if array.ndim < 4 else None
    return torch.tensor(np.ascontiguousarray(array, dtype=dtype))


class Batches:
    """Shuffled passes over the training examples. Each batch lands in the same `x` and `y`.

    The order depends on the seed alone, so that formulas are compared on the same batches.
    """

    def __init__(self, examples: Examples, size: int, seed: int, device: torch.device) -> None:
        arrays = examples.x, examples.y
        self.x, self.y = (as_tensor(array[:size]).to(device) for array in arrays)
        fits = _fits_gpu(device, (self.x[0].nbytes + self.y[0].nbytes) * len(examples.x))
        passes = _passes(len(examples.x), len(self.x), seed)
        self._steps = (_from_device if fits else _from_host)(examples, passes, self.x, self.y)

    def advance(self) -> None:
        next(self._steps)


def _passes(count: int, size: int, seed: int) -> Passes:
    rng = np.random.default_rng(seed)
    while True:
        yield rng.permutation(count)[: count - count % size].reshape(-1, size)


def _from_host(examples: Examples, passes: Passes, x: Tensor, y: Tensor) -> Iterator[None]:
    xs, ys, x_host, y_host = np.asarray(examples.x), np.asarray(examples.y), x.cpu(), y.cpu()
    x_view, y_view = x_host.numpy(), y_host.numpy()
    for rows in itertools.chain.from_iterable(passes):
        x_view[...], y_view[...] = xs[rows], ys[rows]
        if x_host is not x:
            x.copy_(x_host)
            y.copy_(y_host)
        yield


def _from_device(examples: Examples, passes: Passes, x: Tensor, y: Tensor) -> Iterator[None]:
    xs, ys = _uploaded(examples.x, x.device), _uploaded(examples.y, x.device)
    for order in passes:
        for rows in torch.from_numpy(order).to(x.device):
            torch.index_select(xs, 0, rows, out=x)
            torch.index_select(ys, 0, rows, out=y)
            yield


def _fits_gpu(device: torch.device, size: int) -> bool:
    is_gpu = device.type == "cuda"
    return is_gpu and size <= _GPU_SHARE * torch.cuda.get_device_properties(device).total_memory


def _uploaded(array: NDArray[Any], device: torch.device) -> Tensor:
    """The array on the device, copied once and kept for as long as the array lives."""
    key = id(array), device
    if key not in _UPLOADS:
        _UPLOADS[key] = as_tensor(array).to(device)
        weakref.finalize(array, _UPLOADS.pop, key)
    return _UPLOADS[key]


class Inputs:
    """Normalises images, and leaves other inputs as they are."""

    def __init__(self, dataset: Dataset, device: torch.device, channels_last: bool) -> None:
        self._mean = torch.tensor(dataset.mean or 0.0, dtype=torch.float32, device=device)
        self._std = torch.tensor(dataset.std or 1.0, dtype=torch.float32, device=device)
        self._format = torch.channels_last if channels_last else torch.contiguous_format

    def __call__(self, x: Tensor, augment: bool = False) -> Tensor:
        if x.dim() < 4:
            return x
        x = (x.float() - self._mean) / self._std
        x = shift_and_flip(x) if augment else x
        return x.permute(0, 3, 1, 2).clone(memory_format=self._format)


def shift_and_flip(images: Tensor) -> Tensor:
    """He et al.'s augmentation of (n, height, width, channels): pad, crop, and mirror a half."""
    count, height, width, _ = images.shape
    device = images.device
    top, left = torch.randint(2 * _PAD + 1, (2, count, 1, 1), device=device)
    mirror = torch.randint(2, (count, 1, 1), device=device).bool()
    across = torch.arange(width, device=device)
    rows = top + torch.arange(height, device=device).unsqueeze(1)
    columns = left + torch.where(mirror, width - 1 - across, across)
    padded = torch.nn.functional.pad(images, (0, 0, _PAD, _PAD, _PAD, _PAD))
    return padded[torch.arange(count, device=device).view(-1, 1, 1), rows, columns]
