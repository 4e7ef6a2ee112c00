"""Columns that name a row, or the person or thing that several rows come from."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoact.tasks.data.columns import Column

MOST_CATEGORIES = 64
_FEWEST_GROUPS = 10
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid)|(patient|subject|user|customer)id)|.*[a-z]I[dD]")
_UNNAMED = re.compile(r"|unnamed: \d+", re.IGNORECASE)
# These also name quantities, such as nitric oxide or a price index.
_COUNTER = re.compile(r"index|idx|row|no\.?|#", re.IGNORECASE)
_ENDS_IN_ID = re.compile(r"(?!.*(paid|bid|acid|lipid|uid|solid|valid|grid)$).*id", re.IGNORECASE)
_PERSON = re.compile(r"patient|subject|participant|speaker|person|user|customer", re.IGNORECASE)


def identifies(column: Column, alone: bool) -> bool:
    """An id tells nothing about a new example, but gives away the target in a sorted file."""
    name, distinct = column.name, np.unique(column.values)
    unique, nearly = len(distinct) == len(column.values), len(distinct) > 0.9 * len(column.values)
    if column.categories is not None:
        # Names and free text. Kept, they would also hide that two rows are the same.
        if unique or (nearly and len(distinct) > MOST_CATEGORIES):
            return True
    elif np.nan_to_num(distinct % 1).any():
        return False
    elif unique and not alone:
        counts_rows = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
        if counts_rows or _ENDS_IN_ID.fullmatch(name):
            return True
    if _COUNTER.fullmatch(name):
        return nearly or np.mean(np.diff(column.values) == 1) > 0.5
    return bool(_ID.fullmatch(name) or _UNNAMED.fullmatch(name))


def is_category(column: Column) -> bool:
    """Whether an id has so few values that each can be learned, as those of a few shops can."""
    few = len(np.unique(column.values)) <= min(MOST_CATEGORIES, len(column.values) // 4)
    return few and not (_PERSON.search(column.name) and gathers_rows(column))


def gathers_rows(column: Column) -> bool:
    """Whether it is an id that repeats, and has enough values to split by."""
    sizes = np.unique(groups_of(column), return_counts=True)[1]
    return bool(
        _ID.fullmatch(column.name)
        and len(sizes) >= _FEWEST_GROUPS
        and 1 < sizes.max() <= len(column.values) / 4
    )


def groups_of(column: Column) -> NDArray[Any]:
    """A number for each row's group. A row with an empty cell is a group of its own."""
    if column.categories is None:
        empty = np.isnan(column.values)
    else:
        empty = np.isin(column.categories, ("", "na", "n/a", "nan", "null"))[column.values]
    return np.where(empty, -np.cumsum(empty), np.unique(column.values, return_inverse=True)[1])
