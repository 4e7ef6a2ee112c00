import csv
import io
import subprocess
import sys

import pytest

import evoact
from evoact.errors import InputError
from evoact.tasks.resolve import load_task
from evoact.tasks.running import run_job
from evoact.tasks.table import shipped_tables
from evoact.tasks.table_file import table_text
from evoact.tasks.trial import Job

_ROWS = [
    ("max(x, 0)", 0, 91.5),
    ("max(x, 0)", 1, 90.25),
    ("-x * (x + beta); beta=0", 0, None),
    ("-x * (x + beta); beta=0", 1, -3.0),
]
_CLEAN = table_text(_ROWS, "maximize")


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return load_task(tmp_path / "t.csv", **options)

    return load


def replayed(table):
    return [run_job(table, Job(formula, seed)).score for formula, seed, _ in _ROWS]


def test_no_formula_starts_like_a_spreadsheets_formula():
    assert not any(row[0].startswith(tuple("-+=@")) for row in csv.reader(io.StringIO(_CLEAN)))


@pytest.mark.parametrize(
    "text",
    [
        _CLEAN,
        "\ufeff" + _CLEAN.replace("\n", "\r\n\r\n"),
        "My table,,\n,,\n" + _CLEAN.replace("formula,seed,score", "Formula, SEED ,Score"),
        "formula;seed;score\nrelu;1;90,25\nmax(x, 0);0;91,5\n"
        '"\'-x * (x + beta); beta=0";0;\n"=-x * (x + beta); beta=0";1;-3\n',
        "score\tformula\tseed\tnote\n91.5\tReLU\t7\ta\n90.25\t-min(-x, 0)\t8\t\n"
        "NaN\t-x * (x + beta); beta=0\t7\t\n-3\t-x * (x + beta); beta=0\t8\t\n",
    ],
    ids=["clean", "windows", "title", "european", "typed"],
)
def test_a_table_reads_alike_however_it_is_saved(load, text):
    assert replayed(load(text)) == [91.5, 90.25, None, -3.0]


def test_any_spelling_and_any_seed_is_looked_up(load):
    table = load(_CLEAN)
    assert [run_job(table, Job("-min(-x, 0)", seed)).score for seed in (6, 7)] == [91.5, 90.25]
    assert run_job(table, Job("-x * (x + beta); beta=0", 0)).status == "diverged"
    assert "does not hold" in run_job(table, Job("tanh(x)", 0)).message


def test_a_table_remembers_that_lower_is_better(load):
    assert load(table_text(_ROWS, "minimize")).direction == "minimize"
    assert load(_CLEAN, direction="minimize").direction == "minimize"
    with pytest.raises(InputError, match="is to minimize"):
        load(table_text(_ROWS, "minimize"), direction="maximize")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (_CLEAN.replace("score", "scor"), "no column is named 'score'. Did you mean 'scor'?"),
        (_CLEAN + "sigmod(x),0,1\n", "row 6: unknown function 'sigmod'. Did you mean 'sigmoid'?"),
        (_CLEAN + "#NAME?,0,1\n", "row 6: a spreadsheet turned the formula into #NAME?"),
        (_CLEAN + "relu,0,80\n", "row 6: a second score"),
        (_CLEAN + "tanh,0,good\n", "row 6, column 'score': 'good' is not a number"),
        (_CLEAN + "tanh,,1\n", "row 6, column 'seed': '' is not a seed"),
        ("formula,seed,score\nrelu,0,nan\n", "it has no scores"),
    ],
)
def test_a_damaged_table_is_refused_with_the_row(load, text, message):
    with pytest.raises(InputError) as error:
        load(text)
    assert message in str(error.value) and "t.csv" in str(error.value)


def test_a_search_keeps_to_the_table_and_needs_none_of_the_baselines(tmp_path):
    (tmp_path / "t.csv").write_text("formula,seed,score\nx * x,0,2\nx + abs(x),0,3\n")
    options = {"task": tmp_path / "t.csv", "units": 1, "progress": False}
    run = evoact.search(out=tmp_path / "run", **options)
    assert (sorted(t.score for t in run.trials), run.best.score) == ([2, 3], 3)
    with pytest.raises(InputError, match="the table lacks"):
        evoact.search(out=tmp_path / "other", start_from="tanh", **options)


@pytest.mark.parametrize(
    ("name", "functions"),
    [("mnist1d-table", 3696), ("mnist1d-mlp-table", 3696), ("mnist1d-two-unit-table", 1339)],
)
def test_a_shipped_table_has_three_seeds_and_its_grammar(name, functions):
    table = load_task(name)
    assert (len(table.scores), table.recorded_seeds) == (functions, 3)
    assert table.grammar.is_file() and len(shipped_tables()) == 3


def test_replay_imports_no_torch():
    code = (
        "import sys, evoact\n"
        "evoact.compare(task='mnist1d-mlp-table', strategies='evolution', budget=9)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
