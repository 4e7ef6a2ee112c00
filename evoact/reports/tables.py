"""Tables as text: for the eye, for a spreadsheet and for LaTeX."""

import csv
import io
import math

from evoact.exporters.files import STAMP
from evoact.reports.document import Cell, Table

TABLES = (".csv", ".tex")
CODE_COLUMNS = ("formula", "message", "operator")

_TEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def shown(cell: Cell) -> str:
    if isinstance(cell, float):
        if not math.isfinite(cell):
            return ""
        return f"{cell:.0f}" if 1000 <= abs(cell) < 1e9 else f"{cell:#.4g}"
    return "" if cell is None else str(cell)


def numeric_columns(table: Table) -> list[bool]:
    return [
        not any(isinstance(cell, str) for cell in cells) for cells in zip(*table.rows, strict=True)
    ]


def to_csv(table: Table) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in (table.columns, *table.rows))
    return text.getvalue().encode(errors="replace")


def _inert(cell: Cell) -> Cell:
    """A spreadsheet computes text that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in (*"=+-@",) else cell


def to_tex(table: Table) -> bytes:
    """A `tabular` with booktabs' rules."""
    numeric = numeric_columns(table)

    def cell(value: Cell, column: str) -> str:
        text = " ".join(shown(value).split()).translate(_TEX)
        if isinstance(value, str):
            return rf"\texttt{{{text}}}" if column in CODE_COLUMNS else text
        return text.replace("-", "$-$")

    header = " & ".join(cell(column[:1].upper() + column[1:], "") for column in table.columns)
    lines = [
        f"% {STAMP}",
        rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
        r"\toprule",
        rf"{header} \\",
        r"\midrule",
        *(" & ".join(map(cell, row, table.columns)) + r" \\" for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([*lines, ""]).encode(errors="replace")
