"""One segment of the glasses seen against one part of the video, and its clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from intraop.alignment.lens import Lens
from intraop.alignment.scene_clock import MIN_MATCHES, agrees, fit_pieces
from intraop.alignment.scene_runs import SceneRuns
from intraop.alignment.scene_search import Lock, SceneSearch
from intraop.alignment.scene_tracking import GazeRays, Mark
from intraop.alignment.sightings import Run
from intraop.alignment.sync_points import clock_from_points, locate
from intraop.alignment.video_index import VideoIndex
from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.progress import Progress
from intraop.datamodel.video import FrameSource

_INCLUSIVE_S = 1e-6  # a segment can end at its last sample
_TRUSTED_S = 1.5
_VOTERS = 15
_POINT_TOLERANCE_S = 0.25


@dataclass(frozen=True)
class Stretch:
    span_s: tuple[float, float]
    """The glasses' segment, in the recording's time."""
    part_s: tuple[float, float]
    runs: list[Run]
    given: ClockSegment | None
    """The clock by the user's sync points."""

    def clock(self, matches: pd.DataFrame, delay_s: float) -> list[ClockSegment]:
        """From scene time to video time, carried to the ends of the segment and the part.

        Between two pieces the video jumped at a time that is not known, so there is no clock.
        """
        pieces = fit_pieces(matches)
        if not pieces and self.given:
            offset_s = self.given.offset_s + delay_s
            given = replace(self.given, offset_s=offset_s, start_s=-np.inf, end_s=np.inf)
            misses_s = np.abs(residuals_s(matches, Clock((given,))))
            if len(misses_s) < MIN_MATCHES or np.median(misses_s) < _POINT_TOLERANCE_S:
                pieces = [given]
        if pieces:
            pieces[0] = replace(pieces[0], start_s=-np.inf)
            pieces[-1] = replace(pieces[-1], end_s=np.inf)
        bounded = []
        for piece in pieces:
            first_s, last_s = (np.array(self.part_s) - piece.offset_s) / piece.rate
            start_s = max(piece.start_s, self.span_s[0] - delay_s, first_s)
            end_s = min(piece.end_s, self.span_s[1] - delay_s + _INCLUSIVE_S, last_s)
            bounded.append(replace(piece, start_s=float(start_s), end_s=float(end_s)))
        return [piece for piece in bounded if piece.start_s < piece.end_s]


def find_stretches(
    gaze: Gaze,
    scenes: Sequence[FrameSource | None],
    video: FrameSource,
    index: VideoIndex,
    lens: Lens,
    rays: GazeRays,
    marks: list[Mark],
    sync_points: np.ndarray,
    progress: Progress,
) -> list[Stretch]:
    """Search and follow every scene video. The stretches are in order of time."""
    spans_s = [(segment.start_s, segment.end_s) for segment in gaze.segments]
    in_segment = locate(sync_points[0], spans_s)

    def report(task: str, time_s: float) -> None:
        progress(task, float(np.interp(time_s, [spans_s[0][0], spans_s[-1][1]], [0, 1])))

    stretches = []
    for number, (span_s, scene) in enumerate(zip(spans_s, scenes, strict=True)):
        given = _given_clocks(sync_points[:, in_segment == number], span_s, index)
        runs = []
        if scene is not None:
            search = SceneSearch(scene, lens, gaze.gyroscope, video, index)
            covering = SceneRuns(search, rays, marks, [lock for lock, _ in given.values()], report)
            runs = covering.cover(span_s[0], scene.duration_s, range(len(index.parts)))
        for part in sorted({*(run.part for run in runs), *given}):
            own = [run for run in runs if run.part == part]
            by_points = given[part][1] if part in given else None
            stretches.append(Stretch(span_s, index.parts[part], own, by_points))
    return stretches


def joined(pieces: list[ClockSegment]) -> Clock:
    """One clock. Neighbours overlap by their errors, and the pictures outrank sync points."""
    kept: list[ClockSegment] = []
    for piece in sorted(pieces, key=lambda piece: piece.method != "video"):
        free = Intervals([(piece.start_s, piece.end_s)]) - Clock(tuple(kept)).domain
        kept += [replace(piece, start_s=start_s, end_s=end_s) for start_s, end_s in free]
    return Clock(tuple(sorted(kept, key=lambda piece: piece.start_s)))


def match_table(stretches: list[Stretch], numbers: list[int]) -> pd.DataFrame:
    """`time_s, offset_s, frame_s, stretch, monitor`, given the monitor of each sighting in turn."""
    sightings = [
        (place, sighting)
        for place, stretch in enumerate(stretches)
        for run in stretch.runs
        for sighting in run.sightings
    ]
    rows = [
        np.column_stack([sighting.matches, np.tile([place, monitor], (len(sighting.matches), 1))])
        for (place, sighting), monitor in zip(sightings, numbers, strict=True)
    ]
    table = pd.DataFrame(
        np.vstack([np.empty((0, 5)), *rows]),
        columns=["time_s", "offset_s", "frame_s", "stretch", "monitor"],
    )
    return table.astype({"stretch": int, "monitor": int}).sort_values("time_s", kind="stable")


def on_promptest(matches: pd.DataFrame, latency_s: pd.Series) -> pd.DataFrame:
    """As if seen on the promptest monitor. One of unknown latency counts only where it is alone."""
    late_s = matches["monitor"].map(latency_s)
    alone = late_s.groupby(matches["stretch"]).transform("count") < MIN_MATCHES
    return matches.assign(offset_s=matches["offset_s"] + late_s.fillna(0))[late_s.notna() | alone]


def residuals_s(matches: pd.DataFrame, clock: Clock) -> np.ndarray:
    return (matches["time_s"] + matches["offset_s"]).to_numpy() - clock.convert(matches["time_s"])


def confirmed(time_s: np.ndarray, matches: pd.DataFrame, clock: Clock) -> np.ndarray:
    """Where the monitors are known to show what the clock says.

    Tissue can fit at the wrong time, so that is only from a piece's first agreeing match to its
    last, and not where nearly all matches disagree. Sync points are taken at their word.
    """
    known = np.zeros(len(time_s), bool)
    for piece in clock.segments:
        first, stop = np.searchsorted(time_s, [piece.start_s, piece.end_s])
        if piece.method != "video":
            known[first:stop] = True
            continue
        own = matches[matches["time_s"].between(piece.start_s, piece.end_s, inclusive="left")]
        agree = pd.Series(agrees(residuals_s(own, clock), own["frame_s"].to_numpy()), own.index)
        if agree.any():
            agreed_s, inside_s = own["time_s"][agree], time_s[first:stop]
            share = agree.rolling(_VOTERS, center=True, min_periods=1).mean()
            known[first:stop] = (
                (inside_s > agreed_s.min() - _TRUSTED_S)
                & (inside_s < agreed_s.max() + _TRUSTED_S)
                & (np.interp(inside_s, own["time_s"], share) >= 0.2)
            )
    return known


def _given_clocks(
    points: np.ndarray, span_s: tuple[float, float], index: VideoIndex
) -> dict[int, tuple[Lock, ClockSegment]]:
    """For each part of the video, what the sync points in one of the glasses' segments say."""
    in_part = locate(points[1], index.parts)
    given = {}
    for part in np.unique(in_part).tolist():
        gaze_s, video_s = points[:, in_part == part]
        lock = Lock(float(np.clip(gaze_s[0], *span_s)), video_s[0] - gaze_s[0], part)
        given[part] = lock, clock_from_points(gaze_s, video_s, [span_s]).segments[0]
    return given
