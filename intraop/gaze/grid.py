"""Tracks on the common 50 Hz grid of the lag analysis."""

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.video import TRACK_COLUMNS

GRID_HZ = 50
_MAX_HOLD_S = 0.75
_MAX_BIAS_S = 0.001
_NO_POINT = ("off_screen", "lost", "unmapped")
_GOLDEN = (5**0.5 - 1) / 2


def timed(track: pd.DataFrame, name: str) -> pd.DataFrame:
    """The track's rows that have a time, in order."""
    if missing := [column for column in TRACK_COLUMNS if column not in track]:
        raise InputError(f"the track of {name} has no '{missing[0]}'. It needs time_s, x_px, y_px.")
    time_s = track["time_s"].to_numpy(dtype=float)
    if np.isfinite(time_s).all() and (np.diff(time_s) > 0).all():
        return track
    return track[np.isfinite(time_s)].drop_duplicates("time_s").sort_values("time_s")


def grid_times(gaze_track: pd.DataFrame, margin: int) -> np.ndarray:
    """Times from `margin` steps before the gaze to as many after, in step with its first sample."""
    if gaze_track.empty:
        return np.empty(0)
    first_s, last_s = gaze_track["time_s"].iloc[[0, -1]]
    return first_s + np.arange(-margin, round((last_s - first_s) * GRID_HZ) + margin + 1) / GRID_HZ


def on_grid(track: pd.DataFrame, grid_s: np.ndarray, columns: list[str]) -> np.ndarray:
    """A row for each of `columns`: the track's nearest sample, or NaN if it has none there."""
    if len(track) < 2:
        return np.full((len(columns), len(grid_s)), np.nan)
    values = np.array([track[column].to_numpy(dtype=float) for column in columns])
    usable = np.isfinite(values[:2]).all(axis=0)
    if "status" in track:
        usable &= ~track["status"].isin(_NO_POINT).to_numpy()
    rows, present = _nearest_rows(track["time_s"].to_numpy(dtype=float), grid_s)
    return np.where(present & usable[rows], values.take(rows, axis=1), np.nan)


def _nearest_rows(time_s: np.ndarray, grid_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each grid time takes its nearest sample, so a slow track leaves no holes to comb the profile.

    A rate in step with the grid (25 Hz) can put the nearest sample always on one side, which would
    shift every lag. Then the grid times are dithered, so that early and late choices balance.
    """
    step_s = float(np.median(np.diff(time_s)))
    borders_s = (time_s[1:] + time_s[:-1]) / 2

    def nearest(wanted_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.searchsorted(borders_s, wanted_s - 1e-9)
        return rows, np.abs(time_s[rows] - wanted_s) <= min(0.75 * step_s, _MAX_HOLD_S)

    rows, present = nearest(grid_s)
    if abs((time_s[rows] - grid_s)[present].sum()) <= _MAX_BIAS_S * present.sum():
        return rows, present
    dither = (0.5 + np.arange(len(grid_s)) * _GOLDEN) % 1 - 0.5
    return nearest(grid_s + 0.999 * min(step_s, 1 / GRID_HZ) * dither)
