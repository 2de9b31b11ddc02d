"""Following the head and every monitor through a stretch of scene video."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from intraop.alignment.features import Picture, find_pictures, scene_features, video_features
from intraop.alignment.head_motion import HeadTracker
from intraop.alignment.lens import Lens, homogeneous, pyramid, unit, widened
from intraop.alignment.monitor import FrameWindow, Moment, Monitor
from intraop.alignment.scene_search import Lock, SceneSearch
from intraop.alignment.sightings import SURROUND_PX, Run, SightingLog
from intraop.alignment.video_index import working_width_px

_WATCHED_STEP_S = 0.18
_CROP_STEP_S = 0.1
_UNWATCHED_STEP_S = 0.7
_LOST_S = 1.5
_FORGOTTEN_S = 30.0
_DOUBTED_S = 4.0
_LARGE_PICTURE_PX = 180


@dataclass(frozen=True)
class GazeRays:
    """The samples that have a direction, in the scene camera's axes."""

    time_s: np.ndarray
    rays: np.ndarray

    def near(self, time_s: float, ahead_s: float = 0.0) -> np.ndarray:
        """The rays at `time_s` and `ahead_s` later, or none if the eyes were not seen then."""
        wanted_s = np.array([time_s, time_s + ahead_s])
        found = np.searchsorted(self.time_s, wanted_s)
        wanted_s, found = wanted_s[found < len(self.time_s)], found[found < len(self.time_s)]
        return self.rays[found[self.time_s[found] < wanted_s + 0.5]]


@dataclass(frozen=True)
class Mark:
    """A monitor whose corners the user marked in the scene frame at `time_s`."""

    time_s: float
    monitor: int
    picture: Picture


@dataclass
class _Backoff:
    """Spaces out a costly search for as long as it finds nothing."""

    first_s: float
    longest_s: float
    growth: float
    due_s: float = -np.inf
    wait_s: float = 0.0

    def is_due(self, time_s: float) -> bool:
        if time_s < self.due_s:
            return False
        self.wait_s = min(max(self.growth * self.wait_s, self.first_s), self.longest_s)
        self.due_s = time_s + self.wait_s
        return True

    def reset(self, due_s: float) -> None:
        self.wait_s, self.due_s = 0.0, due_s


class SceneTracker:
    def __init__(self, search: SceneSearch, gaze: GazeRays, marks: list[Mark], lock: Lock) -> None:
        self._search, self._gaze, self._lock = search, gaze, lock
        self._lens: Lens = search.lens
        self._video_px = search.video.size_px
        self._marks = [*marks, *(Mark(lock.time_s, 0, picture) for picture in lock.pictures)]
        self._marks.sort(key=lambda mark: mark.time_s)
        self._head = HeadTracker(search.lens, search.gyroscope)
        self._monitors: list[Monitor] = []
        self._logs: list[SightingLog] = []
        self._offset_s = lock.offset_s
        self._in_step_s = self._gaze_checked_s = -np.inf
        self._at_gaze = _Backoff(0.25, 2.0, 1.3)
        self._everywhere = _Backoff(4.0, 60.0, 4.0)
        self._searched_ray = np.zeros(3)

    def run(
        self,
        start_s: float,
        end_s: float,
        relock: Callable[[float], Lock | None],
        report: Callable[[float], None],
    ) -> Run:
        """Track until `end_s` or the part's end, or until `relock` finds the video elsewhere."""
        video, scene = self._search.video, self._search.scene
        first_s, last_s = self._search.index.parts[self._lock.part]
        frames = video.frames(
            max(first_s, FrameWindow.start_s(start_s + self._offset_s)),
            last_s,
            width_px=working_width_px(video),
            grey=True,
        )
        window = FrameWindow(iter(frames), self._video_px)
        self._marks = [mark for mark in self._marks if mark.time_s >= start_s]
        doubt = _Backoff(3.0, 30.0, 1.5, due_s=self._lock.time_s + _DOUBTED_S)
        next_lock = None
        for frame in scene.frames(start_s, end_s, width_px=self._scene_width_px(), grey=True):
            window.advance(frame.time_s + self._offset_s)
            if frame.time_s + self._offset_s >= last_s or not window.images:
                break
            self._step(frame.time_s, frame.image, window)
            report(frame.time_s)
            if any(each.agreed_s == frame.time_s for each in self._monitors):
                doubt.reset(max(frame.time_s, self._lock.time_s) + _DOUBTED_S)
            elif not self._looks_away(frame.time_s) and doubt.is_due(frame.time_s):
                found = relock(frame.time_s)
                if found and abs(found.offset_s - self._offset_s) > 0.3:
                    next_lock = found
                    break
        sightings = [log.sighting() for log in self._logs]
        run = Run(self._lock.part, self._head.path(), sightings, self._in_step_s, next_lock)
        return run.until(self._in_step_s if next_lock else end_s)

    def _scene_width_px(self) -> int:
        """Halved for as long as the picture stays large enough, since that is much cheaper."""
        width_px = self._search.scene.size_px[0]
        share = 0.0
        for picture in self._lock.pictures:
            outline = self._lens.outline(picture.pose, picture.box, width_px)
            share = (
                np.ptp(outline[:, 0])
                / width_px
                * self._video_px[0]
                / (picture.box[2] - picture.box[0])
            )
        while width_px > 2000 or (width_px > 1500 and share * width_px / 2 > _LARGE_PICTURE_PX):
            width_px //= 2
        return width_px

    def _looks_away(self, time_s: float) -> bool:
        rays = self._gaze.near(time_s) @ self._head.rotation.T
        return bool(self._monitors) and not any(each.holds(rays, 0.5) for each in self._monitors)

    def _step(self, time_s: float, image: np.ndarray, window: FrameWindow) -> None:
        levels = pyramid(image)
        self._head.step(time_s, levels[-1])
        moment = Moment(time_s, levels, self._head.rotation, self._lens, window)
        for monitor in self._monitors:
            if monitor in self._monitors and self._is_due(monitor, moment):
                self._update(monitor, moment)
        self._monitors = [each for each in self._monitors if time_s - each.seen_s < _FORGOTTEN_S]
        while self._marks and self._marks[0].time_s <= time_s + 1e-3:
            self._take_mark(self._marks.pop(0), moment)
        if self._everywhere.is_due(time_s):
            self._detect(moment, None)
        if time_s - self._gaze_checked_s > _CROP_STEP_S:
            self._check_gaze(moment)
        if self._head.needs_points:
            self._head.seed(self._outlines(moment, levels[-1].shape[1], _FORGOTTEN_S))

    def _is_due(self, monitor: Monitor, moment: Moment) -> bool:
        waited_s = moment.time_s - monitor.tried_s
        if waited_s > _UNWATCHED_STEP_S:
            return True
        if self._head.seen and waited_s < _CROP_STEP_S:
            return False
        if moment.time_s - monitor.seen_s > _LOST_S and waited_s < _WATCHED_STEP_S:
            return False
        whole = (monitor.screen(self._video_px) == [0, 0, *self._video_px]).all()
        if self._head.seen and whole and waited_s < _WATCHED_STEP_S:
            return False
        rays = self._gaze.near(moment.time_s, 0.4) @ moment.rotation.T
        return monitor.holds(rays, 0.15) or (not monitor.matches and waited_s > _WATCHED_STEP_S)

    def _update(self, monitor: Monitor, moment: Moment) -> None:
        time_s = monitor.tried_s = moment.time_s
        centre = self._centre(monitor) @ moment.rotation
        if centre[2] < 0.55:  # out of any scene camera's view
            return
        # A short recording needs all the matches that it can get; a long one has plenty.
        timing_step_s = 0.3 if time_s - self._lock.time_s < 30 else 1.3
        timed = not monitor.in_step or time_s - monitor.timed_s > timing_step_s
        lost = time_s - monitor.seen_s > _LOST_S
        found, match = (False, None) if lost else monitor.follow(moment, timed=timed)
        if not found:
            before = self._centre(monitor)
            if not monitor.search(moment):
                return
            if lost or self._centre(monitor) @ before < np.cos(np.radians(3)):
                self._welcome(monitor, moment)
        self._record(monitor, moment)
        self._drop_copies(monitor)
        if match:
            self._logs[monitor.sighting].matches.extend([time_s, match.offset_s, match.frame_s])
            if monitor.in_step:
                self._offset_s, self._in_step_s = monitor.offset_s, time_s

    def _welcome(self, monitor: Monitor, moment: Moment) -> None:
        """Start a sighting, in place of any monitor that was thought to be here."""
        monitor.sighting = len(self._logs)
        self._logs.append(SightingLog())
        if monitor not in self._monitors:
            self._monitors = [monitor, *self._monitors]
        self._drop_copies(monitor)

    def _drop_copies(self, monitor: Monitor) -> None:
        centre = self._centre(monitor)[None]
        self._monitors = [
            each
            for each in self._monitors
            if each is monitor
            or not (each.holds(centre, 0.0) or monitor.holds(self._centre(each)[None], 0.0))
        ]

    def _record(self, monitor: Monitor, moment: Moment) -> None:
        sighting = self._logs[monitor.sighting]
        box = monitor.screen(self._video_px)
        if len(sighting.poses) // 14 % 16 == 0:
            fine_px = (4 * SURROUND_PX[0], 4 * SURROUND_PX[1])
            room = self._lens.rectify(moment.levels, monitor.pose(moment), widened(box, 1), fine_px)
            layers = np.dstack([room, room > 0]).astype(np.float32)
            sighting.surround += cv2.resize(layers, SURROUND_PX, interpolation=cv2.INTER_AREA)
        sighting.poses.extend([moment.time_s, *box, *monitor.room_pose.ravel()])

    def _check_gaze(self, moment: Moment) -> None:
        """Look for a monitor wherever the wearer looks at something that is not yet one."""
        time_s = self._gaze_checked_s = moment.time_s
        rays = self._gaze.near(time_s)[:1]
        if not len(rays):
            return
        room_rays = rays @ moment.rotation.T
        if any(time_s - each.seen_s < 1 and each.holds(room_rays, 0.1) for each in self._monitors):
            self._at_gaze.reset(time_s)
            return
        if room_rays[0] @ self._searched_ray < np.cos(np.radians(12)):
            self._at_gaze.due_s -= self._at_gaze.wait_s / 8  # a new place is worth an earlier look
        if self._at_gaze.is_due(time_s):
            self._searched_ray = room_rays[0]
            self._detect(moment, rays[0])

    def _detect(self, moment: Moment, gaze_ray: np.ndarray | None) -> None:
        image, window = moment.levels[0], moment.window
        known = self._outlines(moment, image.shape[1], _UNWATCHED_STEP_S + 0.1)
        seen = scene_features(image, self._lens, gaze_ray, known)
        frame = window.images[window.shown_at(moment.time_s + self._offset_s)]
        for picture in find_pictures(seen, video_features(frame, self._video_px, 600)):
            self._add(picture, moment)

    def _add(self, picture: Picture, moment: Moment) -> Monitor | None:
        """The monitor that shows `picture`: one that is being followed, or else a new one."""
        monitor = Monitor(moment.rotation @ picture.pose, picture.box, self._offset_s)
        for other in self._monitors:
            if moment.time_s - other.seen_s < _UNWATCHED_STEP_S + 0.1 and other.holds(
                self._centre(monitor)[None], 0.0
            ):
                return other
        if not (monitor.acquire(moment, picture.pose) or monitor.search(moment)):
            return None
        self._welcome(monitor, moment)
        self._record(monitor, moment)
        return monitor

    def _take_mark(self, mark: Mark, moment: Moment) -> None:
        monitor = self._add(mark.picture, moment)
        if monitor and mark.monitor:
            self._logs[monitor.sighting].marked_as = mark.monitor

    def _outlines(self, moment: Moment, width_px: int, age_s: float) -> list[np.ndarray]:
        return [
            self._lens.outline(each.pose(moment), each.box, width_px)
            for each in self._monitors
            if moment.time_s - each.seen_s < age_s
            and self._centre(each) @ moment.rotation[:, 2] > 0.5
        ]

    @staticmethod
    def _centre(monitor: Monitor) -> np.ndarray:
        return unit(monitor.room_pose @ homogeneous((monitor.box[:2] + monitor.box[2:]) / 2))
