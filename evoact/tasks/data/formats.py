"""Amounts and dates as spreadsheets show them, where the whole column reads in one way only."""

from evoact.tasks.data.sheet import Sheet

FEW = 12
_DIGITS = r"[-+\x{2212}\d.,\pZ]"
_AMOUNT = r"[-+\x{2212}]?\p{Sc}?\pZ*[-+\x{2212}]?\d[\d.,\pZ]*(%|\p{Sc}|[°\pL][\pL/²³]*)?"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# What each reading is called, how its cells start, and its formats once `.` and `-` are `/`.
_MOMENTS = (
    ("dates, day first", r"\d\d?/\d\d?/\d{4}", [f"%d/%m/%Y{clock}" for clock in _CLOCKS]),
    ("dates, month first", r"\d\d?/\d\d?/\d{4}", [f"%m/%d/%Y{clock}" for clock in _CLOCKS]),
    ("months", r"(19|20)\d\d/\d\d$", ["%Y/%m"]),
    ("times", r"\d\d?:\d\d", [clock.strip() for clock in _CLOCKS[1:]]),
)


def rewrite_plainly(sheet: Sheet, index: int, filled: str) -> str | None:
    """Turn the `filled` cells into plain numbers or dates, if they allow it, and say from what."""
    cell, rows = f"c{index}", f"FROM cells WHERE {filled}"

    def always(condition: str) -> bool:
        return not sheet.rows(f"SELECT 1 {rows} AND NOT ({condition}) LIMIT 1")

    if always(f"regexp_full_match({cell}, '{_AMOUNT}')"):
        [(units, distinct)] = sheet.rows(
            f"SELECT list(DISTINCT regexp_replace({cell}, '{_DIGITS}', '', 'g')),"
            f" count(DISTINCT {cell}) {rows}"
        )
        # A few values such as `2D` and `3D` are names.
        if len(units) == 1 and units[0] and (distinct > FEW or not units[0].isalpha()):
            bare = rf"regexp_replace({cell}, '\pZ*[%\p{{Sc}}°\pL/²³]+\pZ*', '', 'g')"
            sheet.rows(f"UPDATE cells SET {cell} = {bare} WHERE {filled}")
            return f"amounts in {units[0]}"
    slashed = f"translate({cell}, '.-', '//')"
    readings = [
        (name, moment)
        for name, start, formats in _MOMENTS
        for moment in [f"try_strptime({slashed}, {formats})"]
        if always(f"regexp_matches({slashed}, '^{start}') AND {moment} IS NOT NULL")
    ]
    if len(readings) != 1:
        return None
    [(name, moment)] = readings
    sheet.rows(f"UPDATE cells SET {cell} = {moment}::VARCHAR WHERE {filled}")
    return name
