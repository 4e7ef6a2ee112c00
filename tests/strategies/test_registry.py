import pytest

from evoact.errors import InputError
from evoact.strategies import Strategy, make_strategy
from evoact.strategies.variation import mutate
from tests.strategies.searching import CORE, search

_OWN = """
from evoact.strategies import Strategy

class Own(Strategy):
    def __init__(self, grammar, seed=0, rate=0.5, greedy=True):
        super().__init__(grammar, seed)
        self.options = rate, greedy

    def ask(self, turn):
        yield self.grammar.sample(turn.rng)
"""

_ODD = """
from __future__ import annotations
import numpy as np
from evoact.strategies.random_search import RandomSearch
from evoact.strategies.variation import mutate

class Odd(RandomSearch):
    WEIGHTS = np.ones(3)

    def __init__(self, grammar: NotImported, seed=0, T=1.0, copy=1, step=mutate, weights=WEIGHTS):
        self.heat, self.step, self.weights = T, step, weights
"""


def test_a_strategy_in_a_file_gets_typed_options(tmp_path):
    (tmp_path / "own_strategy.py").write_text(_OWN)
    strategy = make_strategy(f"{tmp_path}/own_strategy.py:Own:rate=2,Greedy=off", CORE, 7)
    assert (strategy.options, strategy.seed) == ((2.0, False), 7)


def test_an_entry_point_names_a_strategy(tmp_path, monkeypatch):
    (tmp_path / "plugged_strategy.py").write_text(_OWN)
    info = tmp_path / "plugged-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugged\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[evoact.strategies]\nmy.pyramid = plugged_strategy:Own\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert make_strategy("my.pyramid", CORE).options == (0.5, True)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("evolutoin", "Did you mean 'evolution'"),
        ("evolution:modle=off", "Did you mean 'model'"),
        ("evolution:objectives=cots", "Did you mean 'cost'"),
        ("evolution:model", "Write it as evolution:model=off"),
        ("evolution:retrain=1", "retrain should be less than 1"),
        ("ppo:batch=0", "batch should be greater than 0"),
        ("ppo:batch=1.5", "batch should be a valid integer, not '1.5'"),
        ("ppo:batch=2,Batch=3", "given twice"),
        ("random:size=3", "takes no options"),
        (dict, "not a subclass"),
        (Strategy, "has no method ask"),
    ],
)
def test_a_mistaken_strategy_is_explained(spec, message):
    with pytest.raises(InputError, match=message):
        make_strategy(spec, CORE)


def test_returning_a_genome_instead_of_yielding_it_is_explained():
    class Returns(Strategy):
        def ask(self, turn):
            return self.grammar.sample(turn.rng)

    with pytest.raises(InputError, match="yield genome"):
        search(Returns, 5)


@pytest.mark.parametrize("options, heat", [("", 1.0), (":T=2,copy=3", 2.0)])
def test_a_constructor_may_have_arguments_of_any_name_and_type(tmp_path, options, heat):
    (tmp_path / "odd_strategy.py").write_text(_ODD)
    strategy = make_strategy(f"{tmp_path}/odd_strategy.py:Odd{options}", CORE)
    assert (strategy.heat, strategy.step) == (heat, mutate)
    assert strategy.weights is type(strategy).WEIGHTS


def test_an_option_that_text_cannot_give_is_explained(tmp_path):
    (tmp_path / "odd_strategy.py").write_text(_ODD)
    with pytest.raises(InputError, match="step should be an instance of function"):
        make_strategy(f"{tmp_path}/odd_strategy.py:Odd:step=mutate", CORE)
