import pytest

import evoact
from tests.reports.samples import MARKUP, QUIET, grammar_named
from tests.synthetic import Synthetic


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A whole campaign with markup in its names, one failure, and formulas that start with -."""
    folder = tmp_path_factory.mktemp("reports")
    task = Synthetic(name=f"task {MARKUP}", metric="points in $ and $", trouble=fail_on_cos)
    options = {"budget": 40, "seeds": 6, "tuning_trials": 3, "baselines": ["ReLU", "Swish"]}
    grammar = grammar_named(folder, MARKUP)
    return evoact.search(grammar=grammar, task=task, out=folder / "run", **options, **QUIET)


def fail_on_cos(formula, trial):
    if formula.count("cos") and "max" in formula:
        raise RuntimeError(MARKUP)
