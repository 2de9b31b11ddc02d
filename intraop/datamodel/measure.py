"""One value of one metric, or the reason that there is none."""

import math
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Measure:
    """`value` is NaN when it cannot be computed; `note` then says why.

    `valid_s` is the usable time behind the value. Notes are shareable: no paths, names or dates.
    """

    metric: str
    value: float
    unit: str
    valid_s: float
    note: str = ""

    @classmethod
    def empty(cls, metric: str, unit: str, reason: str, valid_s: float = 0.0) -> Self:
        return cls(metric, math.nan, unit, valid_s, reason)
