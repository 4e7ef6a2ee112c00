import gc

import numpy as np
import pytest
import torch

from evoact.tasks.data.dataset import Examples
from evoact.tasks.training import batches

CPU = torch.device("cpu")


def drawn(examples, steps):
    source, seen = batches.Batches(examples, 4, 0, CPU), []
    for _ in range(steps):
        source.advance()
        assert source.x.flatten().tolist() == source.y.tolist()
        seen += source.y.tolist()
    return seen


@pytest.fixture
def examples(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(12, dtype=np.float32)[:, None])
    return Examples(np.load(tmp_path / "x.npy", mmap_mode="r"), np.arange(12))


def test_each_pass_holds_every_example_in_a_new_order(examples):
    seen = drawn(examples, 6)
    assert sorted(seen[:12]) == sorted(seen[12:]) == list(range(12))
    assert seen[:12] != seen[12:]


def test_data_on_the_device_gives_the_same_batches_and_is_let_go(monkeypatch):
    examples = Examples(np.arange(14, dtype=np.float32)[:, None], np.arange(14))
    from_host = drawn(examples, 7)
    monkeypatch.setattr(batches, "_fits_gpu", lambda *_: True)
    assert drawn(examples, 7) == from_host
    held = len(batches._UPLOADS)
    del examples
    gc.collect()
    assert len(batches._UPLOADS) == held - 2


def test_augmentation_draws_every_crop_and_mirror_and_nothing_else():
    torch.manual_seed(0)
    image = np.arange(1, 61, dtype=np.float32).reshape(6, 5, 2)
    padded = np.pad(image, ((4, 4), (4, 4), (0, 0)))
    crops = [padded[top : top + 6, left : left + 5] for top in range(9) for left in range(9)]
    possible = {view.tobytes() for crop in crops for view in (crop, crop[:, ::-1])}
    found = batches.shift_and_flip(torch.tensor(image).expand(3000, -1, -1, -1)).numpy()
    assert {one.tobytes() for one in found} == possible
