"""What every gaze format shares: putting samples in order, and marking what was lost."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import GazeSegment
from intraop.io.limits import MAX_GAZE_SAMPLES, check_duration

PUPILS = ["pupil_left_mm", "pupil_right_mm"]
ANGLES = ["azimuth_deg", "elevation_deg"]
COLUMNS = ["time_s", "x", "y", *PUPILS, *ANGLES]
RATES_HZ = (5, 5000)
PLAUSIBLE_PUPIL_MM = (0.5, 12.0)
_PAUSE_S = 5.0
_LOST_CODES = (0.0, -1.0)


def check_count(n_samples: int) -> None:
    if n_samples > MAX_GAZE_SAMPLES:
        raise InputError(f"it has over {MAX_GAZE_SAMPLES} samples, which is the limit. Split it.")


def tidy(columns: Mapping[str, ArrayLike], notes: list[str]) -> pd.DataFrame:
    """`Gaze.samples` from a file's rows. Columns that are not given are NaN."""
    values = np.empty((len(COLUMNS), np.size(columns["time_s"])))
    for row, name in zip(values, COLUMNS, strict=True):
        row[:] = columns.get(name, np.nan)
    values[np.isinf(values)] = np.nan
    point, pupils, angles = values[1:3], values[3:5], values[5:]
    lost = np.isnan(point).any(axis=0) | ((point[0] == point[1]) & np.isin(point[0], _LOST_CODES))
    point[:, lost] = angles[:, lost] = np.nan
    pupils[pupils <= 0] = np.nan
    if not (np.diff(values[0]) > 0).all() or np.isnan(values[0, :1]).any():
        values = _ordered(values[:, ~np.isnan(values[0])], notes)
    _check(values)
    return pd.DataFrame(values.T, columns=COLUMNS, copy=False)


def _ordered(values: np.ndarray, notes: list[str]) -> np.ndarray:
    """In time order. Of rows with one time, the fullest stays."""
    shuffled = (np.diff(values[0]) < 0).any()
    values = values[:, np.lexsort([np.isnan(values).sum(axis=0), values[0]])]
    repeated = np.diff(values[0], prepend=-np.inf) == 0
    differing = repeated[1:] & (np.abs(np.diff(values[1:5])) > 0).any(axis=0)
    if differing.sum() > max(0.2 * len(repeated), 2):
        raise InputError(
            f"{differing.sum()} samples share their time with a different one. Either the file "
            "holds several recordings, or a spreadsheet has rounded its times. Export it again."
        )
    if shuffled:
        notes.append("Gaze samples that were out of order were sorted by their times.")
    if repeated.any():
        notes.append(f"{repeated.sum()} repeated gaze samples were left out.")
    return values[:, ~repeated]


def _check(values: np.ndarray) -> None:
    time_s, pupils_mm = values[0], values[3:5]
    if not len(time_s):
        raise InputError("it holds no gaze samples. Check that the recording is complete.")
    rate_hz = 1 / np.median(np.diff(time_s)) if len(time_s) > 1 else RATES_HZ[0]
    # Pupil Core stamps its two eyes' samples in close pairs.
    mean_hz = len(time_s) / max(time_s[-1] - time_s[0], 1e-9) if len(time_s) > 1 else rate_hz
    if rate_hz < 0.99 * RATES_HZ[0] or mean_hz > RATES_HZ[1]:
        raise InputError(
            f"its times give {rate_hz:.3g} samples a second, where eye trackers give "
            f"{RATES_HZ[0]} to {RATES_HZ[1]}. Give times in seconds, or name their unit in the "
            "header (time_ms)."
        )
    check_duration(time_s[-1] - time_s[0])
    seen_mm = pupils_mm[:, :: max(len(time_s) // 10_000, 1)]
    seen_mm = seen_mm[~np.isnan(seen_mm)]
    if len(seen_mm) and not PLAUSIBLE_PUPIL_MM[0] <= np.median(seen_mm) <= PLAUSIBLE_PUPIL_MM[1]:
        raise InputError(
            f"its typical pupil measures {np.median(seen_mm):.3g}, which is no diameter in mm. "
            "Convert the pupil columns, or leave them out."
        )


def span(time_s: np.ndarray) -> tuple[float, float]:
    """From the first sample to one step after the last."""
    step_s = np.median(np.diff(time_s[-1000:])) if len(time_s) > 1 else 1e-3
    return float(time_s[0]), float(time_s[-1] + step_s)


def unbroken(samples: pd.DataFrame) -> tuple[GazeSegment, ...]:
    """Segments for a format that does not state its pauses: they show as seconds without rows."""
    time_s = samples["time_s"].to_numpy()
    breaks = np.flatnonzero(np.diff(time_s) > _PAUSE_S) + 1
    return tuple(GazeSegment(*span(time_s[a:b])) for a, b in pairwise([0, *breaks, len(time_s)]))


def gyroscope_table(
    time_s: ArrayLike, yaw: ArrayLike, pitch: ArrayLike, roll: ArrayLike
) -> pd.DataFrame:
    values = np.array([time_s, yaw, pitch, roll], dtype=float)
    if not (np.isfinite(values).all() and (np.diff(values[0]) > 0).all()):
        values = values[:, np.isfinite(values).all(axis=0)]
        values = values[:, np.unique(values[0], return_index=True)[1]]
    columns = ["time_s", "yaw_deg_s", "pitch_deg_s", "roll_deg_s"]
    return pd.DataFrame(values.T, columns=columns, copy=False)


def edge_table(edges: Iterable[tuple[float, int, bool]]) -> pd.DataFrame:
    """From (time, level, outgoing). A level that is logged twice in a row is no change."""
    table = pd.DataFrame(sorted(edges), columns=["time_s", "level", "outgoing"], dtype=float)
    changes = table[table.groupby("outgoing")["level"].diff() != 0]
    return changes.astype({"level": int, "outgoing": int}).reset_index(drop=True)


def event_table(events: Iterable[tuple[float, str]]) -> pd.DataFrame:
    table = pd.DataFrame(list(events), columns=["time_s", "event"])
    table = table.astype({"time_s": float, "event": str}).dropna().drop_duplicates()
    return table.sort_values("time_s", kind="stable", ignore_index=True)


def at_times(time_s: np.ndarray, other_s: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Another stream's diameters at the gaze samples: NaN beside lost ones and in holes."""
    timed = np.isfinite(other_s)
    other_s, first = np.unique(other_s[timed], return_index=True)
    if len(other_s) < 2:
        return np.full(len(time_s), np.nan)
    steps_s = np.diff(other_s)
    step = np.clip(np.searchsorted(other_s, time_s), 1, len(steps_s))
    near = (steps_s[step - 1] <= 3 * np.median(steps_s)) | (other_s[step] == time_s)
    kept = np.where(values > 0, values, np.nan)[timed][first]
    return np.where(near, np.interp(time_s, other_s, kept, np.nan, np.nan), np.nan)
