"""Every faulty row of a table at once, from a parser that stops at the first."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from intraop.datamodel.errors import InputError
from intraop.io.tables import Table

T = TypeVar("T")
_MOST_LISTED = 20


def parse_every_row(table: Table, parse: Callable[[Table], T]) -> T:
    """`parse(table)`. A refused row is set aside and the rest tried, and one error lists all."""
    reasons: list[str] = []
    while len(reasons) < _MOST_LISTED:
        try:
            parsed = parse(table)
        except InputError as error:
            row = re.match(r"row (\d+):", error.reason)
            if row or not reasons:
                reasons.append(error.reason)
            if not row or int(row[1]) not in table.cells.index:
                break
            table = replace(table, cells=table.cells.drop(index=int(row[1])))
        else:
            if not reasons:
                return parsed
            break
    raise InputError("\n  ".join(reasons), table.path)
