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

_PAD = 4
_GPU_SHARE = 0.05  # of a GPU's memory, for each child's copy of the training data
_UPLOADS: dict[tuple[int, torch.device], Tensor] = {}


def as_tensor(array: NDArray[Any]) -> Tensor:
    """A copy in torch's memory. Tokens and classes become int64; pixels stay bytes."""
    whole = array.dtype.kind in "iu" and array.ndim < 4
    return torch.from_numpy(np.array(array, dtype=np.int64 if whole else None, order="C")).clone()


class Batches:
    """Shuffled passes over the training examples. Each batch lands in the same `x` and `y`.

    The order depends on the seed alone, so that formulas are compared on the same batches.
    """

    def __init__(self, examples: Examples, size: int, seed: int, device: torch.device) -> None:
        self._arrays = np.asarray(examples.x), np.asarray(examples.y)
        self.x, self.y = (as_tensor(array[:size]).to(device) for array in self._arrays)
        self._rng = np.random.default_rng(seed)
        self._steps = self._on_device() if _fits(examples, device) else self._from_host()

    def advance(self) -> None:
        next(self._steps)

    def _passes(self) -> Iterator[NDArray[np.int64]]:
        count, size = len(self._arrays[0]), len(self.x)
        for _ in itertools.count():
            yield self._rng.permutation(count)[: count - count % size].reshape(-1, size)

    def _from_host(self) -> Iterator[None]:
        (xs, ys), (x, y) = self._arrays, (self.x.cpu(), self.y.cpu())
        x_view, y_view = x.numpy(), y.numpy()
        for rows in itertools.chain.from_iterable(self._passes()):
            x_view[...], y_view[...] = xs[rows], ys[rows]
            if x is not self.x:
                self.x.copy_(x)
                self.y.copy_(y)
            yield

    def _on_device(self) -> Iterator[None]:
        raise NotImplementedError


def _fits(examples: Examples, device: torch.device) -> bool:
    return False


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
