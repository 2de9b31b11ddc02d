"""How much gaze was mapped, and how accurate it was."""

import math

import numpy as np
import pandas as pd

from intraop.datamodel.alignment import STATUSES
from intraop.datamodel.intervals import Intervals

_ALWAYS = Intervals.always()
_LOOK_S = 0.25
_MIN_SAMPLES = 5


def coverage(track: pd.DataFrame, within: Intervals = _ALWAYS) -> dict[str, float]:
    """The share of samples with each status, among those whose `time_s` is `within`.

    Shares are NaN if there are no such samples.
    """
    status = track.loc[within.contains(track["time_s"]), "status"]
    return {name: float((status == name).mean()) if len(status) else math.nan for name in STATUSES}


def gaze_accuracy(track: pd.DataFrame, known_points: pd.DataFrame) -> pd.DataFrame:
    """How far gaze was from points that the wearer is known to have looked at.

    `known_points` has `time_s` (the gaze recording's own) and `x_px, y_px` in the video. Each gains
    `error_deg` (from the median gaze within 0.25 s of that time), its parts `error_x_deg` and
    `error_y_deg` (right and down are positive), `n_samples` and `note`. Errors are NaN with fewer
    than five mapped samples.
    """
    mapped = track[track["status"] == "on_screen"]
    rows = []
    for point in known_points.itertuples():
        near = mapped[(mapped["recording_time_s"] - point.time_s).abs() <= _LOOK_S]
        note = "" if len(near) >= _MIN_SAMPLES else "gaze was not mapped onto a monitor then"
        miss_deg = np.full(2, np.nan)
        if not note:
            miss_px = near[["x_px", "y_px"]].median().to_numpy() - [point.x_px, point.y_px]
            miss_deg = miss_px / near["px_per_deg"].median()
        rows.append(
            (point.time_s, point.x_px, point.y_px, np.hypot(*miss_deg), *miss_deg, len(near), note)
        )
    errors = ["error_deg", "error_x_deg", "error_y_deg"]
    return pd.DataFrame(rows, columns=["time_s", "x_px", "y_px", *errors, "n_samples", "note"])
