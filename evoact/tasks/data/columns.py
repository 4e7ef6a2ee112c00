"""Read a CSV column as numbers, dates or categories. What is ambiguous is refused."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoact.errors import InputError
from evoact.tasks.data.formats import FEW, rewrite_plainly
from evoact.tasks.data.header import plain
from evoact.tasks.data.sheet import Sheet

_MISSING = "('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '?', '-')"
# Among words, "none" and "-" may be classes.
_NO_WORD = "('', 'na', 'n/a', '#n/a', 'nan', 'null', '?')"
_SPACE = r"\pZ'"


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACE}']\d{{3}})+)"
    return rf"[-+\x{{2212}}]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
# Amounts with units or brackets, other date formats and infinities. As categories they are useless.
_ALMOST = (
    r"(?i)[-+(\pS\pZ]*\pN[-\pN.,/:\pZ]*[)%\pS]*|[-+]?inf(inity)?|[-+]?\d[\d.,]*\pZ+\pL[\pL/]*"
    r"|\d+[- ](jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*[- ]\d+"
)
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([T ].*)?"


@dataclass(frozen=True)
class Column:
    """`values` are numbers with NaN for none, or else places in `categories`."""

    name: str
    values: NDArray[Any]
    categories: NDArray[np.object_] | None = None


@dataclass(frozen=True)
class Survey:
    """How many of a column's cells are filled, and how many of those can be read in each way.

    `numbers` is by decimal mark. `marked` cells have a comma, and `almost` ones look like numbers.
    """

    filled: int
    numbers: dict[str, int]
    marked: int
    dates: int
    almost: int

    @property
    def marks(self) -> list[str]:
        """The decimal marks with which every cell is a number."""
        return [mark for mark, count in self.numbers.items() if count == self.filled]


def survey(sheet: Sheet, index: int) -> Survey:
    cell = f"c{index}"
    [(filled, simple, pointed, settled)] = sheet.rows(f"""
        SELECT count(*), bool_and(coalesce(isfinite(try_cast({cell} AS DOUBLE)), false)),
            bool_or(contains({cell}, '.')), bool_or({cell} LIKE '%.%' AND {cell} NOT LIKE '%.___')
        FROM cells WHERE {cell} != ''""")
    # Most columns are plainly numbers, which is much quicker to see than all the rest.
    if simple and (settled or not pointed):
        return Survey(filled, {".": filled, ",": 0 if pointed else filled}, 0, 0, filled)
    point, comma = (_matches("v", pattern) for pattern in _NUMBER.values())
    [(filled, points, commas, marked, dates, almost)] = sheet.rows(f"""
        SELECT count(*), count() FILTER (point), count() FILTER (comma),
            count() FILTER (contains(v, ',')),
            count() FILTER (CASE WHEN point THEN false ELSE {_is_date("v")} END),
            count() FILTER (CASE WHEN point OR comma THEN true ELSE {_matches("v", _ALMOST)} END)
        FROM (SELECT v, {point} AS point, {comma} AS comma
              FROM (SELECT {cell} AS v FROM cells WHERE {_filled(index)}))""")
    return Survey(filled, {".": points, ",": commas}, marked, dates, almost)


def survey_formatted(sheet: Sheet, index: int, notes: list[str]) -> Survey:
    """The survey, after amounts such as `$5` and dates such as `31/01/2024` are made plain."""
    found = survey(sheet, index)
    if found.marks or found.dates == found.filled:
        return found
    if (reading := rewrite_plainly(sheet, index, _filled(index))) is None:
        return found
    notes.append(f"The column {sheet.names[index]!r} is read as {reading}.")
    return survey(sheet, index)


def read_column(sheet: Sheet, index: int, found: Survey, file_marks: set[str]) -> Column:
    """`file_marks` are the decimal marks that the file's other columns show beyond doubt."""
    cell, name, filled = f"c{index}", sheet.names[index], _filled(index)
    choice = f"or set categorical={name} or ignore={name}."
    if found.marks:
        return Column(name, _numbers(sheet, index, _mark(sheet, index, found, file_marks)))
    if found.dates == found.filled:
        days = f"epoch(try_cast({cell} AS TIMESTAMP)) / 86400"
        return Column(name, sheet.array(f"coalesce({days}, 'nan'::DOUBLE)"))
    if 2 * found.dates > found.filled:
        sheet.complain(index, f"{filled} AND NOT {_is_date(cell)}", f"is no date. Fix it, {choice}")
    if _meant_as_numbers(sheet, index, found):
        best = _NUMBER[max(found.numbers, key=found.numbers.__getitem__)]
        sheet.complain(
            index,
            f"{filled} AND NOT {_matches(cell, best)}",
            f"is neither a plain number like -1234.5 nor a date like 2024-01-31. Fix it, {choice}",
        )
    return read_categories(sheet, index)


def drop_empty(sheet: Sheet, index: int, found: Survey | None, notes: list[str]) -> None:
    """Delete the rows that have no value in the column. Without a survey, `NA` is a value."""
    name = sheet.names[index]
    missing = "('')" if found is None else _MISSING if found.marks else _NO_WORD
    where = f"FROM cells WHERE lower(c{index}) IN {missing}"
    words = [repr(word) for (word,) in sheet.rows(f"SELECT DISTINCT c{index} {where}") if word]
    [(count,)] = sheet.rows(f"DELETE {where}")
    if not sheet.rows("SELECT 1 FROM cells LIMIT 1"):
        raise InputError(f"the column {name!r} is empty.")
    if count:
        notes.append(f"Rows that have no {name!r} are left out: {count:,}.")
    if words:
        notes.append(f"If {min(words)} is a class, set categorical={name}.")


def read_categories(sheet: Sheet, index: int) -> Column:
    sheet.rows(f"CREATE OR REPLACE TYPE spelling AS ENUM (SELECT DISTINCT c{index} FROM cells)")
    [(spellings,)] = sheet.rows("SELECT enum_range(NULL::spelling)")
    names = [plain(text) for text in spellings]
    categories, places = np.unique(np.array(names, object), return_inverse=True)
    codes = sheet.array(f"enum_code(c{index}::spelling)")
    return Column(sheet.names[index], places[codes], categories)


def _meant_as_numbers(sheet: Sheet, index: int, found: Survey) -> bool:
    """Whether a column that is not all numbers would be wasted as categories."""
    mostly = 2 * found.almost > found.filled
    if not mostly and found.almost <= FEW:
        return False
    numeric = _matches("v", "|".join([*_NUMBER.values(), _ALMOST]))
    [(numbers, words, rarest)] = sheet.rows(f"""
        SELECT count() FILTER (number), count() FILTER (NOT number), min(uses)
        FROM (SELECT {numeric} AS number, uses FROM (
            SELECT c{index} AS v, count(*) AS uses FROM cells WHERE {_filled(index)} GROUP BY v))
        """)
    if words > max(FEW, numbers / 10):
        return False  # Codes such as tickets, of which only some have letters.
    if numbers + words <= FEW and not found.marked:
        # Bands such as `18-25`, or else `0`, `1`, `2` and `3+`, where a rare one is a slip.
        bands = not any(found.numbers.values()) and 4 * (numbers + words) <= found.filled
        return mostly and not bands and rarest < 3
    return mostly or numbers > FEW


def _mark(sheet: Sheet, index: int, found: Survey, file_marks: set[str]) -> str:
    if len(found.marks) == 1:
        return found.marks[0]
    if len(file_marks) == 1 and (found.marked or file_marks == {"."}):
        return next(iter(file_marks))
    # What is left reads both ways: 1,234 where nothing settles it, or 1.234 beside 0,5.
    if found.marked or "," in file_marks:
        sheet.complain(
            index,
            f"regexp_matches(c{index}, '[.,]')",
            "may have a decimal mark or a thousands separator. Write numbers like 1234.5.",
        )
    return "."


def _numbers(sheet: Sheet, index: int, mark: str) -> NDArray[np.float64]:
    cell = f"c{index}"
    bare = f"regexp_replace({cell}, '[{',' if mark == '.' else '.'}{_SPACE}']', '', 'g')"
    number = f"try_cast(translate({bare}, '{mark}' || chr(8722), '.-') AS DOUBLE)"
    if mark == ".":
        number = f"coalesce(try_cast({cell} AS DOUBLE), {number})"
    values = sheet.array(f"coalesce({number}, 'nan'::DOUBLE)")
    if (np.abs(values) > 1e100).any():
        raise InputError(f"the column {sheet.names[index]!r} has numbers beyond 1e100.")
    return values


def _filled(index: int) -> str:
    return f"lower(c{index}) NOT IN {_MISSING}"


def _matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, '{pattern}')"


def _is_date(cell: str) -> str:
    return f"({_matches(cell, _DATE)} AND try_cast({cell} AS TIMESTAMP) IS NOT NULL)"
