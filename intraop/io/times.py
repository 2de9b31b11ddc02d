"""Times as people type them: `61`, `61,5`, `00:01:01`, `1 min 1 s` or a spreadsheet's time cell."""

import re
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from intraop.io.limits import MAX_HOURS
from intraop.io.tables import MISSING, Table, column_key

_UNITS_S = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "ss_msec"], 1.0),
    **dict.fromkeys(["ms", "msec", "milliseconds"], 1e-3),
    **dict.fromkeys(["min", "mins", "minutes"], 60.0),
}
_CLOCK_FORMS = ["hh_mm_ss_ms", "hh_mm_ss", "h_mm_ss", "hms", "mm_ss", "m_ss", "min_sec", "min_s"]
_NUMBER = r"\d{1,9}(?:[.,]\d+)?"
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]?\d(?:[.,]\d+)?)")
_SPELT = re.compile(
    rf"(?:({_NUMBER}) ?h ?)?(?:({_NUMBER}) ?m(?:in)? ?)?(?:({_NUMBER}) ?s(?:ec|econds?)?)?"
)


def time_headers(*stems: str) -> list[str]:
    """Aliases for a column of times: each stem, alone or with a unit that `seconds` reads."""
    units = [*_UNITS_S, *_CLOCK_FORMS]
    endings = ["", *(f"_{unit}" for unit in units), *(f"_in_{unit}" for unit in _UNITS_S)]
    return [stem + ending for stem in stems for ending in endings]


def seconds(
    table: Table, column: str, required: bool = False, *, about: pd.Series | None = None
) -> pd.Series:
    """A column of times in seconds, NaN where empty. A unit in the header is applied.

    `12:30` is refused unless the header says `mm:ss`. `about` says what each row is, for errors.
    """
    unit = _ending(table.headers.get(column, column), [*_CLOCK_FORMS, *_UNITS_S])
    if table.is_numeric(column) and unit not in _CLOCK_FORMS:
        return table.numbers(column, required=required) * _UNITS_S.get(unit, 1.0)
    typed = table.text(column, required=required)
    worded = pd.Series(False, typed.index)
    if re.search("[:a-df-zA-DF-Z]", "".join(typed.tolist())):
        worded = typed.str.contains("(?i)[:a-df-z]") & ~typed.str.lower().isin(MISSING)
    numeric = replace(table, cells=table.cells[~worded])
    values = numeric.numbers(column, required=required) * _UNITS_S.get(unit, 1.0)
    if unit in _CLOCK_FORMS and (bare := values[values.abs() > 0]).size:
        row = bare.index[0]
        raise table.error(row, f"'{column}' is '{typed[row]}'. Write it as 00:01:01.")
    values = values.reindex(typed.index)
    for row, cell in typed[worded].items():
        try:
            values[row] = _parse(cell.lower(), in_minutes=unit.startswith("m") and "_" in unit)
        except ValueError as error:
            subject = f"'{column}'" if about is None else f"'{column}' of {about[row]}"
            raise table.error(row, f"{subject} is '{cell}', {error}") from None
    return values


def boris_offset_s(table: Table) -> float:
    """What BORIS added to the times in its video. Its exports give it in a column or a title."""
    for cells in table.above:
        if len(cells) > 1 and column_key(cells[0]) == "time_offset_s":
            title = pd.DataFrame(
                {"time_offset_s": [cells[1].strip()]}, [table.above.index(cells) + 1]
            )
            table = replace(table, cells=title)
    return float(next(iter(table.numbers("time_offset_s").dropna()), 0))


def _ending(header: str, endings: Iterable[str]) -> str:
    return max((ending for ending in endings if header.endswith(f"_{ending}")), key=len, default="")


def _parse(cell: str, in_minutes: bool) -> float:
    sign = -1 if cell.startswith(("-", "−")) else 1
    cell = cell[1:] if sign < 0 else cell
    clock = _CLOCK.fullmatch(cell)
    match = clock or _SPELT.fullmatch(cell)
    if not match or (clock and clock[1] and int(clock[2]) > 59):
        raise ValueError("which is not a time since the start. Write seconds, or 00:01:01.")
    hours, minutes, rest = (float((part or "0").replace(",", ".")) for part in match.groups())
    two_whole_parts = clock and clock[1] is None and clock[3].isdigit()
    if two_whole_parts and not in_minutes and 0 < minutes + rest / 60 <= MAX_HOURS:
        raise ValueError(
            "which may be hours and minutes, or minutes and seconds. "
            f"Write 00:{minutes:02.0f}:{rest:02.0f} or {minutes:02.0f}:{rest:02.0f}:00, "
            "or add (mm:ss) to the header."
        )
    return sign * (3600 * hours + 60 * minutes + rest)
