import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from evoact.errors import EvoactError, InputError
from evoact.tasks.resolve import load_task

READER = """
import os, sys, time
import numpy as np
from evoact.tasks.data import cache
from evoact.tasks.data.dataset import Dataset, Examples

class Source:
    name = "slow"
    def key(self): return "slow"
    def decode(self, scratch):
        print("decoded", flush=True)
        time.sleep(0.3)
        part = Examples(np.arange(6.0).reshape(3, 2), np.arange(3))
        return Dataset("classification", part, part, None, 3)

if "die" in sys.argv:
    os.fsync = lambda file: os._exit(9)
print(cache.stored(Source()).dataset.val.x.sum())
"""


def readers(folder, count, *arguments):
    command, environment = [sys.executable, "-c", READER, *arguments], {"EVOACT_CACHE": str(folder)}
    started = [
        subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)
        for _ in range(count)
    ]
    return sorted(word for process in started for word in process.communicate()[0].split())


def save(path, shift=0):
    np.savez(path, x=np.arange(30.0) + 0.5, y=(np.arange(30) + shift) % 2)
    return path


def test_one_of_many_processes_decodes_even_after_one_died_while_writing(tmp_path):
    assert readers(tmp_path, 1, "die") == ["decoded"]
    assert readers(tmp_path, 3) == ["15.0", "15.0", "15.0", "decoded"]


def test_a_damaged_entry_is_decoded_again(tmp_path):
    readers(tmp_path, 1)
    [array] = tmp_path.rglob("val.x.npy")
    array.write_bytes(array.read_bytes()[:-8])
    assert readers(tmp_path, 1) == ["15.0", "decoded"]


def test_data_is_mapped_and_known_by_its_contents_not_its_place(read, tmp_path):
    assert isinstance(read(save(tmp_path / "a.npz")).train.x, np.memmap)
    first = load_task(data=tmp_path / "a.npz").prepare()
    assert load_task(data=save(tmp_path / "b.npz")).prepare() == first
    assert load_task(data=save(tmp_path / "a.npz", shift=1)).prepare() != first


def test_data_too_large_for_memory_is_refused_before_it_is_read(read, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    (tmp_path / "a.csv").write_bytes(b"\xff" * 1000)
    for path in (tmp_path / "a.csv", save(tmp_path / "a.npz")):
        with pytest.raises(InputError, match="GB of memory"):
            read(path)


def test_a_cache_that_cannot_be_written_says_how_to_move_it(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOACT_CACHE", str(save(tmp_path / "a.npz")))
    with pytest.raises(EvoactError, match="Set EVOACT_CACHE"):
        load_task(data=tmp_path / "a.npz")
