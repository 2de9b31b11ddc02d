"""Wilcoxon's signed-rank test, exact with ties and zeros."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from intraop.datamodel.errors import InputError
from intraop.stats.samples import paired_differences

MAX_EXACT_RANKS = 1000


@dataclass(frozen=True)
class WilcoxonTest:
    """`statistic` is W, the smaller of the two rank sums; `n` counts complete pairs with zeros."""

    n: int
    n_zeros: int
    statistic: float
    p: float
    method: str


def wilcoxon(
    x: ArrayLike, y: ArrayLike | None = None, *, zeros: Literal["drop", "pratt"] = "drop"
) -> WilcoxonTest:
    """Two-sided signed-rank test of `x - y`, or of `x` if it holds the differences.

    Ties share their mean rank, and p is exact given those ranks, as in R's `coin`; beyond 1,000
    pairs it is the normal approximation. Zeros are dropped before ranking (Wilcoxon) or after it
    (Pratt). Incomplete pairs are left out; with fewer than two complete ones, p is NaN.
    """
    if zeros not in ("drop", "pratt"):
        raise InputError(f"zeros is '{zeros}'. Use 'drop' or 'pratt'.")
    differences, tolerance = paired_differences(x, y)
    n = len(differences)
    signed = differences[np.abs(differences) > tolerance]
    n_zeros = n - len(signed)
    if n < 2:
        return WilcoxonTest(n, n_zeros, math.nan, math.nan, "")
    signed = signed[np.argsort(np.abs(signed))]
    tie = np.cumsum(np.diff(np.abs(signed), prepend=0.0) > tolerance)
    # Twice a mean rank is a whole number.
    doubled = np.searchsorted(tie, tie, "left") + np.searchsorted(tie, tie, "right") + 1
    if zeros == "pratt":
        doubled += 2 * n_zeros
    smaller = int(min(doubled[signed > 0].sum(), doubled[signed < 0].sum()))
    if n > MAX_EXACT_RANKS and len(signed) > MAX_EXACT_RANKS // 10:
        z = (doubled.sum() - 2 * smaller) / np.linalg.norm(doubled)
        p = math.erfc(z / math.sqrt(2))
        return WilcoxonTest(n, n_zeros, smaller / 2, p, "normal approximation")
    chance = np.zeros(smaller + 1)
    chance[0] = 1.0
    for rank in doubled:
        chance[rank:] += chance[:-rank]
        chance /= 2
    return WilcoxonTest(n, n_zeros, smaller / 2, min(1.0, 2 * float(chance.sum())), "exact")
