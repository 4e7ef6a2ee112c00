import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evoact.tasks.data.splits import TEST, TRAIN, split_rows


@given(st.lists(st.integers(1, 3), min_size=40, max_size=80), st.randoms())
def test_every_row_is_in_one_split_with_its_copies_whatever_the_order(copies, random):
    x = np.repeat(np.arange(len(copies)) + 0.5, copies)[:, None]
    shuffled = x[random.sample(range(len(x)), len(x))]
    rows = split_rows(x, [])
    assert sorted(np.concatenate(rows)) == list(range(len(x)))
    assert sum(len(np.unique(x[part])) for part in rows) == len(copies)
    for part, other in zip(rows, split_rows(shuffled, []), strict=True):
        assert (x[part] == shuffled[other]).all()


def test_her_test_split_is_kept_and_training_loses_its_copies_of_it():
    x, notes = np.r_[np.arange(100), 3, 200, 201][:, None] + 0.5, []
    train, val, test = split_rows(x, notes, np.repeat([TRAIN, TEST], [100, 3]))
    assert (sorted(test), len(val)) == ([100, 101, 102], 15)
    assert set(range(100)) - {*train, *val} == {3}
    assert "left out: 1" in notes[0]


def test_where_few_inputs_are_possible_every_split_has_them_all():
    x = np.random.default_rng(0).integers(2, size=(1000, 3))
    assert [len(np.unique(x[part], axis=0)) for part in split_rows(x, [])] == [8, 8, 8]
