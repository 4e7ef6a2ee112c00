"""The files in which MNIST, Fashion-MNIST and CIFAR are published: IDX, and binary records."""

import gzip
import io
import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evoact.errors import InputError
from evoact.tasks.data.members import Member
from evoact.tasks.data.memory import require_memory

Labelled = tuple[NDArray[np.uint8], NDArray[np.uint8]]

_IDX = re.compile(r"(train|t10k)-(images|labels)[-.]idx[13]-ubyte(?:\.gz)?")
_IDX_FILES = [f"{split} {part}" for split in ("train", "t10k") for part in ("images", "labels")]
_CIFAR10 = [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]
_CIFAR100 = ["train.bin", "test.bin"]
_PIXELS = 3 * 32 * 32


def read_official(members: Sequence[Member]) -> tuple[Labelled, Labelled] | None:
    """The training and the test images with their labels, if these are such files."""
    named: dict[str, list[Member]] = {}
    for member in members:
        name = member.parts[-1].lower()
        match = _IDX.fullmatch(name)
        named.setdefault(" ".join(match.groups()) if match else name, []).append(member)
    formats = [files for files in (_IDX_FILES, _CIFAR10, _CIFAR100) if named.keys() & files]
    if not formats:
        if {"test_batch", "meta"} & named.keys():
            raise InputError(
                "this is CIFAR's Python version, whose pickles can run code when loaded."
                " Use the binary version, such as cifar-10-binary.tar.gz."
            )
        return None
    found = [member for files in formats for name in files for member in named.get(name, [])]
    places = sorted({"/".join(member.parts[:-1]).split("-ubyte")[0] for member in found})
    if len(formats) > 1 or any(
        len({m.parts[:-1] for m in named.get(n, [])}) > 1 for n in formats[0]
    ):
        raise InputError(f"it holds several data sets ({', '.join(places)}). Name one of them.")
    if missing := [name for name in formats[0] if name not in named]:
        raise InputError(f"it has {found[0]}, but lacks the file for {missing[0]}.")
    chosen = [named[name][0] for name in formats[0]]
    if formats[0] is _IDX_FILES:
        return _idx_pair(*chosen[:2]), _idx_pair(*chosen[2:])
    labels, classes = (1, 10) if formats[0] is _CIFAR10 else (2, 100)
    return _cifar(chosen[:-1], labels, classes), _cifar(chosen[-1:], labels, classes)


def _idx_pair(images: Member, labels: Member) -> Labelled:
    x, y = _idx(images, 3), _idx(labels, 1)
    if len(x) != len(y):
        raise InputError(f"{images} has {len(x):,} images, and {labels} has {len(y):,} labels.")
    return x[..., None], y


def _idx(member: Member, dimensions: int) -> NDArray[np.uint8]:
    raw = io.BytesIO(member.read())
    file = gzip.GzipFile(fileobj=raw) if str(member).lower().endswith(".gz") else raw
    if file.read(4) != bytes([0, 0, 8, dimensions]):
        raise InputError(f"{member} is not an IDX file of bytes.")
    shape = [int.from_bytes(file.read(4)) for _ in range(dimensions)]
    require_memory(size := math.prod(shape))
    if len(data := file.read(size + 1)) != size or not size:
        raise InputError(f"{member} is damaged: its header promises {size:,} bytes of data.")
    return np.frombuffer(data, np.uint8).reshape(shape)


def _cifar(members: Sequence[Member], labels: int, classes: int) -> Labelled:
    """A record is its labels, of which the last is the finest, and then three colour planes."""
    batches = []
    for member in members:
        data = np.frombuffer(member.read(), np.uint8)
        if not len(data) or len(data) % (labels + _PIXELS):
            raise InputError(f"{member} is cut short, or is not in CIFAR's binary format.")
        batches.append(data.reshape(-1, labels + _PIXELS))
        if batches[-1][:, labels - 1].max() >= classes:
            raise InputError(f"{member} has labels that CIFAR-{classes} does not.")
    records = np.concatenate(batches)
    return records[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, labels - 1]
