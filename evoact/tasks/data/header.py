"""Where a CSV's table starts. The target's name shows both the header and the separator.

A sniffer that counts separators takes `1,5;2,5` for three cells, and a title for the header.
"""

import csv
import gzip
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from evoact.errors import InputError, suggest

MAX_COLUMNS = 5_000
HEADER_WITHIN = 30
_LONGEST_CELL = 2**21
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Header:
    """`line` is the number of the header's last line."""

    line: int
    separator: str
    names: list[str]


def plain(text: str) -> str:
    """A name or a category, without the differences that nobody means."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    text = text.removesuffix(".") or text
    return text.casefold() if len(text) > 1 else text


def names_target(cells: Iterable[str | None], target: str | None) -> bool:
    """Whether the row names the target and another column, as the header is the first to do."""
    names = [plain(cell).casefold() for cell in cells if cell and cell.strip()]
    return len(names) > 1 and plain(target or "").casefold() in names


def find_header(path: Path, target: str | None) -> Header:
    with _open(path) as file:
        top = [file.readline(_LONGEST_CELL) for _ in range(HEADER_WITHIN)]
    rows = []
    for separator in ",;\t|":
        reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
        cells = ([cell.strip() for cell in row] for row in reader)
        rows += [
            Header(reader.line_num, separator, row) for row in cells if sum(map(bool, row)) > 1
        ]
    if not rows:
        raise InputError("it has no header of names between commas, semicolons or tabs.")
    rows.sort(key=lambda row: (row.line, -len(row.names)))
    for row in rows:
        if names_target(row.names, target):
            if _NUMBER.fullmatch(target or "") and _is_data(row.names):
                raise InputError(f"{target} is a value, not a name. Add a row of column names.")
            if len(row.names) > MAX_COLUMNS:
                raise InputError(f"it has more than {MAX_COLUMNS:,} columns. Save it as .npz.")
            return row
    wordiest = max(rows, key=lambda row: sum(name[:1].isalpha() for name in row.names))
    names = [name for name in wordiest.names if name]
    if target is None:
        shown = ", ".join(names if len(names) <= 30 else [*names[:10], "...", *names[-10:]])
        raise InputError(f"name the column to predict with --target. Its columns: {shown}.")
    raise InputError(f"no column is named {target!r}.{suggest(target, names)}")


def _is_data(cells: list[str]) -> bool:
    """Numbers can be names too, as years or pandas' 0, 1, 2 are, but then they come in order."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if not all(map(str.isdecimal, numbers)):
        return True
    ordered = sorted(set(numbers), key=int)
    return numbers not in (ordered, ordered[::-1])


def check_quotes(path: Path, header: Header, rows: int) -> None:
    """A stray quote joins the rows after it into one cell, which a lenient reader accepts."""
    with _open(path) as file:
        if sum(line[0] not in "\r\n" for line in file) <= rows:
            return
        file.seek(0)
        reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
        closed = 0
        try:
            for _ in reader:
                closed = reader.line_num
        except csv.Error:
            raise InputError(
                f"a quote that opens in line {closed + 1} is not closed at the end of its cell."
                ' Inside a quoted cell, write a quote as "".'
            ) from None


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> IO[str]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    opener = gzip.open if is_gzip(path) else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")
