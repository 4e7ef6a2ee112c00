"""A table's CSV file: a row for each training, with the columns formula, seed and score.

A score of `nan`, or none, means diverged. If lower is better, a fourth column says so.
"""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path

from evoact.errors import InputError
from evoact.formula import Formula, FormulaError, parse
from evoact.tasks.data.columns import read_column, survey
from evoact.tasks.data.sheet import Sheet, open_sheet
from evoact.tasks.trial import Direction


def table_text(rows: Iterable[tuple[str, int, float | None]], direction: Direction) -> str:
    heading, mark = (["direction"], [direction]) if direction == "minimize" else ([], [])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["formula", "seed", "score", *heading])
    for formula, seed, score in rows:
        # Twelve digits survive a spreadsheet, and drop the noise of a mean's last bits.
        number = "nan" if score is None else f"{score:.12g}"
        writer.writerow([_inert(formula), seed, number, *mark])
    return text.getvalue()


def _inert(formula: str) -> str:
    """A spreadsheet would compute a cell that starts with a minus sign. Brackets keep it text."""
    body, semicolon, starts = formula.partition(";")
    return f"({body}){semicolon}{starts}" if body.startswith("-") else formula


def read_table(path: Path) -> tuple[dict[Formula, dict[float, float]], Direction | None]:
    """Each formula's score by seed, and the direction if the file gives one."""
    with open_sheet(path, "formula") as sheet:
        formulas, seeds, scores = map(sheet.find, ("formula", "seed", "score"))
        sheet.complain(seeds, f"regexp_matches(c{seeds}, '^[^0-9]*$|[^-0-9.,]')", "is not a seed.")
        cells = sheet.rows(f"SELECT n, c{formulas} FROM cells")
        numbers = (_numbers(sheet, column) for column in (seeds, scores))
        rows = list(zip(cells, *numbers, strict=True))
        direction = _direction(sheet)
    table: dict[Formula, dict[float, float]] = {}
    for (row, text), seed, score in rows:
        try:
            by_seed = table.setdefault(parse(text.lstrip("'=")), {})
        except FormulaError as error:
            spoiled = f"a spreadsheet turned the formula into {text[:20]}."
            raise InputError(f"row {row}: {spoiled if text.startswith('#') else error}") from None
        earlier = by_seed.setdefault(seed, score)
        if earlier != score and not (math.isnan(earlier) and math.isnan(score)):
            raise InputError(f"row {row}: a second score for {text} with seed {seed:g}. Keep one.")
    return table, direction


def _numbers(sheet: Sheet, column: int) -> list[float]:
    found = survey(sheet, column)
    if not found.marks:
        number = f"try_cast(replace(c{column}, ',', '.') AS DOUBLE)"
        wrong = f"lower(c{column}) NOT IN ('', 'nan') AND NOT coalesce(isfinite({number}), false)"
        sheet.complain(column, wrong, "is not a number. A diverged training's score is nan.")
        sheet.complain(column, f"contains(c{column}, ',')", "has a comma, and others have a point.")
        raise InputError(f"the column {sheet.names[column]!r} should hold plain numbers.")
    return list(read_column(sheet, column, found, set()).values.tolist())


def _direction(sheet: Sheet) -> Direction | None:
    if "direction" not in map(str.lower, sheet.names):
        return None
    column = sheet.find("direction")
    word = f"lower(c{column}[:3])"
    [(first,)] = sheet.rows(f"SELECT {word} FROM cells ORDER BY n LIMIT 1")
    sheet.complain(column, f"{word} NOT IN ('min', 'max')", "should be minimize or maximize.")
    sheet.complain(column, f"{word} <> '{first}'", "differs from the rows above it.")
    return "minimize" if first == "min" else "maximize"
