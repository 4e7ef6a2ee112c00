"""A CSV or TSV file: one column is the target, and the others become features."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoact.errors import InputError
from evoact.tasks.data.assemble import assemble, standardise
from evoact.tasks.data.columns import Column, drop_empty, read_categories, read_column, survey
from evoact.tasks.data.dataset import Dataset
from evoact.tasks.data.header import plain
from evoact.tasks.data.memory import require_memory
from evoact.tasks.data.options import DataOptions
from evoact.tasks.data.sheet import Sheet, open_sheet
from evoact.tasks.data.splits import SPLIT_NAMES, Rows, split_rows

_MOST_CATEGORIES = 64
_IDENTIFIER = re.compile(
    r"(?i:|(.*[\W_])?(id|uuid)|index|idx|row|no\.?|#|unnamed: \d+)|.*[a-z]I[dD]"
)


def read_csv(path: Path, options: DataOptions, scratch: Path) -> Dataset:
    notes: list[str] = []
    with open_sheet(path, options.target) as sheet:
        target, group, columns = _read_columns(sheet, options, notes)
    given = _take_split(columns, notes)
    columns = _without_identifiers(columns, options, notes)
    if not columns:
        raise InputError(" ".join(["it has no column to predict the target from.", *notes]))
    # Adding zero turns -0.0 into 0.0, which must hash alike.
    raw = np.stack([column.values + 0.0 for column in columns], axis=1)
    rows = split_rows(raw, notes, given, group and group.values)
    del raw
    y = target.values if target.categories is None else target.categories[target.values]
    return assemble(_features(columns, rows, notes), y, rows, options.kind, notes)


def _read_columns(
    sheet: Sheet, options: DataOptions, notes: list[str]
) -> tuple[Column, Any, list[Column]]:
    """The target, the groups if any, and the inputs in the order of their names."""
    if sheet.header_row > 1:
        notes.append(f"The header is row {sheet.header_row}. The rows above it are skipped.")
    target = sheet.find(options.target or "")
    if missing := drop_empty(sheet, target):
        notes.append(f"Rows that have no {sheet.names[target]!r} are left out: {missing:,}.")
    group = None if options.group is None else sheet.find(options.group)
    ignored, categorical, numeric = (
        {sheet.find(name) for name in names}
        for names in (options.ignore, options.categorical, options.numeric)
    )
    used = sorted(set(range(len(sheet.names))) - ignored - {target, group})
    surveys = {index: survey(sheet, index) for index in [target, *used] if index not in categorical}
    marks = {found.marks[0] for found in surveys.values() if len(found.marks) == 1}

    def read(index: int) -> Column:
        if index in categorical:
            return read_categories(sheet, index)
        column = read_column(sheet, index, surveys[index], marks)
        if index in numeric and column.categories is not None:
            raise InputError(f"the column {column.name!r} is set as numeric, but holds text.")
        return column

    inputs = [read(index) for index in used if index in categorical or surveys[index].filled]
    inputs.sort(key=lambda column: plain(column.name).casefold())
    return read(target), None if group is None else read_categories(sheet, group), inputs


def _take_split(columns: list[Column], notes: list[str]) -> NDArray[Any] | None:
    """Remove and return the column that holds the user's own split, if there is one."""
    for index, column in enumerate(columns):
        if column.categories is not None and {"train", "training"} & set(column.categories[:8]):
            unknown = sorted(set(column.categories) - SPLIT_NAMES.keys())
            if not unknown:
                notes.append(f"The column {columns.pop(index).name!r} gives the splits.")
                return np.array([SPLIT_NAMES[name] for name in column.categories])[column.values]
            if plain(column.name) == "split":
                raise InputError(f"the split {unknown[0]!r} is none of train, val and test.")
    return None


def _without_identifiers(
    columns: list[Column], options: DataOptions, notes: list[str]
) -> list[Column]:
    """An id tells nothing about a new example, but gives away the target in a sorted file."""
    declared = {plain(name).casefold() for name in (*options.numeric, *options.categorical)}
    kept, identifiers = [], []
    for column in columns:
        distinct = np.unique(column.values)
        if plain(column.name).casefold() in declared or not _identifies(column, distinct, columns):
            kept.append(column)
        elif len(distinct) <= min(_MOST_CATEGORIES, len(column.values) // 4):
            kept.append(_as_categories(column))  # Each of a few shops, say, can be learned.
        else:
            identifiers.append(column)
    if identifiers:
        notes.append(
            f"Left out as ids: {_names(identifiers)} (or set numeric, categorical or group)."
        )
    return kept


def _identifies(column: Column, distinct: NDArray[Any], columns: Sequence[Column]) -> bool:
    unique = len(distinct) == len(column.values)
    if column.categories is not None:
        # Names and free text. Kept, they would also hide that two rows are the same.
        if unique or len(distinct) > max(_MOST_CATEGORIES, 0.9 * len(column.values)):
            return True
    elif np.nan_to_num(distinct % 1).any():
        return False
    elif unique and len(columns) > 1:
        counts_rows = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
        if counts_rows or column.name.lower().endswith("id"):
            return True
    return _IDENTIFIER.fullmatch(column.name) is not None


def _as_categories(column: Column) -> Column:
    if column.categories is not None:
        return column
    categories, places = np.unique(column.values, return_inverse=True)
    return Column(column.name, places, categories.astype(object))


def _features(columns: Sequence[Column], rows: Rows, notes: list[str]) -> list[NDArray[Any]]:
    numbers = [column for column in columns if column.categories is None]
    texts = [column for column in columns if column.categories is not None]
    gappy = [column for column in numbers if np.isnan(column.values[rows[0]]).any()]
    common = [_common(column, rows[0]) for column in texts]
    width = len(numbers) + len(gappy) + sum(map(len, common))
    if not width:
        raise InputError("no category in its columns occurs twice, so nothing can be learned.")
    require_memory(2 * width * len(columns[0].values), "Use fewer rows, or set ignore.")
    for label, listed in (
        ("Numbers", numbers),
        ("With empty cells, filled by the mean and flagged", gappy),
        (f"Categories (the {_MOST_CATEGORIES} commonest at most)", texts),
    ):
        if listed:
            notes.append(f"{label}: {_names(listed)}.")

    def features() -> Iterator[NDArray[Any]]:
        yield from (standardise(column.values, rows[0]) for column in numbers)
        yield from (np.isnan(column.values) for column in gappy)
        for column, codes in zip(texts, common, strict=True):
            yield from (column.values == code for code in codes)

    parts = [np.empty((width, len(part)), np.float32) for part in rows]
    for index, feature in enumerate(features()):
        for x, part in zip(parts, rows, strict=True):
            x[index] = feature[part]
    return [x.T for x in parts]


def _common(column: Column, train: NDArray[np.intp]) -> NDArray[np.intp]:
    counts = np.bincount(column.values[train])
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    return np.sort(commonest[counts[commonest] > 1])


def _names(columns: Sequence[Column]) -> str:
    names = [repr(column.name) for column in columns[:12]]
    return ", ".join(names) + (f" and {len(columns) - 12:,} more" if len(columns) > 12 else "")
