"""Gaze onto the laparoscope's video, in time and in space, with no markers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from intraop.alignment.features import Picture
from intraop.alignment.gaze_delay import gaze_delay
from intraop.alignment.gaze_mapping import MonitorPath, land
from intraop.alignment.head_motion import HeadPath
from intraop.alignment.lens import Lens, box_corners
from intraop.alignment.monitor_identity import number_monitors
from intraop.alignment.scene_clock import latencies
from intraop.alignment.scene_runs import SceneRuns
from intraop.alignment.scene_search import Lock, SceneSearch
from intraop.alignment.scene_tracking import GazeRays, Mark, Run
from intraop.alignment.stretches import Stretch, contradicted, match_table, residuals_s
from intraop.alignment.sync_points import checked_points, clock_from_points, locate
from intraop.alignment.video_index import VideoIndex
from intraop.alignment.video_notes import alignment_notes
from intraop.datamodel.alignment import CORNER_COLUMNS, STATUSES, Alignment
from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.errors import InputError, NoMatchError
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.settings.alignment import MAX_GAZE_TO_SCENE_S, AlignmentSettings
from intraop.datamodel.video import FrameSource

_ON, _OFF, _LOST, _UNMAPPED = range(len(STATUSES))
_DEFAULTS = AlignmentSettings()
_CHUNK = 100_000
_EDGE_S = 0.1
_NO_MATCH = (
    "no match: the scene video shows no monitor playing this laparoscopic video, or too little "
    "of one to tell the time by. Check that both recordings are of the same operation. If they "
    "are, add a moment seen on both to decisions/sync_points.csv, and if need be a monitor's "
    "corners to decisions/monitor_corners.csv."
)

_Followed = list[tuple[HeadPath, dict[int, MonitorPath]]]


def align_gaze(
    gaze: Gaze,
    scenes: Sequence[FrameSource | None],
    video: FrameSource,
    index: VideoIndex,
    settings: AlignmentSettings = _DEFAULTS,
    *,
    gaze_to_scene_s: float | None = None,
    sync_points: tuple[ArrayLike, ArrayLike] | None = None,
    corners: pd.DataFrame | None = None,
    progress: Progress = no_progress,
) -> Alignment:
    """Find the video on the monitors in the scene videos, and map every gaze sample onto it.

    `scenes` has one scene video for each of the gaze's segments, in the recording's time.
    `gaze_to_scene_s` is the wearer's delay, or None to estimate it. `sync_points` is the same
    moments in gaze time and in video time, each good to about half a second. `corners` has
    `time_s`, `monitor` and `CORNER_COLUMNS`. Raises `NoMatchError` if the evidence is weak.
    """
    scene: FrameSource | None
    scene = require_scene(scenes)
    if gaze_to_scene_s is not None and not abs(gaze_to_scene_s) <= MAX_GAZE_TO_SCENE_S:
        raise InputError(
            f"gaze_to_scene_s is {gaze_to_scene_s:g}. Give it in seconds, within "
            f"±{MAX_GAZE_TO_SCENE_S}: 60 ms is 0.06."
        )
    lens = Lens.of(gaze, scene.size_px)
    time_s, fractions = gaze.samples["time_s"].to_numpy(), gaze.samples[["x", "y"]].to_numpy()
    usable = (np.abs(fractions - 0.5) < 0.6).all(axis=1)  # the lens is not calibrated beyond this
    if not usable.any():
        raise InputError("the glasses never saw the eyes, so there is no gaze to map.")
    rays = GazeRays(time_s[usable], lens.gaze_rays(fractions[usable]))
    marks = [] if corners is None else _marks(corners, lens, scene.size_px[0], video.size_px)
    points = np.empty((2, 0)) if sync_points is None else checked_points(*sync_points)

    def report(task: str, at_s: float) -> None:
        progress(task, min(max((at_s - time_s[0]) / (np.ptp(time_s) or 1), 0), 1))

    stretches = []
    spans_s = [(segment.start_s, segment.end_s) for segment in gaze.segments]
    in_segment = locate(points[0], spans_s)
    for number, (span_s, scene) in enumerate(zip(spans_s, scenes, strict=True)):
        given = _given_clocks(points[:, in_segment == number], span_s, index)
        runs = []
        if scene is not None:
            search = SceneSearch(scene, lens, gaze.gyroscope, video, index)
            locks = [lock for lock, _ in given.values()]
            covering = SceneRuns(search, rays, marks, locks, report)
            runs = covering.cover(span_s[0], scene.duration_s, range(len(index.parts)))
        by_part = {part: list(group) for part, group in groupby(runs, lambda run: run.part)}
        for part in sorted({*by_part, *given}):
            by_points = given[part][1] if part in given else None
            stretches.append(Stretch(span_s, index.parts[part], by_part.get(part, []), by_points))

    runs = [run for stretch in stretches for run in stretch.runs]
    if not any(run.sightings for run in runs):
        raise NoMatchError(_NO_MATCH)
    numbers = number_monitors(runs)
    matches = match_table(stretches, numbers)
    latency_s = latencies(matches)
    matches = matches.assign(offset_s=matches["offset_s"] + matches["monitor"].map(latency_s))
    matches = matches.dropna()
    delay = gaze_delay(rays, [run.head for run in runs], gaze_to_scene_s)
    pieces = [
        piece
        for place, stretch in enumerate(stretches)
        for piece in replace(
            stretch, span_s=tuple(np.array(stretch.span_s) - delay.applied_s + [0, 1e-6])
        ).clock(matches[matches["stretch"] == place])
    ]
    if not pieces:
        raise NoMatchError(_NO_MATCH)
    scene_clock = Clock(tuple(pieces))
    clock = Clock((ClockSegment(-delay.applied_s, 0.0, "reference", 0.0),)).then(scene_clock)

    followed = _followed(runs, numbers)
    scene_s = rays.time_s - delay.applied_s
    mapped = np.full((len(time_s), 5), np.nan)
    mapped[usable] = _map(scene_s, rays.rays, followed, video.size_px, settings.max_error_deg)
    video_s = clock.convert(time_s)
    unclocked = np.isnan(video_s) | contradicted(time_s - delay.applied_s, matches, scene_clock)
    mapped[unclocked] = np.nan
    status = np.where(
        np.isnan(fractions).any(axis=1), _LOST, np.nan_to_num(mapped[:, 0], nan=_UNMAPPED)
    )
    track = pd.DataFrame(
        {
            "time_s": video_s,
            "x_px": mapped[:, 1],
            "y_px": mapped[:, 2],
            "recording_time_s": time_s,
            "status": np.array(STATUSES, dtype=object)[status.astype(int)],
            "monitor": mapped[:, 3],
            "px_per_deg": mapped[:, 4] if lens.calibrated else np.nan,
        }
    )
    residuals = pd.DataFrame(
        {
            "time_s": matches["time_s"] + delay.applied_s,
            "residual_s": residuals_s(matches, scene_clock),
        }
    )
    monitors = _monitor_table(followed, track, latency_s, video.size_px, lens.calibrated)
    alignment = Alignment(track, clock, residuals.dropna(ignore_index=True), monitors, delay)
    notes = alignment_notes(
        alignment, gaze, index.parts, points, given_delay=gaze_to_scene_s is not None
    )
    return replace(alignment, notes=notes)


def require_scene(scenes: Sequence[FrameSource | None]) -> FrameSource:
    """The first scene video. Call this before indexing a long video, to fail early."""
    scene = next((each for each in scenes if each is not None), None)
    if scene is None:
        raise InputError(
            "the gaze recording has no scene video, so its gaze cannot be mapped onto the "
            "monitors. Give the glasses' own recording folder, with the video in it."
        )
    return scene


def _marks(
    corners: pd.DataFrame, lens: Lens, width_px: int, video_px: tuple[int, int]
) -> list[Mark]:
    box = np.array([0.0, 0, *video_px])
    marks = []
    for _, row in corners.iterrows():
        rays = lens.rays(row[CORNER_COLUMNS].to_numpy(float).reshape(4, 2), width_px)
        pose, _ = cv2.findHomography(box_corners(box), rays[:, :2] / rays[:, 2:])
        marks.append(Mark(float(row["time_s"]), int(row["monitor"]), Picture(pose, box, 0)))
    return marks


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


def _followed(runs: list[Run], numbers: list[int]) -> _Followed:
    """For each run, the head's path and each monitor's."""
    monitor_of = iter(numbers)
    followed = []
    for run in runs:
        rows: dict[int, list[np.ndarray]] = {}
        for sighting in run.sightings:
            rows.setdefault(next(monitor_of), []).append(sighting.poses)
        followed.append(
            (run.head, {n: MonitorPath.of(np.vstack(each)) for n, each in rows.items()})
        )
    return followed


def _map(
    time_s: np.ndarray,
    rays: np.ndarray,
    followed: _Followed,
    video_px: tuple[int, int],
    max_error_deg: float,
) -> np.ndarray:
    """Rows of the status, x, y, the monitor and its pixels per degree; NaN where not known."""
    mapped = np.full((len(time_s), 5), np.nan)
    for head, monitors in followed:
        first, stop = np.searchsorted(time_s, [head.time_s[0] - _EDGE_S, head.time_s[-1] + _EDGE_S])
        for start in range(first, stop, _CHUNK) if monitors else ():
            chunk = slice(start, min(start + _CHUNK, stop))
            landings = {
                number: land(time_s[chunk], rays[chunk], head, monitor, video_px, max_error_deg)
                for number, monitor in monitors.items()
            }
            remembered = np.array([each.remembered for each in landings.values()])
            off = np.array([each.off for each in landings.values()])
            rows = mapped[chunk]
            rows[(off | ~remembered).all(axis=0) & remembered.any(axis=0), 0] = _OFF
            for number, each in landings.items():
                rows[each.on, 0], rows[each.on, 3] = _ON, number
                rows[each.on, 1:3], rows[each.on, 4] = (
                    each.points_px[each.on],
                    each.px_per_deg[each.on],
                )
    return mapped


def _monitor_table(
    followed: _Followed,
    track: pd.DataFrame,
    latency_s: pd.Series,
    video_px: tuple[int, int],
    calibrated: bool,
) -> pd.DataFrame:
    seen = pd.concat(
        pd.DataFrame(
            {
                "monitor": number,
                "magnification": path.magnification(video_px),
                "px_per_deg": path.px_per_deg() if calibrated else np.nan,
            }
        )
        for _, monitors in followed
        for number, path in monitors.items()
    )
    table = seen.groupby("monitor", as_index=False).median()
    table.insert(1, "latency_s", table["monitor"].map(latency_s))
    shares = track["monitor"].value_counts(normalize=True)
    return table.assign(
        share=shares.reindex(table["monitor"], fill_value=0.0 if len(shares) else np.nan).to_numpy()
    )
