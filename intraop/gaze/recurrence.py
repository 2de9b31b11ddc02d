"""The diagonal cross-recurrence profile of gaze and a candidate track.

Lag τ pairs gaze at t with the candidate at t + τ, so a negative lag means that the candidate leads.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.lag import LagSettings
from intraop.gaze.grid import GRID_HZ, grid_times, on_grid, timed

ALWAYS = Intervals.always()
DEFAULT_SETTINGS = LagSettings()
_BLOCK_SAMPLES = 12_000  # a block's arrays stay in the processor's cache over all lags
_MIN_BLOCKS = 20
_ROUNDING = 1 + 1e-12  # a distance equal to the radius recurs


@dataclass(frozen=True)
class Counts:
    """Pairs of samples, counted in consecutive blocks of gaze."""

    recurrent: np.ndarray
    """Radii by blocks by lags."""
    valid: np.ndarray
    """Blocks by lags."""

    @property
    def lags_s(self) -> np.ndarray:
        reach = self.valid.shape[1] // 2
        return np.arange(-reach, reach + 1) / GRID_HZ

    def rates(self, radius: int) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.recurrent[radius].sum(axis=0) / self.valid.sum(axis=0)

    def profile(self) -> pd.DataFrame:
        n_pairs = self.valid.sum(axis=0)
        return pd.DataFrame(
            {"lag_s": self.lags_s, "recurrence_rate": self.rates(0), "n_pairs": n_pairs}
        )


def recurrence_profile(
    gaze_track: pd.DataFrame,
    candidate_track: pd.DataFrame,
    *,
    px_per_deg: float | None = None,
    within: Intervals = ALWAYS,
    settings: LagSettings = DEFAULT_SETTINGS,
) -> pd.DataFrame:
    """`lag_s, recurrence_rate, n_pairs` for two tracks on one clock.

    The rate is the share of valid pairs that lie within `settings.radius_deg` (Coco and Dale,
    2014), and NaN at a lag with no pair. A pair is valid if both samples are known and lie in one
    interval of `within`. `px_per_deg` overrides the gaze track's column and the setting.
    """
    if px_per_deg is not None:
        gaze_track = gaze_track.assign(px_per_deg=px_per_deg)
    reach = lag_reach(settings)
    grid_s, gaze = gridded_gaze(gaze_track, settings)
    candidate = on_grid(timed(candidate_track, "the candidate"), grid_s, ["x_px", "y_px"])
    pieces = phase_pieces(grid_s, within)
    return count_pairs(gaze, candidate, pieces, reach, [settings.radius_deg]).profile()


def lag_reach(settings: LagSettings) -> int:
    return round(settings.max_lag_s * GRID_HZ)


def gridded_gaze(gaze_track: pd.DataFrame, settings: LagSettings) -> tuple[np.ndarray, np.ndarray]:
    """The grid's times, and the gaze's x, y and pixels per degree on it."""
    track = timed(gaze_track, "the gaze")
    scale = track.get("px_per_deg", pd.Series(np.nan, track.index)).astype(float)
    if (scale <= 0).any() or np.isinf(scale).any():
        raise InputError("px_per_deg must be a number above 0.")
    if scale.hasnans:
        scale = scale.fillna(settings.px_per_deg or (scale.median() if scale.count() else np.nan))
    if scale.hasnans and track["x_px"].count():
        raise InputError(
            "the gaze track has no px_per_deg, so the radius in degrees cannot be applied. "
            "Give the video pixels in one degree of view, as --px-per-deg or px_per_deg in [lag]."
        )
    grid_s = grid_times(track, lag_reach(settings))
    return grid_s, on_grid(track.assign(px_per_deg=scale), grid_s, ["x_px", "y_px", "px_per_deg"])


def phase_pieces(grid_s: np.ndarray, within: Intervals) -> list[slice]:
    bounds = np.searchsorted(grid_s, within.bounds_s - 1e-9)
    return [slice(first, stop) for first, stop in bounds if stop > first]


def joined(series: np.ndarray, pieces: list[slice], spacer: int = 0) -> np.ndarray:
    """The pieces end to end, with `spacer` missing samples before, between and after them."""
    gap = np.full((len(series), spacer), np.nan)
    return np.hstack([gap, *(part for piece in pieces for part in (series[:, piece], gap))])


def count_pairs(
    gaze: np.ndarray, candidate: np.ndarray, pieces: list[slice], reach: int, radii: Sequence[float]
) -> Counts:
    """Count at every lag up to `reach` samples, in time proportional to the pieces' length."""
    gaze, candidate = joined(gaze, pieces, reach), joined(candidate, pieces, reach)
    known = np.flatnonzero(np.isfinite(gaze[0]))
    blocks = min(len(known), max(_MIN_BLOCKS, math.ceil(len(known) / _BLOCK_SAMPLES)))
    recurrent = np.zeros((len(radii), blocks, 2 * reach + 1), dtype=int)
    valid = np.zeros((blocks, 2 * reach + 1), dtype=int)
    if not blocks:
        return Counts(recurrent, valid)
    borders = np.r_[known[np.arange(blocks) * len(known) // blocks], known[-1] + 1]
    for block, (first, stop) in enumerate(pairwise(borders)):
        around = candidate[:, first - reach : stop + reach]
        recurrent[:, block] = count_recurrent(
            gaze[:, first:stop], around, range(2 * reach + 1), radii
        )
        present = np.isfinite(around[0]).astype(float)
        valid[block] = np.correlate(present, np.isfinite(gaze[0, first:stop]).astype(float))
    return Counts(recurrent, valid)


def count_recurrent(
    gaze: np.ndarray, candidate: np.ndarray, starts: Sequence[int], radii: Sequence[float]
) -> np.ndarray:
    """Radii by starts: how often gaze is near the stretch of the candidate that begins there."""
    x, y, px_per_deg = gaze
    other_x, other_y = candidate
    limits = [(radius * px_per_deg) ** 2 * _ROUNDING for radius in radii]
    across, down = np.empty((2, len(x)))
    counts = []
    for start in starts:
        np.square(np.subtract(other_x[start : start + len(x)], x, out=across), out=across)
        np.square(np.subtract(other_y[start : start + len(x)], y, out=down), out=down)
        across += down
        counts.append([np.count_nonzero(across <= limit) for limit in limits])
    return np.array(counts).T
