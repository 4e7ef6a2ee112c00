import random

from hypothesis import given
from hypothesis import strategies as st

from evoact.grammar import Unit, load_grammar
from evoact.grammar.genome import is_wired
from evoact.strategies import variation

_GRAMMARS = [load_grammar("core-unit", units) for units in ("1", "2", "1-2", "3", "1-5")]
_CASES = given(st.sampled_from(_GRAMMARS), st.integers(0, 10**9).map(random.Random))


@_CASES
def test_offspring_stay_in_the_grammar(grammar, rng):
    mother, father = grammar.sample(rng), grammar.sample(rng)
    assert grammar.holds(variation.cross(grammar, mother, father, rng))
    mutant = variation.mutate(grammar, mother, rng)
    assert grammar.holds(mutant) and mutant != mother


@_CASES
def test_insertion_adds_one_unit_and_keeps_the_others(grammar, rng):
    genome = grammar.sample(rng)
    longer = variation.insert_unit(grammar, genome, rng)
    operators = [unit[2:] for unit in longer]
    assert is_wired(longer)
    assert [u[2:] for u in genome] in [
        operators[:n] + operators[n + 1 :] for n in range(len(longer))
    ]


@_CASES
def test_removal_leaves_a_smaller_sound_genome(grammar, rng):
    genome = grammar.sample(rng)
    shorter = variation.remove_unit(grammar, genome, rng)
    assert len(shorter) < len(genome) and is_wired(shorter)


def test_crossover_grafts_a_whole_branch():
    mother, father = (Unit(0, 0, 1, 2, 0),), (Unit(0, 0, 3, 4, 1), Unit(1, 0, 5, 6, 2))
    rng = random.Random(0)
    children = {variation.cross(_GRAMMARS[2], mother, father, rng) for _ in range(200)}
    assert (father[0], Unit(0, 1, 1, 5, 0)) in children
    assert all(child[-1].unary1 == 1 or child[-1].unary2 == 2 for child in children)
