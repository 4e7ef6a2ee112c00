"""A CSV or TSV file: one column is the target, and the others become features."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoact.errors import InputError
from evoact.tasks.data.assemble import assemble, standardise
from evoact.tasks.data.columns import (
    Column,
    drop_empty,
    read_categories,
    read_column,
    survey_formatted,
)
from evoact.tasks.data.dataset import Dataset
from evoact.tasks.data.header import plain
from evoact.tasks.data.identifiers import (
    MOST_CATEGORIES,
    gathers_rows,
    groups_of,
    identifies,
    is_category,
)
from evoact.tasks.data.memory import require_memory
from evoact.tasks.data.options import DataOptions
from evoact.tasks.data.sheet import Sheet, open_sheet
from evoact.tasks.data.splits import SPLIT_NAMES, TRAIN, Rows, split_rows


def read_csv(path: Path, options: DataOptions, scratch: Path) -> Dataset:
    notes: list[str] = []
    with open_sheet(path, options.target) as sheet:
        target, group, columns = _read_columns(sheet, options, notes)
    declared = {_key(name) for name in (*options.numeric, *options.categorical)}
    given = _take_split(columns, declared, notes)
    columns, identifiers = _without_identifiers(columns, declared, notes)
    if group is None and given is None and (group := next(filter(gathers_rows, identifiers), None)):
        notes.append(f"Rows with the same {group.name!r} stay in one split (or ignore it).")
    if not columns:
        raise InputError(" ".join(["it has no column to predict the target from.", *notes]))
    # Adding zero turns -0.0 into 0.0, which must hash alike.
    raw = np.stack([column.values + 0.0 for column in columns], axis=1)
    rows = split_rows(raw, notes, given, None if group is None else groups_of(group))
    del raw
    y = target.values if target.categories is None else target.categories[target.values]
    quantity = _key(target.name) in map(_key, options.numeric)
    kind = options.kind or ("regression" if quantity else None)
    return assemble(_features(columns, rows, notes), y, rows, kind, notes)


def _key(name: str) -> str:
    return plain(name).casefold()


def _read_columns(
    sheet: Sheet, options: DataOptions, notes: list[str]
) -> tuple[Column, Column | None, list[Column]]:
    """The target, the groups if any, and the inputs in the order of their names."""
    if sheet.header_row > 1:
        notes.append(f"The header is row {sheet.header_row}. The rows above it are skipped.")
    target = sheet.find(options.target or "")
    group = None if options.group is None else sheet.find(options.group)
    ignored, categorical, numeric = (
        {sheet.find(name) for name in names}
        for names in (options.ignore, options.categorical, options.numeric)
    )
    used = sorted(set(range(len(sheet.names))) - ignored - {target, group})
    found = None if target in categorical else survey_formatted(sheet, target, notes)
    drop_empty(sheet, target, found, notes)
    surveys = {
        index: survey_formatted(sheet, index, notes)
        for index in [target, *used]
        if index not in categorical
    }
    empty = {index for index in used if index in surveys and not surveys[index].filled}
    if named := [repr(sheet.names[index]) for index in sorted(empty) if sheet.names[index]]:
        notes.append(f"Left out as empty: {_listed(named)}.")
    marks = {found.marks[0] for found in surveys.values() if len(found.marks) == 1}

    def read(index: int) -> Column:
        if index in categorical:
            return read_categories(sheet, index)
        column = read_column(sheet, index, surveys[index], marks)
        if index in numeric and column.categories is not None:
            raise InputError(f"the column {column.name!r} is set as numeric, but holds text.")
        return column

    inputs = [read(index) for index in used if index not in empty]
    inputs.sort(key=lambda column: _key(column.name))
    return read(target), None if group is None else read_categories(sheet, group), inputs


def _take_split(columns: list[Column], declared: set[str], notes: list[str]) -> NDArray[Any] | None:
    """Remove and return the column that holds the user's own split, if there is one."""
    for index, column in enumerate(columns):
        names = column.categories
        if names is None or len(names) > 8 or _key(column.name) in declared:
            continue
        splits = {SPLIT_NAMES[name] for name in names if name in SPLIT_NAMES}
        if TRAIN not in splits:
            continue
        unknown = sorted(set(names) - SPLIT_NAMES.keys())
        if not unknown:
            notes.append(f"The column {columns.pop(index).name!r} gives the splits.")
            return np.array([SPLIT_NAMES[name] for name in names])[column.values]
        # Beside `bus` and `car`, a train is no split.
        if len(splits) > 1 or _key(column.name) == "split":
            raise InputError(
                f"in the column {column.name!r}, the split {unknown[0]!r} is none of train, val"
                f" and test. Fix it, or set categorical={column.name} or ignore={column.name}."
            )
    return None


def _without_identifiers(
    columns: list[Column], declared: set[str], notes: list[str]
) -> tuple[list[Column], list[Column]]:
    """The inputs, and the ids."""
    kept, identifiers = [], []
    for column in columns:
        if _key(column.name) in declared or not identifies(column, alone=len(columns) == 1):
            kept.append(column)
        elif is_category(column):
            kept.append(_as_categories(column))
        else:
            identifiers.append(column)
    if identifiers:
        notes.append(f"Left out as ids: {_names(identifiers)} (or set numeric or categorical).")
    return kept, identifiers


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
        (f"Categories (the {MOST_CATEGORIES} commonest at most)", texts),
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
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    return np.sort(commonest[counts[commonest] > 1])


def _names(columns: Sequence[Column]) -> str:
    return _listed([repr(column.name) for column in columns])


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")
