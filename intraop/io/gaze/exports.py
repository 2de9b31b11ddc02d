"""Large tables that trackers' software exports: the wanted columns, a block of rows at a time."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.io.gaze.samples import check_count
from intraop.io.limits import MAX_LINE_BYTES, MAX_UNPACKED_BYTES, check_size
from intraop.io.tables import HEADER_SEARCH_ROWS, MISSING, encoding_of, sheet_rows

QUICK_BYTES = 3_000_000
_BLOCK_ROWS = 50_000
_GLANCE_ROWS = 500
_UNIT = re.compile(r"(.*?) ?[\[(]([^\[(]*)[\])]")


@dataclass(frozen=True)
class Export:
    path: Path
    header: list[tuple[str, str]]
    """Each column's name and unit: `Gaze point X [DACS px]` is `("gaze point x", "dacspx")`."""
    header_row: int
    separator: str = ""
    encoding: str = ""
    decimal: str = "."

    def find(self, name: str, *units: str) -> int | None:
        """The first column of this name in the first of these units that is there; or in any."""
        places = [place for place, (other, _) in enumerate(self.header) if other == name]
        in_units = (place for unit in units for place in places if self.header[place][1] == unit)
        return next(in_units if units else iter(places), None)

    def blocks(
        self,
        numbers: Mapping[str, int | None],
        texts: Mapping[str, int | None] | None = None,
        *,
        glance: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """The columns at these places, empty where None. A `glance` is the first and last rows."""
        texts = texts or {}
        places = sorted({p for p in (*numbers.values(), *texts.values()) if p is not None})
        text_places = [place for place in texts.values() if place is not None]
        count = 0
        read = self._text_blocks if self.separator else self._sheet_blocks
        for cells in read(places, text_places, glance):
            cells.columns = places
            block = pd.DataFrame(index=cells.index)
            for name, place in numbers.items():
                block[name] = np.nan if place is None else self._numbers(cells[place], place)
            for name, place in texts.items():
                block[name] = "" if place is None else cells[place].fillna("").astype(str)
            count += len(block)
            check_count(count // 4)
            yield block

    def _numbers(self, cells: pd.Series, place: int) -> pd.Series:
        if pd.api.types.is_numeric_dtype(cells):
            return cells.astype(float)
        typed = cells.dropna().astype(str).str.strip()
        values = pd.to_numeric(typed.str.replace(",", "."), errors="coerce").astype(float)
        # Files that were joined repeat their header.
        unread = typed[values.isna() & ~typed.str.lower().isin(MISSING)]
        unread = unread[
            unread.map(lambda cell: _header([cell]) != [self.header[place]]).astype(bool)
        ]
        if len(unread):
            raise InputError(
                f"row {unread.index[0] + self.header_row + 2}: '{self.header[place][0]}' is "
                f"'{unread.iloc[0][:12]}', which is no plain number. Export the file again, and "
                "do not save it from a spreadsheet.",
                self.path,
            )
        return values.reindex(cells.index)

    def _text_blocks(
        self, places: list[int], text_places: list[int], glance: bool
    ) -> Iterator[pd.DataFrame]:
        tail = _tail(self.path, self.encoding)
        cut_off = is_half_line(tail, self.separator, len(self.header))
        options = {
            "sep": self.separator,
            "decimal": self.decimal,
            "header": None,
            "names": list(map(str, range(len(self.header)))),
            "usecols": list(map(str, places)),
            "index_col": False,
            "dtype": dict.fromkeys(map(str, text_places), str),
            "keep_default_na": False,
            "na_values": ["", "nan", "NaN"],
            "low_memory": False,
        }
        with self.path.open(encoding=self.encoding, errors="replace") as file:
            list(islice(file, self.header_row + 1))
            if glance:
                lines = [*islice(file, _GLANCE_ROWS), *tail.splitlines(keepends=True)[1:-1]]
                yield pd.read_csv(io.StringIO("".join(lines)), **options)
                return
            blocks = iter(pd.read_csv(file, chunksize=_BLOCK_ROWS, **options))
            held = next(blocks, None)
            for block in blocks:
                yield held
                held = block
            if held is not None:
                yield held[:-1] if cut_off else held

    def _sheet_blocks(
        self, places: list[int], text_places: list[int], glance: bool
    ) -> Iterator[pd.DataFrame]:
        """An export too long for one sheet goes on in the next, under the same header."""
        with sheet_rows(self.path, MAX_UNPACKED_BYTES) as sheets:
            for sheet in sheets:
                opening = list(islice(sheet, self.header_row + 1))
                if not opening or _header(opening[-1]) != self.header:
                    continue
                size, first = _GLANCE_ROWS if glance else _BLOCK_ROWS, 0
                while rows := [
                    [row[p] if p < len(row) and row[p] != "" else None for p in places]
                    for row in islice(sheet, size)
                ]:
                    index = pd.RangeIndex(first, first + len(rows))
                    yield pd.DataFrame(rows, index, dtype=object).infer_objects()
                    first += len(rows)
                    if glance:
                        return


def open_export(path: Path, *marks: str) -> Export | None:
    """The table whose header has a column named as one of `marks`, if there is one."""
    check_size(path, MAX_UNPACKED_BYTES)
    if path.suffix.lower() == ".xlsx":
        with sheet_rows(path, MAX_UNPACKED_BYTES) as sheets:
            for number, row in chain.from_iterable(
                enumerate(islice(sheet, HEADER_SEARCH_ROWS)) for sheet in sheets
            ):
                if any(name in marks for name, _ in _header(row)):
                    return Export(path, _header(row), number)
        return None
    encoding = encoding_of(path)
    with path.open(encoding=encoding, errors="replace") as file:
        lines = file.read(MAX_LINE_BYTES // 10).split("\n")
    for number, line in enumerate(lines[:HEADER_SEARCH_ROWS]):
        separator = max("\t;,|", key=line.count)
        header = _header(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        if any(name in marks for name, _ in header):
            commas = separator != "," and re.search(r"\d,\d", "".join(lines[number + 1 :]))
            return Export(path, header, number, separator, encoding, "," if commas else ".")
    return None


def joined(blocks: Iterator[pd.DataFrame]) -> pd.DataFrame:
    parts = list(blocks)
    if not parts:
        raise InputError("the table has a header and no rows. Export it again.")
    return pd.concat(parts, ignore_index=True)


def ends_in_half_line(path: Path, separator: str, n_columns: int) -> bool:
    return bool(separator) and is_half_line(_tail(path, encoding_of(path)), separator, n_columns)


def is_half_line(tail: str, separator: str, n_columns: int) -> bool:
    """Whether text ends, with no line break, before its last cell or at a number's opening."""
    last = tail.rsplit("\n", 1)[-1].rstrip("\r")
    short = last.count(separator) < n_columns - 1 or re.search(r"(\d[.eE]|-)$", last)
    return bool(last.strip() and short)


def _tail(path: Path, encoding: str) -> str:
    with path.open("rb") as file:
        mark = file.read(2) if encoding == "utf_16" else b""
        file.seek(max(path.stat().st_size - 50_000, len(mark)) // 2 * 2)
        return (mark + file.read()).decode(encoding, errors="replace")


def _header(cells: tuple | list) -> list[tuple[str, str]]:
    names = [name_key("" if cell is None else cell).lstrip("\ufeff# ") for cell in cells]
    matches = ((name, _UNIT.fullmatch(name)) for name in names)
    return [(m[1], m[2].replace(" ", "")) if m else (name, "") for name, m in matches]
