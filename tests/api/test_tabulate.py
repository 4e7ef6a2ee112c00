import csv
import json
import math
from pathlib import Path

import pytest
from typer.testing import CliRunner

import evoact
from evoact.cli.app import app
from evoact.errors import InputError
from evoact.formula import parse, values
from evoact.tasks.trial import Ended
from tests.strategies.searching import Reward


class Counting(Reward):
    """f(1) plus the seed. `trouble` is raised by the training of that number."""

    def __init__(self, trouble=None, **more):
        super().__init__(**more)
        self.calls, self.trouble = 0, trouble or {}

    def train(self, formula, trial):
        self.calls += 1
        if self.calls in self.trouble:
            raise self.trouble[self.calls]
        return float(values(parse(formula), 1.0)) + trial.seed


@pytest.fixture
def tabulate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g.yaml").write_text("units: 1\nunary: [-x, sin(x)]\nbinary: [x1 * x2, x1 + x2]\n")
    fixed = {"grammar": "g.yaml", "out": "t.csv", "workers": 0, "progress": False}
    return lambda task, **options: evoact.tabulate(task=task, **fixed | options)


def rows():
    return list(csv.DictReader(Path("t.csv").read_text().splitlines()))


def test_each_function_is_trained_once_on_each_seed(tabulate):
    table = tabulate(Counting())
    sine = math.sin(1)
    at_one = [1, -sine, sine**2, sine - 1, 2 * sine]
    assert (table.functions, list(rows()[0])) == (5, ["formula", "seed", "score"])
    expected = sorted(value + seed for value in at_one for seed in range(3))
    assert sorted(float(row["score"]) for row in rows()) == pytest.approx(expected)


def test_the_table_replays_with_its_own_grammar_and_direction(tabulate):
    table = tabulate(Counting(direction="minimize"), seeds=1)
    run = evoact.search(task=table, out="run", progress=False)
    assert (len(run.trials), run.grammar.name) == (5, "g")
    assert run.best.score == pytest.approx(-math.sin(1))


def test_an_interrupted_or_failed_table_resumes_without_training_twice(tabulate):
    with pytest.raises(KeyboardInterrupt):
        tabulate(Counting({8: KeyboardInterrupt()}))
    assert len(rows()) == 6
    assert tabulate(task := Counting({3: OSError()})).missing == 1
    assert (task.calls, len(rows())) == (8, 12)
    assert tabulate(task := Counting(), seeds=4).missing == 0
    assert (task.calls, len(rows())) == (1 + 5, 20)


def test_nothing_of_the_users_is_overwritten(tabulate):
    Path("mine.csv").write_text("a,b\n")
    with pytest.raises(InputError, match="exists"):
        tabulate(Counting(), out="mine.csv")
    tabulate(Counting())
    Path("t.csv").write_text(edited := Path("t.csv").read_text() + "relu,0,1\n")
    with pytest.raises(InputError, match="was edited"):
        tabulate(Counting())
    assert (Path("mine.csv").read_text(), Path("t.csv").read_text()) == ("a,b\n", edited)


def test_a_space_too_large_to_train_is_refused(tabulate):
    with pytest.raises(InputError, match="--units 1"):
        tabulate(Counting(), grammar="core-unit")


def test_the_commands_print_json(tabulate):
    tabulate(Counting())
    again = ["tabulate", "--grammar", "g.yaml", "--task", "t.csv", "-o", "copy.csv", "--json"]
    assert json.loads(CliRunner().invoke(app, again).stdout)["functions"] == 5
    assert Path("copy.csv").read_text() == Path("t.csv").read_text()
    compare = ["compare", "--task", "t.csv", "--strategies", "exhaustive", "--budget", "5"]
    shown = json.loads(CliRunner().invoke(app, [*compare, "--json", "-o", "out"]).stdout)
    assert [each["top_found"] for each in shown["contenders"]] == [1, 1]
    assert Path("out/report.html").exists()


def test_an_interrupted_extension_drops_no_function(tabulate):
    tabulate(Counting(), seeds=1)
    with pytest.raises(KeyboardInterrupt):
        tabulate(Counting({7: KeyboardInterrupt()}), seeds=4)
    assert (len({row["formula"] for row in rows()}), len(rows())) == (5, 2 * 4 + 3)


def test_an_edit_made_while_it_trains_is_kept(tabulate, monkeypatch):
    tabulate(Counting(), seeds=1)
    monkeypatch.setattr(
        "evoact.api.tabulating.train_all", lambda *args: Path("t.csv").write_text("mine\n")
    )
    with pytest.raises(InputError, match="was edited"):
        tabulate(Counting(), seeds=1)
    assert Path("t.csv").read_text() == "mine\n"


@pytest.mark.parametrize(("out", "meant"), [(".", "table.csv"), ("t.txt", "t.csv")])
def test_a_name_that_is_no_csv_gets_a_suggestion(tabulate, out, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        tabulate(Counting(), out=out)


def test_the_result_describes_the_table_and_not_the_request(tabulate):
    tabulate(Counting({3: Ended("diverged", 1)}))
    table = tabulate(Counting(), seeds=1)
    assert (table.functions, table.seeds, table.diverged, len(rows())) == (5, 3, 1, 15)
    table = tabulate(Counting({1: OSError()}), seeds=4)
    assert (table.functions, table.seeds, table.missing, len(rows())) == (5, 3, 1, 19)


def test_a_tables_journal_is_named_by_its_command(tabulate):
    tabulate(Counting())
    with pytest.raises(InputError, match="journal of `evoact tabulate`"):
        evoact.load("t.run")
    with pytest.raises(InputError, match="journal of `evoact tabulate`"):
        evoact.evaluate("relu", task=Counting(), out="t.run", workers=0, progress=False)
