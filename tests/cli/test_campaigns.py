import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from evoact.cli.app import app

pytestmark = pytest.mark.usefixtures("no_reports")

TASK = """
import random, torch
def evaluate(activation, trial):
    print("her own output")
    x = torch.linspace(-2, 2, 9)
    error = (activation()(x) - x * x.tanh()).abs().mean().item() * trial.settings.get("scale", 1)
    return error + abs(trial.lr - 0.002) + random.random() / 100 * len(trial.split) + 0 * trial.seed
"""
OWN = ["--task", "task.py:evaluate", "--direction", "minimize", "--workers", "0"]
SMALL = [*OWN, "--budget", "4", "--baseline", "relu", "--start-from", "lisht", "-o", "[b]run"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.py").write_text(TASK)


def evoact(*words):
    return CliRunner().invoke(app, list(words), catch_exceptions=False)


def test_json_is_one_document_and_all_else_goes_to_standard_error():
    result = evoact("search", *SMALL, "--json")
    summary = json.loads(result.stdout)
    assert summary["best"]["formula"] == summary["verdict"]["winner"] == "x * tanh(x)"
    assert "her own output" in result.stderr and "fresh seeds" in result.stderr
    assert json.loads(evoact("status", "[b]run", "--json").stdout) == summary


def test_search_and_confirm_show_the_leaderboard_verdict_and_transfer():
    searched = evoact("search", *SMALL, "--no-verdict").stdout
    assert (
        searched.startswith("[b]run: finished") and "relu" in searched and "No verdict" in searched
    )
    assert "x * tanh(x) wins" in evoact("confirm", "[b]run", "--workers", "0").stdout
    transferred = evoact("confirm", "[b]run", "--workers", "0", "--set", "scale=-1").stdout
    assert "Sign test" in transferred and "No winner: x * tanh(x)" in transferred


def test_eval_takes_a_formula_that_starts_with_a_minus_sign():
    result = evoact("eval", "-min(x, 0)", "-cosh(x)", "relu", *OWN, "--seeds", "2", "--json")
    rows = json.loads(result.stdout)["rows"]
    assert [row["formula"] for row in rows] == ["-min(x, 0)", "-cosh(x)", "max(x, 0)"]
    assert all(len(row["scores"]) == 2 for row in rows)


def test_a_dry_run_says_what_to_expect():
    assert "would take about" in evoact("search", *SMALL, "--dry-run").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["search", "--budget", "0"], "budget should be greater than or equal to 1"),
        (["search", "missing.yaml"], "no such file"),
        (["search", "--set", "depth"], "Write it as depth=4"),
        (["search", "-o", "task.py"], "Cannot use task.py"),
        (["eval", "sigmod(x)"], "Did you mean 'sigmoid'?"),
        (["status", "~nobody-here/run"], "is not a run"),
        (["search", "--task", "~nobody-here/t.py:f"], "no such file"),
        (["search", "--strategy", "ppo:lr=1:lr=2"], "given twice"),
        (["status", "nowhere"], "nowhere is not a run"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(words, message):
    result = evoact(*words, "--json")
    assert result.exit_code == 2
    assert result.stderr.count("\n") == 1 and message in result.stderr
    assert message in json.loads(result.stdout)["error"]


@pytest.mark.parametrize("words", [["--help"], ["search", "--help"], ["status", "[b]run"]])
def test_help_and_status_import_no_torch(words):
    if "status" in words:
        evoact("search", *SMALL, "--no-verdict")
    command = [sys.executable, "-X", "importtime", "-m", "evoact", *words]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in names and "torch" not in names


def test_a_mistyped_flag_is_json_too():
    result = evoact("search", "--budgte", "3", "--json")
    assert result.exit_code == 2 and "--budget" in json.loads(result.stdout)["error"]
