"""One monitor as it is followed: its pose, the part of the video it shows, and how late."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from statistics import median

import numpy as np

from intraop.alignment.lens import Lens, box_corners, homogeneous, on_video, widened
from intraop.alignment.registration import Fit, View, search_nearby
from intraop.datamodel.video import Frame

_REACH_S = 1.5
_MATCH_STEP_S = 0.04
_MIN_CONTRAST = 1.015  # how much worse both neighbouring frames must fit
_CLEAR_CONTRAST = 1.25
_UNRELATED = 800.0  # the misfit of a frame from another moment
_REFIT_PX = 3.0
_SNAP = 0.025
_SHRINK_PER_S = 0.03


class FrameWindow:
    """The video's frames within reach of a moment that moves forward."""

    def __init__(self, frames: Iterator[Frame], size_px: tuple[int, int]) -> None:
        self.size_px = size_px
        self.times_s: list[float] = []
        self.images: list[np.ndarray] = []
        self._frames = frames

    @staticmethod
    def start_s(video_s: float) -> float:
        return video_s - _REACH_S

    def advance(self, video_s: float) -> None:
        while not self.times_s or self.times_s[-1] < video_s + _REACH_S:
            frame = next(self._frames, None)
            if frame is None:
                break
            self.times_s.append(frame.time_s)
            self.images.append(frame.image)
        old = max(bisect_right(self.times_s, video_s - _REACH_S) - 1, 0)
        del self.times_s[:old], self.images[:old]

    def shown_at(self, video_s: float) -> int:
        """A frame is on screen from its own time until the next one's."""
        return max(bisect_right(self.times_s, video_s) - 1, 0)


@dataclass(frozen=True)
class Moment:
    """One scene frame, and all that a monitor needs to be looked for in it."""

    time_s: float
    levels: list[np.ndarray]
    rotation: np.ndarray
    lens: Lens
    window: FrameWindow


@dataclass(frozen=True)
class Match:
    """The video's time minus the scene's is `offset_s`, give or take half of `frame_s`."""

    offset_s: float
    frame_s: float
    misfit: float


@dataclass(eq=False)
class Monitor:
    room_pose: np.ndarray
    box: np.ndarray
    offset_s: float
    seen_s: float = -np.inf
    tried_s: float = -np.inf
    timed_s: float = -np.inf
    agreed_s: float = -np.inf
    """When it last showed the expected frame, or a still picture that fits as well as usual."""
    sighting: int = -1
    matches: deque[Match] = field(default_factory=lambda: deque(maxlen=7))

    @property
    def in_step(self) -> bool:
        """Whether the latest frames that it showed follow each other as the video's do."""
        return (
            sum(abs(each.offset_s - self.offset_s) < 1.1 * each.frame_s for each in self.matches)
            >= 5
        )

    def pose(self, moment: Moment) -> np.ndarray:
        return moment.rotation.T @ self.room_pose

    def screen(self, video_px: tuple[int, int]) -> np.ndarray:
        """The box on screen, with edges that are nearly the frame's made the frame's."""
        whole = np.array([0.0, 0, *video_px])
        return np.where(np.abs(self.box - whole) < _SNAP * video_px[0], whole, self.box)

    def holds(self, room_rays: np.ndarray, margin: float) -> bool:
        box, points = widened(self.box, margin), on_video(self.room_pose, room_rays)
        return bool(((points > box[:2]) & (points < box[2:])).all(axis=1).any())

    def follow(self, moment: Moment, *, timed: bool) -> tuple[bool, Match | None]:
        """Whether the monitor is where it was; and if `timed`, which frame it shows."""
        fitted = self._fitted(moment, self.pose(moment))
        if fitted is None:
            return False, None
        view, fit = fitted
        match = None
        if timed:
            self.timed_s = moment.time_s
            fit, match = self._timed(moment, view, fit)
        self._settle(moment, fit.pose, view.shown_box(fit))
        return True, match

    def search(self, moment: Moment) -> bool:
        """Look round the place where the monitor was, and start afresh if it is there."""
        window = moment.window
        pose = search_nearby(
            moment.levels,
            moment.lens,
            self.pose(moment),
            self.box,
            self._frame(moment),
            window.size_px,
        )
        return pose is not None and self.acquire(moment, pose)

    def acquire(self, moment: Moment, pose: np.ndarray) -> bool:
        """Fit a rough pose, and let the box grow to the edges of the screen."""
        box_before, found = self.box, None
        for _ in range(8):
            fitted = self._fitted(moment, pose)
            if fitted is None:
                break
            pose, box = fitted[1].pose, fitted[0].shown_box(fitted[1])
            if (box[2:] - box[:2] < 0.1 * np.array(moment.window.size_px)).any():
                break
            settled = np.abs(box - self.box).max() < 0.02 * (box[2] - box[0])
            found, self.box = pose, box
            if settled:
                break
        if found is None:
            self.box = box_before
            return False
        self.room_pose, self.seen_s = moment.rotation @ found, moment.time_s
        return True

    def _frame(self, moment: Moment) -> np.ndarray:
        return moment.window.images[moment.window.shown_at(moment.time_s + self.offset_s)]

    def _fitted(self, moment: Moment, pose: np.ndarray) -> tuple[View, Fit] | None:
        video_px = moment.window.size_px
        for last in (False, True):
            view = View(moment.levels, moment.lens, pose, self.screen(video_px), video_px)
            fit = view.fit(self._frame(moment))
            if fit is None:
                break
            if fit.moved_px < _REFIT_PX or last:
                return view, fit
            pose = fit.pose
        return None

    def _timed(self, moment: Moment, view: View, expected: Fit) -> tuple[Fit, Match | None]:
        """Walk to the frame that fits best. It is a match if both its neighbours fit worse."""
        window = moment.window
        first = window.shown_at(moment.time_s + self.offset_s)
        period_s = (window.times_s[-1] - window.times_s[0]) / max(len(window.times_s) - 1, 1)
        stride = max(1, round(_MATCH_STEP_S / (period_s or 1)))

        @cache
        def tried(number: int) -> tuple[float, Fit | None]:
            if not 0 <= number < len(window.images):
                return np.inf, None
            fit = expected if number == first else view.fit(window.images[number])
            return (view.misfit(fit) if fit else np.inf), fit

        best = first
        for step in [stride, 1] if self.in_step else [8 * stride, 3 * stride, stride, 1]:
            while (near := min(best, best - step, best + step, key=lambda n: tried(n)[0])) != best:
                best = near
        misfit, fit = tried(best)

        def contrast(apart: int) -> float:
            if not apart <= best < len(window.images) - apart:
                return 0.0
            return min(tried(best - apart)[0], tried(best + apart)[0], _UNRELATED) / max(misfit, 1)

        # Tissue from another moment fits too, but it has only shallow minima.
        sharp = contrast(stride) > _MIN_CONTRAST and (
            contrast(stride) > _CLEAR_CONTRAST or contrast(3 * stride) > _CLEAR_CONTRAST
        )
        if fit is None or not sharp:
            usual = median(each.misfit for each in self.matches) if self.in_step else 0
            if tried(first)[0] < _CLEAR_CONTRAST * usual:
                self.agreed_s = moment.time_s
            return expected, None
        from_s, to_s = window.times_s[best : best + 2]
        match = Match(
            (from_s + to_s) / 2 - moment.time_s, max(to_s - from_s, _MATCH_STEP_S / 2), misfit
        )
        self.matches.append(match)
        self.offset_s = median(each.offset_s for each in self.matches)
        if self.in_step:
            self.agreed_s = moment.time_s
        return fit, match

    def _settle(self, moment: Moment, pose: np.ndarray, measured: np.ndarray) -> None:
        """The screen stays put in the room while a crop moves over the video.

        An edge that is measured far inside where it should be is probably hidden, so it gives
        way only slowly.
        """
        room_pose = moment.rotation @ pose
        corners = on_video(room_pose, homogeneous(box_corners(self.box)) @ self.room_pose.T).ravel()
        carried = (corners[[0, 1, 2, 5]] + corners[[6, 3, 4, 7]]) / 2
        inwards = np.array([1, 1, -1, -1]) * (self.box[2] - self.box[0])
        change = (measured - carried) / inwards
        slowly = _SHRINK_PER_S * (moment.time_s - self.seen_s)
        box = carried + inwards * np.where(change < 0.03, 0.6 * change, np.minimum(change, slowly))
        if change.min() < -0.05:  # more has come into view, and there may be more still
            self.tried_s = -np.inf
        box = np.clip(box, 0, np.tile(moment.window.size_px, 2))
        if (box[2:] - box[:2] > 0.1 * np.array(moment.window.size_px)).all():
            self.box = box
        self.room_pose, self.seen_s = room_pose, moment.time_s
