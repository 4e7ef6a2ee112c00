"""Make a data set from inputs and targets, with every statistic taken from the training rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoact.errors import InputError
from evoact.tasks.data.dataset import Dataset, Examples, Kind
from evoact.tasks.data.splits import Rows

_MOST_CODES = 20
_MOST_CLASSES = 25_000


def assemble(
    inputs: list[NDArray[Any]], y: NDArray[Any], rows: Rows, kind: Kind | None, notes: list[str]
) -> Dataset:
    """`inputs` has an array for each split. `y` is numbers or text, and is indexed by `rows`."""
    known = y[np.concatenate(rows[:2])]
    facts: dict[str, Any] = {}
    kind = kind or _guess_kind(known, notes)
    if kind == "classification":
        classes = _classes(known, len(rows[0]))
        places = np.searchsorted(classes, y).clip(max=len(classes) - 1)
        y = np.where(classes[places] == y, places, -1).astype(np.int64)
        outputs = len(classes)
        notes.append(f"Classification into {outputs:,} classes.")
    else:
        if y.dtype.kind not in "biuf":
            raise InputError(f"regression needs a target of numbers, not of text like '{y[0]}'.")
        y = y.reshape(len(y), -1).astype(np.float64)
        mean, std = y[rows[0]].mean(0), y[rows[0]].std(0)
        if not std.all():
            raise InputError("the target has one value in all of the training examples.")
        y, outputs = ((y - mean) / std).astype(np.float32), y.shape[1]
        facts["target_scale"] = tuple(std.tolist())
    if inputs[0].ndim == 4:
        facts["mean"], facts["std"] = _channel_moments(inputs[0])
    train, val, test = (Examples(x, y[part]) for x, part in zip(inputs, rows, strict=True))
    return Dataset(kind, train, val, test, outputs, notes=tuple(notes), **facts)


def standardise(values: NDArray[Any], train: NDArray[np.intp]) -> NDArray[np.float32]:
    """One feature or channel at mean 0 and deviation 1 in training. A missing value is 0."""
    values = values.astype(np.float64)
    seen = values[train]
    seen = seen[~np.isnan(seen)]
    if not seen.size or seen.min() == seen.max():
        return np.zeros(values.shape, np.float32)
    return np.nan_to_num((values - seen.mean()) / seen.std()).astype(np.float32)


def _guess_kind(y: NDArray[Any], notes: list[str]) -> Kind:
    if y.dtype.kind not in "iuf":
        return "classification"
    values = np.unique(y)
    if y.ndim == 1 and len(values) <= _MOST_CODES and not (values % 1).any():
        if len(values) > 2:
            notes.append("The target's numbers are taken as classes (or set kind=regression).")
        return "classification"
    notes.append("The target is taken as a quantity (or set kind=classification).")
    return "regression"


def _classes(y: NDArray[Any], examples: int) -> NDArray[Any]:
    if y.ndim > 1:
        raise InputError("classification needs one class for each example.")
    classes = np.unique(y)
    if len(classes) < 2:
        raise InputError(f"there is only one class, '{classes[0]}'.")
    if len(classes) > min(_MOST_CLASSES, max(2, examples // 2)):
        shown = ", ".join(f"'{name}'" for name in classes[:3])
        raise InputError(
            f"{len(classes):,} classes ({shown}, ...) are too many for {examples:,} training"
            " examples. Is this the right target?"
        )
    return classes


def _channel_moments(images: NDArray[Any]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    chunks = np.array_split(images, images.size // 2**22 + 1)
    count, means, stds = images.size // images.shape[3], [], []
    for channel in range(images.shape[3]):
        mean = sum(chunk[..., channel].sum(dtype=np.float64) for chunk in chunks) / count
        spread = sum(np.square(chunk[..., channel] - mean).sum() for chunk in chunks)
        # Rounded, so that machines that add in another order agree.
        means.append(float(np.float32(mean)))
        stds.append(float(np.float32((spread / count) ** 0.5)) or 1.0)
    return tuple(means), tuple(stds)
