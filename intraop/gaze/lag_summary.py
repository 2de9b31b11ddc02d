"""The lags that summarise a recurrence profile, and whether it shows a lag at all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from intraop.datamodel.intervals import true_runs
from intraop.gaze.grid import GRID_HZ
from intraop.gaze.recurrence import Counts, count_recurrent

SHUFFLES = 100
MIN_PAIRED_S = 10.0
CHANCE_SDS = 3.5
_MIN_PEAK_T = 2.0


@dataclass(frozen=True)
class LagSummary:
    """Without a peak above chance, the peak and corrected lags are NaN and `note` says why."""

    peak_lag_s: float = math.nan
    centroid_lag_s: float = math.nan
    corrected_lag_s: float = math.nan
    peak_rate: float = math.nan
    chance_rate: float = math.nan
    chance_limit: float = math.nan
    valid_s: float = 0.0
    note: str = ""


def summarise(
    counts: Counts, gaze: np.ndarray, candidate: np.ndarray, radii: Sequence[float], seed: int
) -> list[LagSummary]:
    """A summary for each radius. `gaze` and `candidate` are the samples behind `counts`."""
    pairs = counts.valid.sum(axis=0)
    valid_s = float(pairs[len(pairs) // 2] / GRID_HZ)
    needed_s = max(MIN_PAIRED_S, 3 * counts.lags_s[-1])
    if valid_s < needed_s or not pairs.all():
        note = f"gaze and the candidate are both known for {valid_s:.1f} s; {needed_s:g} are needed"
        if valid_s >= needed_s:
            note = "no segment of this phase is as long as the largest lag"
        return [LagSummary(valid_s=valid_s, note=note)] * len(radii)

    still = np.ptp(candidate[:, np.isfinite(candidate[0])], axis=1).max() < 1e-6
    shuffled = _shuffled_rates(gaze, candidate, len(pairs) // 2, radii, seed)
    summaries = []
    for radius, chances in enumerate(shuffled):
        rates, limit = counts.rates(radius), _chance_limit(chances, pairs.min())
        highest = np.flatnonzero(rates == rates.max())
        peak = int(highest[np.abs(highest - np.median(highest)).argmin()])
        if still:
            note = "the candidate does not move, so it has no lag"
        elif rates[peak] <= limit:
            note = "recurrence is not above chance at any lag"
        elif highest[0] == 0 or highest[-1] == len(rates) - 1:
            note = "recurrence is highest at the end of the lags tried; check the clocks"
        elif not _stands_out(counts, radius, peak):
            note = "recurrence is above chance, but no lag stands out"
        else:
            note = ""
        peak_s, corrected_s = (math.nan,) * 2 if note else _peak_lags_s(counts.lags_s, rates, peak)
        # Tests across sessions use the centroid, so weak sessions must not be selected out.
        weighed = rates.any() and not still
        centroid_s = float(np.average(counts.lags_s, weights=rates)) if weighed else math.nan
        lags_s = peak_s, centroid_s, corrected_s
        summaries.append(
            LagSummary(*lags_s, float(rates[peak]), float(chances.mean()), limit, valid_s, note)
        )
    return summaries


def _peak_lags_s(lags_s: np.ndarray, rates: np.ndarray, peak: int) -> tuple[float, float]:
    """The peak, and the centroid of its upper half."""
    level = max((rates[peak] + rates[_flanks(len(rates))].mean()) / 2, rates[0], rates[-1])
    lobes = true_runs(rates > level)
    lobe = slice(*lobes[np.searchsorted(lobes[:, 0], peak, side="right") - 1])
    corrected_s = np.average(lags_s[lobe], weights=rates[lobe] - level)
    return float(lags_s[peak]), float(corrected_s)


def _flanks(lags: int) -> np.ndarray:
    """The outer third of the lags, whose mean rate is the profile's background."""
    return np.r_[: lags // 6, lags - lags // 6 : lags]


def _shuffled_rates(
    gaze: np.ndarray, candidate: np.ndarray, reach: int, radii: Sequence[float], seed: int
) -> np.ndarray:
    """Radii by shuffles: rates with the candidate rotated in time by more than the largest lag.

    Rotating keeps each track's own slowness, on which the spread of chance rates depends.
    """
    both = np.isfinite(gaze[0]) & np.isfinite(candidate[0])
    gaze, candidate = gaze.compress(both, axis=1), candidate.compress(both, axis=1)
    length = gaze.shape[1]
    strata = np.arange(SHUFFLES) + np.random.default_rng(seed).random(SHUFFLES)
    shifts = (reach + strata * (length - 2 * reach) / SHUFFLES).astype(int)
    return count_recurrent(gaze, np.tile(candidate, 2), shifts.tolist(), radii) / length


def _chance_limit(chances: np.ndarray, pairs: int) -> float:
    """The rate that the highest of a profile's lags seldom reaches by chance."""
    roots = np.sqrt(chances)  # rare recurrences are skewed, and their roots much less so
    limit = (roots.mean() + CHANCE_SDS * roots.std()) ** 2
    # A rhythmic track meets itself again after whole periods, which inflates the spread.
    halfway = (1 + chances.mean()) / 2
    return float(min(max(limit, 0.5 * GRID_HZ / pairs), halfway))


def _stands_out(counts: Counts, radius: int, peak: int) -> bool:
    """Whether the peak exceeds the background in block after block, and not by a few moments."""
    flanks = _flanks(counts.valid.shape[1])
    recurrent, valid = counts.recurrent[radius], counts.valid
    usable = (valid[:, peak] > 0) & valid[:, flanks].any(axis=1)
    recurrent, valid = recurrent[usable], valid[usable]
    background = recurrent[:, flanks].sum(axis=1) / valid[:, flanks].sum(axis=1)
    excess = recurrent[:, peak] / valid[:, peak] - background
    return len(excess) > 2 and excess.mean() * len(excess) ** 0.5 > _MIN_PEAK_T * excess.std(ddof=1)
