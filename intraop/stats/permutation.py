"""Permutation tests of a mean difference, with the intervals that invert them.

A rearrangement of the data is at least as extreme as the observed one for all shifts between two
limits. The p value counts the rearrangements whose limits enclose zero, and the interval holds the
shifts that enough of them enclose, so the two cannot disagree.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from intraop.stats.samples import paired_differences, sample, tie_tolerance

MAX_EXACT_PAIRS = 20
MAX_EXACT_SPLITS = 200_000
RANDOM_DRAWS = 99_999
ALPHA = 0.05


@dataclass(frozen=True)
class PermutationTest:
    """A two-sided test and its 95% interval, which is NaN where no shift could be rejected.

    `effect_size` is signed: dz for pairs, and Cohen's d with the pooled SD for two samples.
    """

    n: int
    difference: float
    ci_low: float = math.nan
    ci_high: float = math.nan
    effect_size: float = math.nan
    p: float = math.nan
    method: str = ""


def sign_flip(x: ArrayLike, y: ArrayLike | None = None, *, seed: int = 0) -> PermutationTest:
    """Fisher's sign-flip test of the mean of `x - y`, or of `x` if it holds the differences.

    Exact up to 20 pairs, and from 99,999 seeded draws beyond. Incomplete pairs are left out; with
    fewer than two complete ones, p is NaN.
    """
    differences, tolerance = paired_differences(x, y)
    n = len(differences)
    mean = float(differences.mean()) if n else math.nan
    if n < 2:
        return PermutationTest(n, mean)
    if n <= MAX_EXACT_PAIRS:
        # Flipping a subset mirrors flipping the rest, so the last pair need never flip.
        sums, sizes = _subset_sums(differences[:-1])[1:], _subset_sizes(n - 1)
        method = "exact sign-flip"
    else:
        draws, sizes = _random_subsets(n, seed)
        sums, method = _drawn_sums(differences, draws), "Monte Carlo sign-flip"
    flipped, kept = sums / sizes, (differences.sum() - sums) / (n - sizes)
    p, low, high = _invert(flipped, kept, 1, tolerance)
    sd = differences.std(ddof=1)
    dz = float(mean / sd) if sd > tolerance else math.nan
    return PermutationTest(n, mean, low, high, dz, p, method)


def two_sample_permutation(x: ArrayLike, y: ArrayLike, *, seed: int = 0) -> PermutationTest:
    """Pitman's test of mean(x) - mean(y) for independent samples.

    Exact up to 200,000 splits (10 against 10), and from 99,999 seeded draws beyond. Missing values
    are left out; with fewer than two in a sample, p is NaN.
    """
    first, second = (values[~np.isnan(values)] for values in (sample(x), sample(y)))
    n_x, n_y = len(first), len(second)
    n = n_x + n_y
    observed = float(first.mean() - second.mean()) if n_x and n_y else math.nan
    if min(n_x, n_y) < 2:
        return PermutationTest(n, observed)
    pooled = np.concatenate([first, second])
    centred = pooled - pooled.mean()
    tolerance = tie_tolerance(pooled, centred)
    splits, stayed, exact = _splits(n_x, n_y, seed)
    # Under a shift s, the observed statistic is `observed - s` and a split's is `at_0 - slope * s`.
    at_0 = _drawn_sums(centred, splits) * n / (n_x * n_y)
    slope = (stayed * n - n_x * n_x) / (n_x * n_y)
    moved = np.abs(slope) < 1
    at_0, slope = at_0[moved], slope[moved]
    unmoved = np.count_nonzero(~moved) + (not exact)
    limits = (observed - at_0) / (1 - slope), (observed + at_0) / (1 + slope)
    p, low, high = _invert(*limits, int(unmoved), tolerance)
    sd = math.sqrt((n_x * first.var() + n_y * second.var()) / (n - 2))
    d = observed / sd if sd > tolerance else math.nan
    method = f"{'exact' if exact else 'Monte Carlo'} two-sample permutation"
    return PermutationTest(n, observed, low, high, d, p, method)


def _invert(
    one_limit: np.ndarray, other_limit: np.ndarray, unmoved: int, tolerance: float
) -> tuple[float, float, float]:
    """p and the interval. `unmoved` rearrangements equal the observed one at every shift."""
    lower, upper = np.minimum(one_limit, other_limit), np.maximum(one_limit, other_limit)
    total = len(lower) + unmoved
    enclosing = np.count_nonzero((lower <= tolerance) & (upper >= -tolerance))
    p = float((enclosing + unmoved) / total)
    needed = math.ceil(ALPHA * total - 1e-9) - unmoved  # for p to reach ALPHA
    if needed < 1:
        return p, math.nan, math.nan
    lower.partition(needed - 1)
    upper.partition(-needed)
    low, high = (
        0.0 if abs(end) <= tolerance else float(end) for end in (lower[needed - 1], upper[-needed])
    )
    return p, low, high


def _subset_sums(values: np.ndarray) -> np.ndarray:
    """The sum of each subset, at the index whose bits say who is in it."""
    sums = np.zeros(1 << len(values))
    for bit, value in enumerate(values):
        np.add(sums[: 1 << bit], value, out=sums[1 << bit : 2 << bit])
    return sums


@lru_cache(maxsize=MAX_EXACT_PAIRS)
def _subset_sizes(n: int) -> np.ndarray:
    return _subset_sums(np.ones(n))[1:]


def _drawn_sums(values: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """Sums over subsets that are packed eight members to a byte, one subset to a column."""
    sums = np.zeros(subsets.shape[1])
    for byte, members in enumerate(subsets):
        sums += _subset_sums(values[8 * byte : 8 * byte + 8]).take(members)
    return sums


@lru_cache(maxsize=16)
def _random_subsets(n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Packed subsets that are neither empty nor whole, and their sizes."""
    subsets = np.random.default_rng(seed).integers(256, size=(-(-n // 8), RANDOM_DRAWS), dtype="u1")
    subsets[-1] >>= -n % 8
    sizes = np.bitwise_count(subsets).sum(axis=0, dtype=float)
    proper = (sizes > 0) & (sizes < n)
    return np.ascontiguousarray(subsets[:, proper]), sizes[proper]


@lru_cache(maxsize=32)
def _splits(n_x: int, n_y: int, seed: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """Packed choices of the first sample, how many of its own each keeps, and if all are there."""
    n = n_x + n_y
    exact = math.comb(n, n_x) <= MAX_EXACT_SPLITS
    if exact:
        picks = np.array(list(combinations(range(n), min(n_x, n_y))))
        chosen = np.full((len(picks), n), n_x > n_y)
        np.put_along_axis(chosen, picks, n_x <= n_y, axis=1)
    else:
        chosen = np.tile(np.arange(n) < n_x, (RANDOM_DRAWS, 1))
        np.random.default_rng(seed).permuted(chosen, axis=1, out=chosen)
    packed = np.packbits(chosen, axis=1, bitorder="little")
    return np.ascontiguousarray(packed.T), chosen[:, :n_x].sum(axis=1), exact
