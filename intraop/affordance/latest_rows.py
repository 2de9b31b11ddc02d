"""What a track says at a frame's time, without seeing the future."""

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.video import FrameSource

# Times in a CSV are rounded, so a row this soon after a frame belongs to it.
_ROUNDING_S = 1e-3


class LatestRows:
    """A table with `time_s, x_px, y_px`. Each row lasts for 1.5 of the table's usual steps."""

    def __init__(self, table: pd.DataFrame, size_px: tuple[int, int]) -> None:
        self._size_px = size_px
        table = table.sort_values("time_s", kind="stable")
        self._points_px = table[["x_px", "y_px"]].to_numpy(float)
        self._times_s, firsts = np.unique(table["time_s"].to_numpy(float), return_index=True)
        self._edges = np.append(firsts, len(table))
        steps_s = np.diff(self._times_s)
        self._lasts_s = 1.5 * float(np.median(steps_s)) if len(steps_s) else 0.0

    def point_at(self, time_s: float) -> np.ndarray:
        """A track's point: NaN if there is none, or it lies outside the frame."""
        for point_px in self.points_at(time_s)[-1:]:
            if ((point_px >= 0) & (point_px <= self._size_px)).all():
                return point_px
        return np.full(2, np.nan)

    def points_at(self, time_s: float) -> np.ndarray:
        """The points (n x 2) of the latest rows at or before `time_s`, if they still last."""
        place = np.searchsorted(self._times_s, time_s + _ROUNDING_S, side="right") - 1
        if place < 0 or time_s - self._times_s[place] > self._lasts_s + _ROUNDING_S:
            return self._points_px[:0]
        return self._points_px[self._edges[place] : self._edges[place + 1]]


def check_track_fits(track: pd.DataFrame, video: FrameSource) -> None:
    """A track with points but none that can be used belongs to another video or another unit."""
    size_px, duration_s = video.size_px, video.duration_s
    points = track.dropna(subset=["x_px", "y_px"])
    if points.empty:
        return
    if points.time_s.min() > duration_s or points.time_s.max() < 0:
        raise InputError(
            f"the track runs from {points.time_s.min():g} to {points.time_s.max():g} s, and the "
            f"video from 0 to {duration_s:g} s. Give times in seconds since its first frame."
        )
    if not (points.x_px.between(0, size_px[0]) & points.y_px.between(0, size_px[1])).any():
        raise InputError(
            "none of the track lies inside the video's {} x {} pixels. "
            "Give a track made on this video.".format(*size_px)
        )
