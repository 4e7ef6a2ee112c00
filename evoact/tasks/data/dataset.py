"""Decoded data, as the training loop takes it."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

Kind = Literal["classification", "regression", "language"]


@dataclass(frozen=True)
class Examples:
    """Inputs and targets, an example to a row. The arrays may be read-only memory maps.

    `x` is float32 (n, features) or (n, channels, length), uint8 or float32 images (n, height,
    width, channels), or integer tokens (n, length). `y` is int64 classes (n,), float32 standardised
    targets (n, outputs), or the next tokens (n, length).
    """

    x: NDArray[Any]
    y: NDArray[Any]


@dataclass(frozen=True)
class Dataset:
    """The splits, and what a network must know about them.

    `outputs` counts classes, targets or tokens. `mean` and `std` are per channel of the training
    images, as they are stored. `target_scale` takes each target back to the user's units.
    `notes` tell the user how the files were read. A test class that training lacks is -1.
    """

    kind: Kind
    train: Examples
    val: Examples
    test: Examples | None
    outputs: int
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    target_scale: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """One input as a network sees it: images are (channels, height, width)."""
        shape = self.train.x.shape[1:]
        return (shape[2], *shape[:2]) if len(shape) == 3 else shape
