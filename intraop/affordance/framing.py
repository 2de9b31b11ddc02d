"""AffordView: a steady crop that follows a target. For research; not a medical device."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from intraop.affordance.latest_rows import LatestRows
from intraop.datamodel.errors import InputError
from intraop.datamodel.video import Frame

MIN_SCALE = 0.6
"""The smallest crop, as a share of the frame's width and height."""

_MEDIAN_S = 0.5
_HOLD_S = 1.0
_EASING_S = 0.45
_MOTION_S = 1.5
_STAY_WIDE_S = 2.0
# Shares of the frame's width.
_DEAD_ZONE = 0.012
_WORKING_RANGE = 0.10
_TRAVELLING_RANGE = 0.20


class Crop(NamedTuple):
    """The part of a frame that is shown, in its pixels, unrounded."""

    left_px: float
    top_px: float
    width_px: float
    height_px: float

    def apply(self, image: np.ndarray) -> np.ndarray:
        """The crop at the frame's size. Rounding it to whole pixels would make slow pans judder."""
        height, width = image.shape[:2]
        scale = self.width_px / width
        half_pixel = (scale - 1) / 2
        to_source = [[scale, 0, self.left_px + half_pixel], [0, scale, self.top_px + half_pixel]]
        return cv2.warpAffine(
            image,
            np.array(to_source),
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )


class Framer:
    """Chooses each frame's crop from that frame's and earlier input alone, so it can run live.

    The crop has the frame's aspect ratio, lies inside it, and is never under 0.6 of its size.
    It is the widest one centred on the smoothed target, or the closest one while an instrument
    works in one place. A second after the target is lost it returns to the full view.
    """

    def __init__(self, size_px: tuple[int, int]) -> None:
        self._size_px = np.array(size_px, float)
        self._target = _SteadyPoint()
        self._zoom = _Zoom(self._size_px)
        self._aim_px: np.ndarray | None = None
        self._view = np.array([*self._size_px / 2, 1.0])  # centre x, centre y, scale
        self._velocity = np.zeros(3)
        self._time_s: float | None = None

    def update(self, time_s: float, target_px: ArrayLike | None, tips_px: ArrayLike = ()) -> Crop:
        """The crop at `time_s`, given the target (x, y) and every instrument's tip (n x 2).

        A target that is None, NaN or outside the frame counts as no target.
        """
        if not math.isfinite(time_s) or (self._time_s is not None and time_s < self._time_s):
            raise InputError(
                f"frame times must rise, but {time_s} s follows {self._time_s} s. "
                "Start a new Framer for a new video."
            )
        point_px = np.array((np.nan, np.nan) if target_px is None else target_px, float)
        inside = ((point_px >= 0) & (point_px <= self._size_px)).all()
        self._take_aim(self._target.update(time_s, point_px if inside else None))
        if self._aim_px is None:
            goal = [*self._size_px / 2, 1.0]
        else:
            close = self._zoom.update(time_s, self._aim_px, np.reshape(tips_px, (-1, 2)))
            centred = 1 - 2 * np.abs(self._aim_px / self._size_px - 0.5).max()
            scale = MIN_SCALE if close else max(centred, MIN_SCALE)
            goal = [*_reachable(self._aim_px, scale, self._size_px), scale]
        self._ease(np.array(goal), 0.0 if self._time_s is None else time_s - self._time_s)
        self._time_s = time_s
        extent_px = self._size_px * np.clip(self._view[2], MIN_SCALE, 1)
        corner_px = np.clip(self._view[:2] - extent_px / 2, 0, self._size_px - extent_px)
        return Crop(*corner_px.tolist(), *extent_px.tolist())

    def _take_aim(self, target_px: np.ndarray | None) -> None:
        """The aim trails the target on a short leash, so that jitter within it moves nothing."""
        if target_px is None or self._aim_px is None:
            self._aim_px = target_px
            return
        offset_px = target_px - self._aim_px
        leash_px = _DEAD_ZONE * self._size_px[0]
        if (distance_px := math.hypot(*offset_px)) > leash_px:
            self._aim_px = target_px - offset_px * leash_px / distance_px

    def _ease(self, goal: np.ndarray, step_s: float) -> None:
        """A critically damped spring, solved exactly: no overshoot, at any frame rate."""
        error = self._view - goal
        drift = (self._velocity + error / _EASING_S) * step_s
        decay = math.exp(-step_s / _EASING_S)
        self._view = goal + (error + drift) * decay
        self._velocity = (self._velocity - drift / _EASING_S) * decay


def follow(
    frames: Iterable[Frame],
    size_px: tuple[int, int],
    targets: pd.DataFrame,
    tips: pd.DataFrame | None = None,
) -> Iterator[tuple[Frame, Crop]]:
    """Each frame with its crop, for a track of targets and a table of instruments' tips.

    Both have `time_s, x_px, y_px`; `tips` may have several rows at one time. A frame takes the
    latest rows at or before its time, unless they are older than the table's usual step allows.
    """
    framer = Framer(size_px)
    target_rows = LatestRows(targets, size_px)
    tip_rows = LatestRows(targets[:0] if tips is None else tips, size_px)
    for frame in frames:
        target_px, tips_px = target_rows.point_at(frame.time_s), tip_rows.points_at(frame.time_s)
        yield frame, framer.update(frame.time_s, target_px, tips_px)


def _reachable(centre_px: np.ndarray, scale: float, size_px: np.ndarray) -> np.ndarray:
    return np.clip(centre_px, size_px * scale / 2, size_px * (1 - scale / 2))


class _SteadyPoint:
    """A running median, which drops stray points, held for a moment when the point is lost."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, np.ndarray]] = deque()

    def update(self, time_s: float, point_px: np.ndarray | None) -> np.ndarray | None:
        if point_px is not None:
            self._recent.append((time_s, point_px))
            while self._recent[0][0] < time_s - _MEDIAN_S:
                self._recent.popleft()
        if not self._recent or time_s - self._recent[-1][0] > _HOLD_S:
            return None
        return np.median([point for _, point in self._recent], axis=0)


class _Zoom:
    """Close while the tip nearest the target works in one place; wide when it travels or leaves."""

    def __init__(self, size_px: np.ndarray) -> None:
        self._size_px = size_px
        self._tip = _SteadyPoint()
        self._path: deque[tuple[float, np.ndarray]] = deque()
        self._close = False
        self._wide_until_s = -math.inf

    def update(self, time_s: float, aim_px: np.ndarray, tips_px: np.ndarray) -> bool:
        tip_px = self._tip.update(time_s, self._working_tip(aim_px, tips_px))
        if self._path and (tip_px is None or time_s - self._path[-1][0] > _MOTION_S):
            self._path.clear()
        range_share, off_centre = math.inf, math.inf
        if tip_px is not None:
            self._path.append((time_s, tip_px))
            while len(self._path) > 1 and self._path[1][0] <= time_s - _MOTION_S:
                self._path.popleft()
            if self._path[0][0] <= time_s - _MOTION_S:
                extent_px = np.ptp([point for _, point in self._path], axis=0)
                range_share = math.hypot(*extent_px) / self._size_px[0]
            # 1 at the edge of the closest crop.
            offset_px = tip_px - _reachable(aim_px, MIN_SCALE, self._size_px)
            off_centre = np.abs(offset_px / (self._size_px * MIN_SCALE / 2)).max()
        if self._close and (range_share > _TRAVELLING_RANGE or off_centre > 1):
            self._close, self._wide_until_s = False, time_s + _STAY_WIDE_S
        elif range_share < _WORKING_RANGE and off_centre < 0.8 and time_s >= self._wide_until_s:
            self._close = True
        return self._close

    def _working_tip(self, aim_px: np.ndarray, tips_px: np.ndarray) -> np.ndarray | None:
        """A target midway between two tips must not make the choice flicker, so it is sticky."""
        tips_px = tips_px[np.isfinite(tips_px).all(axis=1)]
        if not len(tips_px):
            return None
        distances_px = np.hypot(*(tips_px - aim_px).T)
        if self._path:
            distances_px[np.hypot(*(tips_px - self._path[-1][1]).T).argmin()] /= 2
        return tips_px[distances_px.argmin()]
