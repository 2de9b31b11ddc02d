"""Covering one scene video with runs: find the video in it, follow it, and find the next part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from intraop.alignment.scene_search import BURST_S, Lock, SceneSearch
from intraop.alignment.scene_tracking import GazeRays, Mark, SceneTracker
from intraop.alignment.sightings import Run
from intraop.datamodel.progress import Progress

_FIRST_PROBE_STEP_S = 2.0
_LONGEST_PROBE_STEP_S = 30.0


@dataclass(frozen=True)
class SceneRuns:
    search: SceneSearch
    gaze: GazeRays
    marks: list[Mark]
    given: list[Lock]
    """The user's sync points, which are tried before any search."""
    progress: Progress
    """Called with the scene's time, not a share."""

    def cover(self, start_s: float, end_s: float, parts: range) -> list[Run]:
        """Runs over this stretch of the scene, during which only `parts` can be on screen."""
        runs: list[Run] = []
        lock = self._first_lock(start_s, end_s, parts)
        while lock:
            first_s = self._part(lock)[0] - lock.offset_s
            run = SceneTracker(self.search, self.gaze, self.marks, lock).run(
                max(start_s, first_s),
                end_s,
                partial(self._probe, parts=parts),
                partial(self.progress, "Following the monitors"),
            )
            reached_s = max([lock.time_s + _FIRST_PROBE_STEP_S, *run.head.time_s[-1:]])
            # A lock that no frame bears out was a chance likeness, unless it is the user's.
            if run.in_step_s > start_s or not (lock.pictures or run.next_lock):
                runs += [*self.cover(start_s, first_s, range(parts.start, lock.part)), run]
                start_s = run.head.time_s[-1] + 1e-3 if len(run.head.time_s) else reached_s
                parts, reached_s = range(lock.part + (not run.next_lock), parts.stop), start_s
            lock = run.next_lock or self._first_lock(reached_s, end_s, parts)
        return [run for run in runs if len(run.head.time_s) > 1]

    def _part(self, lock: Lock) -> tuple[float, float]:
        return self.search.index.parts[lock.part]

    def _first_lock(self, start_s: float, end_s: float, parts: range) -> Lock | None:
        for lock in self.given:
            if lock.part in parts and start_s <= lock.time_s <= end_s:
                return replace(lock, time_s=max(start_s, self._part(lock)[0] - lock.offset_s))
        marked_s = [mark.time_s for mark in self.marks if start_s <= mark.time_s < end_s]
        times_s = [*marked_s, *self._probe_times(start_s, end_s, parts)] if parts else []
        for number, time_s in enumerate(times_s):
            self.progress("Finding the video in the scene", time_s)
            # A monitor that is not being watched may be the easier one to match.
            if found := self._probe(time_s, parts, at_gaze=number % 3 != 1):
                return found
        return None

    def _probe_times(self, start_s: float, end_s: float, parts: range) -> Iterator[float]:
        """Close together at first, and never so far apart as to step over the longest part."""
        longest_s = max(np.diff(self.search.index.parts[part])[0] for part in parts)
        widest_s = max(min(_LONGEST_PROBE_STEP_S, longest_s / 3), _FIRST_PROBE_STEP_S)
        time_s, step_s = start_s + BURST_S / 2, _FIRST_PROBE_STEP_S
        while time_s < end_s - BURST_S / 4:
            yield time_s
            time_s, step_s = time_s + step_s, min(1.25 * step_s, widest_s)

    def _probe(self, time_s: float, parts: range, at_gaze: bool = True) -> Lock | None:
        rays = self.gaze.near(time_s)
        marked = [mark.picture for mark in self.marks if mark.time_s == time_s]
        return self.search.probe(time_s, parts, rays[0] if at_gaze and len(rays) else None, marked)
