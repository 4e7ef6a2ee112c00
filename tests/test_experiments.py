"""Start each command that the docs give for an experiment, on tiny stand-ins for the data.

A command that trains is ended after its first step, whatever its scale.
"""

import gzip
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import evoact
from evoact.api import launch
from evoact.cli.app import app
from evoact.tasks.training.optimizer import Optimizer
from evoact.workers.inline import Inline

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs/reproductions.md", ROOT / "docs/discovery.md"]
TEXT = "\n".join(page.read_text("utf-8") for page in PAGES).replace("\\\n", "")
COMMANDS = [
    shlex.split(line, True) for line in re.findall(r"^\$ ((?:evoact|python) .*)", TEXT, re.M)
]
SENTENCES = "".join(f"word{n % 5} and word{n % 3} .\n" for n in range(40))


class Stepped(BaseException):
    pass


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for name, classes in (("CIFAR10", 10), ("CIFAR100", 100), ("FASHION", 10), ("MNIST", 10)):
        for split in ("train", "val", "test"):
            for label in range(classes):
                (place := folder / name / split / str(label)).mkdir(parents=True)
                for index, pixels in enumerate(rng.integers(256, size=(3, 4, 4, 3), dtype="u1")):
                    Image.fromarray(pixels).save(place / f"{index}.png")
    for name in ("sentence-polarity", "IMDB"):
        (folder / name).mkdir()
        for file in ("pos.txt", "neg.txt"):
            (folder / name / file).write_text(SENTENCES)
    (folder / "multi30k").mkdir()
    for split in ("train", "val", "test_2016_flickr"):
        for language in ("de", "en"):
            path = folder / f"multi30k/{split}.{language}.gz"
            path.write_bytes(gzip.compress(SENTENCES.encode()))
    (folder / "tiny-shakespeare.txt").write_text(" ".join(map(str, range(9000))))
    nodes = np.arange(9)
    splits = dict(zip(("train", "val", "test"), nodes.reshape(3, 3), strict=True))
    np.savez(folder / "cora.npz", x=np.eye(9), y=nodes % 3, edges=[[0, 1], [2, 5]], **splits)
    (folder / "houses.csv").write_text(
        "".join(["area,price\n", *(f"{n * n % 97}.5,{n}\n" for n in range(99))])
    )
    (folder / "train.py").write_text(
        "import torch\n"
        "def evaluate(activation, trial):\n"
        "    torch.optim.Adam([torch.nn.Parameter(activation()(torch.ones(1)))]).step()\n"
    )
    return folder


@pytest.fixture
def place(stand_ins, tmp_path, monkeypatch, no_reports):
    for item in stand_ins.iterdir():
        (tmp_path / item.name).symlink_to(item)
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launch, "_workers", lambda *_: Inline("cpu", 1))


def run(words, monkeypatch):
    if words[0] == "evoact":
        result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    else:
        monkeypatch.setattr(sys, "argv", words[1:])
        monkeypatch.syspath_prepend(Path(words[1]).parent)
        runpy.run_path(words[1], run_name="__main__")


def end_after_one_step(monkeypatch):
    def step(*_):
        raise Stepped

    monkeypatch.setattr(Optimizer, "step", step)
    monkeypatch.setattr(torch.optim.Adam, "step", step)


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: " ".join(words[1:]))
def test_a_command_starts(words, place, monkeypatch):
    if words[1] in ("confirm", "report", "export"):
        evoact.search(budget=4, steps=5, verdict=False, out=words[2], progress=False)
    if "cuda" in words and not torch.cuda.is_available():
        with pytest.raises(evoact.InputError, match="no CUDA GPU"):
            run(words, monkeypatch)
    elif "-o" in words and words[1] not in ("search", "eval"):
        (written := Path(words[words.index("-o") + 1])).parent.mkdir(parents=True, exist_ok=True)
        written.unlink(missing_ok=True)
        run(words, monkeypatch)
        assert written.stat().st_size > 0
    else:
        end_after_one_step(monkeypatch)
        with pytest.raises(Stepped):
            run(words, monkeypatch)


def test_the_docs_start_every_campaign_and_task_file():
    files = (
        file for name in ("swish", "serf") for file in (ROOT / "experiments" / name).glob("*.*")
    )
    named = " ".join(word for words in COMMANDS for word in words)
    assert [file.name for file in files if f"/{file.name}" not in named] == []


def test_translation_learns_to_copy(place):
    settings = {"folder": "multi30k", "width": 32, "layers": 1, "epochs": 60}
    task = "experiments/serf/translation.py:evaluate"
    (row,) = evoact.evaluate("serf", task=task, settings=settings, lr=0.01, seeds=1, verdict=False)
    assert row.scores == [pytest.approx(100)]


def test_the_discovered_module_is_what_evoact_exports():
    module = runpy.run_path(str(ROOT / "experiments/discovery/champion.py"))["Champion"](3)
    x = torch.randn(5, 3)
    torch.testing.assert_close(module(x), evoact.Activation(module.formula, 3)(x))
    assert module.formula in TEXT


def test_every_benchmark_loads(monkeypatch):
    """They take minutes to run, and import more than the public interface."""
    for script in (ROOT / "experiments").rglob("*.py"):
        monkeypatch.syspath_prepend(script.parent)
        assert runpy.run_path(str(script))["__doc__"], script
