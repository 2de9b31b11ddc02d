"""Long tables of numbers, which programs write: pandas parses the rows, if it surely can."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.io.tables import Aliases, Table, encoding_of, plain_numbers, read_table, trimmed

_OPENING_ROWS = 1000
_LOST = ["", "NA", "N/A", "n/a", "nan", "NaN", "null", "NULL", "None"]


def read_long_table(
    path: Path | str,
    required: Sequence[str],
    aliases: Aliases | None = None,
    *,
    texts: Collection[str] = (),
) -> Table:
    """`read_table`, with columns of plain numbers held as floats, except those among `texts`.

    Anything irregular sends the whole file to `read_table`, which reads it or names the fault.
    """
    if Path(path).suffix.lower() not in {".xlsx", ".xlsm"}:
        with suppress(ValueError, pd.errors.ParserWarning):
            opening = read_table(path, required, aliases, max_rows=_OPENING_ROWS)
            return replace(opening, cells=_cells(opening, texts))
    return read_table(path, required, aliases)


def _cells(opening: Table, texts: Collection[str]) -> pd.DataFrame:
    names = [name or f" {place}" for place, name in enumerate(opening.order)]
    numeric = [
        name
        for name, cells in opening.cells.items()
        if name not in texts and plain_numbers(cells[~cells.isin(_LOST)]) is not None
    ]
    if names[0] not in numeric:  # only `read_table` looks there for a row of totals
        raise ValueError
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # of cells beyond the header
        cells = pd.read_csv(
            opening.path,
            sep=opening.separator,
            encoding=encoding_of(opening.path),
            compression=None,
            skiprows=len(opening.above) + 1,
            names=names,
            index_col=False,
            dtype={name: float if name in numeric else object for name in names},
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, _LOST),
            skip_blank_lines=False,
            skipinitialspace=True,
        )[list(opening.cells)]
    cells.index += len(opening.above) + 2
    filled = np.zeros(len(cells), bool)
    for name, column in cells.items():
        if name in numeric:
            if np.isinf(column).any():
                raise ValueError
            filled |= column.notna().to_numpy()
        else:
            codes, distinct = pd.factorize(column)  # an absent cell's code is -1
            words = np.array([*trimmed(list(distinct)), ""], dtype=object)
            cells[name] = pd.Series(words[codes], cells.index, dtype=str)
            filled |= (words != "")[codes]
    return cells if filled.all() else cells[filled]
