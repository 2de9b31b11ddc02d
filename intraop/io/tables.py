"""Tables as people type and save them: CSV with any separator, TSV or xlsx."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.io.atomic import replacing
from intraop.io.limits import damaged, unpacked_limit

MAX_TABLE_BYTES = 1_000_000_000
HEADER_SEARCH_ROWS = 50
_BLOCK_ROWS = 500
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOTALS = {"total", "totals", "sum", "grand_total"}
MISSING = ["", "na", "n/a", "nan", "null", "none", "-", "–", "—", "#n/a", "."]
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA_START = r"[=+\-@\t\r]"
_UNSEEN = r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\u200b\ufeff]"

Aliases = Mapping[str, Sequence[str]]


class MissingColumnsError(InputError):
    """No row of the file is a header with the columns asked for."""


def column_key(header: object) -> str:
    """`Start (s)`, `start s` and `START_S` are all `start_s`."""
    return re.sub(r"[\W_]+", "_", name_key(header)).strip("_")


@dataclass(frozen=True)
class Table:
    """Cells as trimmed text, indexed by their row number in the file.

    From `read_long_table`, a column of plain numbers may be held as floats.
    """

    cells: pd.DataFrame
    path: Path
    separator: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    """For each column, the `column_key` of its header as it was typed."""
    above: Sequence[list[str]] = ()
    """The rows above the header."""
    order: Sequence[str] = ()
    """The columns as the file has them, with "" for one that has no header."""

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def is_numeric(self, column: str) -> bool:
        return column in self and self.cells[column].dtype == float

    def error(self, row: int, reason: str) -> InputError:
        return InputError(f"row {row}: {reason}", self.path)

    def text(self, column: str, *, required: bool = False) -> pd.Series:
        """A column, all empty if the file lacks it."""
        cells = self.cells[column] if column in self else pd.Series("", self.cells.index)
        if self.is_numeric(column):
            cells = cells.astype(str).fillna("")
        if required and (cells == "").any():
            raise self.error((cells == "").idxmax(), f"'{column}' is empty. Fill it in.")
        return cells

    def labels(self, column: str, *, required: bool = False) -> pd.Series:
        """Text in which `Control` and `control` have both become the first spelling met."""
        cells = self.text(column, required=required)
        first: dict[str, str] = {}
        return cells.map({cell: first.setdefault(name_key(cell), cell) for cell in cells.unique()})

    def numbers(self, column: str, *, required: bool = False) -> pd.Series:
        """Floats, with a decimal point or comma. Empty cells, `NA` and the like are NaN."""
        if self.is_numeric(column) and not (required and self.cells[column].hasnans):
            return self.cells[column]
        typed = self.text(column, required=required)
        if (quick := plain_numbers(typed)) is not None:
            return quick
        plain = typed.str.replace("−", "-")
        if plain.str.contains("[, \u00a0\u202f'’]").any():
            plain = self._without_grouping(column, plain)
        values = pd.to_numeric(plain, errors="coerce").astype(float)
        unread = typed[~np.isfinite(values)]
        if not required:
            unread = unread[~unread.str.lower().isin(MISSING)]
        if len(unread):
            raise self.error(
                unread.index[0], f"'{column}' is '{unread.iloc[0]}'. Give a plain number."
            )
        # astype rounds correctly, where to_numeric can be off in the last digit.
        return plain.where(values.notna(), "nan").astype(float)

    def _without_grouping(self, column: str, typed: pd.Series) -> pd.Series:
        typed = typed.str.replace(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}(?!\d))", "", regex=True)
        with_comma = typed[typed.str.contains(",")]
        if with_comma.empty:
            return typed
        by_commas = with_comma.str.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
        if not by_commas.all():
            by_points = typed.str.fullmatch(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
            if by_points[with_comma.index].any():
                return typed.mask(by_points, typed.str.replace(".", "")).str.replace(",", ".")
            doubtful = typed[by_points]
        elif typed.str.contains(r"\.|,.*,").any():
            return typed.str.replace(",", "")
        else:
            doubtful = with_comma[:0] if self.separator == ";" else with_comma
        if len(doubtful):
            raise self.error(
                doubtful.index[0],
                f"'{column}' is '{doubtful.iloc[0]}', which may hold decimals or thousands. "
                "Write numbers with a decimal point and no thousands separator.",
            )
        return typed.str.replace(",", ".")


def plain_numbers(typed: pd.Series) -> pd.Series | None:
    """The quick way, for a column as programs write it. None if a cell is written otherwise."""
    cells = typed.tolist()
    if re.fullmatch(r"[0-9.eE+-]*", "".join(cells)):
        with suppress(ValueError):
            values = np.array([cell or "nan" for cell in cells], dtype=float)
            if not np.isinf(values).any():
                return pd.Series(values, typed.index, name=typed.name)
    return None


def read_text(path: Path | str) -> str:
    """A text file in any of the encodings that editors and spreadsheets save."""
    path = Path(path)
    _check_file(path)
    return str(_decoded(path.read_bytes(), path)).removeprefix("\ufeff")


def unfenced(text: str) -> str:
    """Without the code fence that comes along when text is copied from Markdown."""
    return re.sub(r"(?m)^```\w*(?=\s*$)", "", text) if "```" in text else text


def encoding_of(path: Path) -> str:
    """The encoding of a text file that is too large to read whole, from its opening."""
    with path.open("rb") as file:
        opening = file.read(100_000)
    if len(opening) == 100_000:  # cut at a line's end, never inside a character
        opening = opening[: opening.rfind(b"\n") // 2 * 2]
    return _decoded(opening, path).encoding


def _decoded(content: bytes, path: Path) -> charset_normalizer.CharsetMatch:
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=100, enable_fallback=False
    )
    if not readings:
        raise InputError("this is not a text file. Save it as UTF-8 text.", path)
    # Its own favourite can be cp1252 for sound UTF-8 that has one odd symbol.
    return min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))


def read_table(
    path: Path | str,
    required: Sequence[str],
    aliases: Aliases | None = None,
    *,
    max_rows: int | None = None,
) -> Table:
    """Read the table whose header holds the `required` columns, wherever in the file it starts.

    Headers are matched through `column_key` and renamed through `aliases` (name: other names).
    """
    path = Path(path)
    names = {
        column_key(other): name for name, others in (aliases or {}).items() for other in others
    }
    nearest: list[str] = []
    best = (-1, 0)
    for separator, rows in _readings(path, max_rows):
        rows = iter(rows)
        above: list[list[str]] = []
        for number, row in zip(range(1, HEADER_SEARCH_ROWS + 1), rows, strict=False):
            keys = [column_key(cell) for cell in row]
            header = [key if names.get(key, key) in keys else names[key] for key in keys]
            if set(required) <= set(header):
                table = _table(path, separator, header, islice(rows, max_rows), number + 1)
                headers = dict(zip(header, keys, strict=True))
                return replace(table, headers=headers, above=above, order=header)
            above.append(row)
            score = (len(set(required) & set(header)), sum(map(bool, header)))
            if score > best:
                best, nearest = score, header
    missing = ", ".join(f"'{name}'" for name in required if name not in nearest)
    raise MissingColumnsError(
        f"no column {missing} was found. The table needs a header row with: {', '.join(required)}.",
        path,
    )


def write_csv(table: pd.DataFrame, path: Path | str) -> None:
    """Write atomically and unrounded, with text that a spreadsheet will not run as a formula."""
    with replacing(path) as partial:
        without_formulas(table).to_csv(partial, index=False, lineterminator="\n")


def without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    guarded = table.copy()
    for column in guarded.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = guarded[column].astype(object).map(_guarded)
    return guarded


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA_START, cell) else cell


def _check_file(path: Path) -> None:
    if not path.is_file():
        found = "this is a folder, not a file" if path.is_dir() else "there is no such file"
        raise InputError(f"{found}. Check the path.", path)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError("the file is over the limit of 1 GB for a table. Split it.", path)


def _readings(path: Path, max_rows: int | None) -> Iterable[tuple[str, Iterable[list[str]]]]:
    """Each way to read the file as rows: its sheets, or its text under each separator."""
    _check_file(path)
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        yield from (("", rows) for rows in _sheets(path))
        return
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise InputError("this kind of spreadsheet is not read. Save it as .xlsx or .csv.", path)
    if max_rows is None:
        text = read_text(path)
    else:
        with path.open(encoding=encoding_of(path), errors="replace", newline="") as file:
            text = "".join(islice(file, HEADER_SEARCH_ROWS + max_rows)).removeprefix("\ufeff")
    text = unfenced(text)
    opening = re.sub(r'"[^"]*"', "", text[:20_000]).splitlines()[:HEADER_SEARCH_ROWS]
    # Commas come last in a tie, since they may be decimal marks.
    for separator in sorted("\t;|,", key=lambda mark: -sum(mark in line for line in opening)):
        yield separator, _csv_rows(path, text, separator)


def _csv_rows(path: Path, text: str, separator: str) -> Iterable[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error as error:
        reason = f"row {reader.line_num} cannot be read ({error}). Look for an unclosed quote."
        raise InputError(reason, path) from error


def _sheets(path: Path) -> list[list[list[str]]]:
    with sheet_rows(path, MAX_TABLE_BYTES, values_only=False) as sheets:
        return [[[_shown(cell) for cell in row] for row in sheet] for sheet in sheets]


@contextmanager
def sheet_rows(
    path: Path, limit_bytes: int, values_only: bool = True
) -> Iterator[list[Iterator[tuple]]]:
    """The rows of each sheet of an xlsx file, read as they are asked for."""
    import openpyxl

    with damaged(path, "xlsx file"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        unpacked_bytes = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        if unpacked_bytes > unpacked_limit(path.stat().st_size, limit_bytes):
            raise InputError(
                f"the file unpacks to {unpacked_bytes // 10**6} MB, which is over the limit. "
                "Save it as CSV, or split it."
            )
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book:
            sheet.reset_dimensions()  # some programs record a size that is too small
        yield [sheet.iter_rows(values_only=values_only) for sheet in book]


def _shown(cell: Any) -> str:
    if isinstance(cell.value, datetime.time | datetime.timedelta):
        is_span = isinstance(cell.value, datetime.timedelta)
        clock = round(pd.Timedelta(cell.value if is_span else str(cell.value)).total_seconds(), 3)
        if clock < 0:
            return f"{clock} s"
        hours, minutes, rest = int(clock // 3600), int(clock % 3600 // 60), clock % 60
        # A spreadsheet stores a typed 12:30 as hours, whatever was meant: keep it as typed.
        if not rest and "s" not in cell.number_format.lower():
            return f"{hours}:{minutes:02}"
        return f"{hours:02}:{minutes:02}:{rest:06.3f}".removesuffix(".000")
    return "" if cell.value is None else str(cell.value)


def _table(
    path: Path, separator: str, header: list[str], rows: Iterable[list[str]], first_row: int
) -> Table:
    repeated = [name for name, count in Counter(header).items() if name and count > 1]
    if repeated:
        raise InputError(f"two columns are both '{repeated[0]}'. Remove or rename one.", path)
    columns: dict[str, list[str]] = {name: [] for name in header if name}
    filled: list[bool] = []
    rows = iter(rows)
    while block := list(islice(rows, _BLOCK_ROWS)):
        for number, row in enumerate(block, first_row + len(filled)):
            if separator and len(row) > len(header) and "".join(row[len(header) :]).strip():
                raise InputError(
                    f"row {number} has more cells than the header. "
                    f"Put quotes round a cell that holds '{separator}', or name the extra column.",
                    path,
                )
        upright = islice(zip_longest(header, *block, fillvalue=""), len(header))
        named = {name: trimmed(cells) for name, *cells in upright if name}
        filled += map(any, zip(*named.values(), strict=True))
        for name, cells in named.items():
            columns[name] += cells
    index = pd.RangeIndex(first_row, first_row + len(filled))
    table = Table(pd.DataFrame(columns, index, dtype=str)[np.array(filled, bool)], path, separator)
    firsts = table.cells.iloc[:, 0]
    if (
        len(firsts) > 2
        and column_key(firsts.iloc[-1]) in _TOTALS
        and (firsts == firsts.iloc[-1]).sum() == 1
    ):
        raise table.error(firsts.index[-1], "this is a row of totals. Remove it.")
    return table


def trimmed(cells: list[str]) -> list[str]:
    """Without what cannot be seen, and without the apostrophe that guards a formula."""
    together = "".join(cells)
    if not (together.isascii() and together.isprintable()) or "'" in together:
        cells = [unicodedata.normalize("NFC", re.sub(_UNSEEN, "", cell)).strip() for cell in cells]
        return [re.sub(f"^'(?={_FORMULA_START})", "", cell) for cell in cells]
    return list(map(str.strip, cells))
