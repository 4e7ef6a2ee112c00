"""Run each tutorial's code blocks in order, with the campaigns cut down to a few trials."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import evoact
from evoact.cli.app import app

PAGE = Path(__file__).parents[1] / "docs" / "tutorials.md"
SECTIONS = dict(re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", PAGE.read_text("utf-8"), re.M | re.S))
SMALL = {"budget": 2, "seeds": 2, "tuning_trials": 0, "baselines": ["relu"], "workers": 0}


@pytest.mark.parametrize("title", SECTIONS)
def test_a_tutorial_runs_to_a_verdict(title, tmp_path, monkeypatch):
    search = evoact.search
    monkeypatch.setattr(evoact, "search", lambda *file, **given: search(*file, **given | SMALL))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "model", raising=False)
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", SECTIONS[title], re.M | re.S):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, {"__name__": "__main__"})
        else:
            for line in code.splitlines():
                result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
                assert result.exit_code == 0, result.output
    runs = [evoact.load(folder) for folder in Path("runs").iterdir()]
    assert runs
    assert all(run.verdict.champion for run in runs)
