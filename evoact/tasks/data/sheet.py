"""A CSV file's cells as text, under its header."""

import csv
import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from numpy.typing import NDArray

from evoact.errors import InputError, suggest
from evoact.tasks.data.header import (
    HEADER_WITHIN,
    check_quotes,
    find_header,
    is_gzip,
    names_target,
    plain,
)
from evoact.tasks.data.memory import require_memory

_SPARE = 4
_TOTALS = ("total", "totals", "sum", "grand total", "subtotal", "average", "mean")
# An empty cell is then '', and only a cell that the row lacks is NULL.
_DIALECT = """auto_detect = false, header = false, quote = '"', escape = '"', comment = '',
    nullstr = chr(1), null_padding = true, strict_mode = false, parallel = false,
    hive_partitioning = false"""


class Sheet:
    """The table `cells` has the columns `c0`, `c1`, ..., and `n`, the number of the row."""

    def __init__(self, database: duckdb.DuckDBPyConnection, path: Path, target: str | None) -> None:
        self._database = database
        header = find_header(path, target)
        self.names = header.names
        self.columns = [f"c{index}" for index in range(len(self.names))]
        # Spare columns show up the rows that are too long.
        columns = {f"c{index}": "VARCHAR" for index in range(len(self.names) + _SPARE)}
        database.execute(
            "CREATE TABLE raw AS SELECT row_number() OVER () AS n, *"
            f" FROM read_csv(?, delim = ?, columns = ?, compression = ?, {_DIALECT})",
            [
                glob.escape(str(path)),
                header.separator,
                columns,
                "gzip" if is_gzip(path) else "none",
            ],
        )
        check_quotes(path, header, self.rows("SELECT count(*) FROM raw")[0][0])
        top = self.rows(f"SELECT * FROM raw ORDER BY n LIMIT {HEADER_WITHIN}")
        self.header_row = next((n for n, *cells in top if names_target(cells, target)), 0)
        if not self.header_row:
            raise InputError("its header is quoted in an unusual way. Remove the quotes.")
        self._keep_data_rows()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._database.execute(query).fetchall()

    def array(self, expression: str) -> NDArray[Any]:
        """The expression's value in each row. It must not be NULL."""
        return self._database.execute(f"SELECT {expression} AS v FROM cells").fetchnumpy()["v"]

    def find(self, name: str) -> int:
        """The column of that name: spelled exactly so, or else but for case and spaces."""
        for same in (str.strip, lambda text: plain(text).casefold()):
            found = [index for index, other in enumerate(self.names) if same(other) == same(name)]
            if len(found) > 1:
                raise InputError(f"two columns are named {name!r}. Rename one.")
            if found:
                return found[0]
        raise InputError(f"no column is named {name!r}.{suggest(name, filter(None, self.names))}")

    def complain(self, index: int, condition: str, problem: str) -> None:
        """Raise `InputError` about the column's first cell that meets the condition, if any."""
        query = f"SELECT n, c{index} FROM cells WHERE {condition} ORDER BY n LIMIT 1"
        for row, value in self.rows(query):
            raise InputError(f"row {row}, column {self.names[index]!r}: {value[:40]!r} {problem}")

    def _keep_data_rows(self) -> None:
        named = max(index for index, name in enumerate(self.names) if name) + 1

        def filled(start: int) -> str:
            cells = ", ".join(f"c{index}" for index in range(start, len(self.names) + _SPARE))
            return f"regexp_matches(concat({cells}), '[^\\s\\pZ]')"

        below = f"FROM raw WHERE n > {self.header_row} AND {filled(0)}"
        ragged = f"SELECT n {below} AND (c{named - 1} IS NULL OR {filled(len(self.columns))})"
        for (row,) in self.rows(f"{ragged} ORDER BY n LIMIT 1"):
            raise InputError(
                f"row {row} does not have the header's {named} cells. Remove it if it is a note,"
                " and put quotes around any cell that holds the separator."
            )
        trimmed = ", ".join(f"trim(coalesce({c}, '')) AS {c}" for c in self.columns)
        self._database.execute(f"CREATE TABLE cells AS SELECT n, {trimmed} {below}; DROP TABLE raw")
        last = self.rows("SELECT * FROM cells ORDER BY n DESC LIMIT 1")
        if not last:
            raise InputError("it has no rows under its header.")
        for index, value in enumerate(last[0][1:]):
            if (word := plain(value).rstrip(":")) in _TOTALS:
                like = f"FROM cells WHERE rtrim(lower(c{index}), ':') = '{word}'"
                self.complain(
                    index,
                    f"n = {last[0][0]} AND (SELECT count(*) {like}) = 1",
                    "looks like a row of totals, which is no example. Remove it.",
                )


@contextmanager
def open_sheet(path: Path, target: str | None) -> Iterator[Sheet]:
    """The header is the first row that names `target`. Errors leave the path to the caller."""
    require_memory(path.stat().st_size)
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false")
            yield Sheet(database, path.absolute(), target)
    except (duckdb.Error, csv.Error, UnicodeError) as error:
        if "utf-8" in str(error).lower():
            raise InputError("it is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
        raise InputError(f"cannot read it as CSV: {str(error).splitlines()[0]}") from None
