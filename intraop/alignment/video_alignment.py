"""Gaze onto the laparoscope's video, in time and in space, with no markers."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from intraop.alignment.features import Picture
from intraop.alignment.gaze_delay import gaze_delay
from intraop.alignment.gaze_mapping import follow, map_rays, monitor_table
from intraop.alignment.lens import Lens, box_corners
from intraop.alignment.monitor_identity import number_monitors
from intraop.alignment.scene_clock import latencies
from intraop.alignment.scene_tracking import GazeRays, Mark
from intraop.alignment.stretches import (
    confirmed,
    find_stretches,
    joined,
    match_table,
    on_promptest,
    residuals_s,
)
from intraop.alignment.sync_points import checked_points
from intraop.alignment.video_index import VideoIndex
from intraop.alignment.video_notes import alignment_notes
from intraop.datamodel.alignment import CORNER_COLUMNS, Alignment
from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.errors import InputError, NoMatchError
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.settings.alignment import MAX_GAZE_TO_SCENE_S, AlignmentSettings
from intraop.datamodel.video import FrameSource

_DEFAULTS = AlignmentSettings()
_NO_MATCH = (
    "no match: the scene video shows no monitor playing this laparoscopic video, or too little "
    "of one to tell the time by. Check that both recordings are of the same operation. If they "
    "are, add a moment seen on both to decisions/sync_points.csv, and if need be a monitor's "
    "corners to decisions/monitor_corners.csv."
)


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

    with threadpool_limits(1):  # idle BLAS threads spin, and take a core from the decoders
        stretches = find_stretches(gaze, scenes, video, index, lens, rays, marks, points, progress)
    runs = [run for stretch in stretches for run in stretch.runs]
    if not any(run.sightings for run in runs):
        raise NoMatchError(_NO_MATCH)

    numbers = number_monitors(runs, video.size_px)
    matches = match_table(stretches, numbers)
    latency_s = latencies(matches)
    matches = on_promptest(matches, latency_s)
    delay = gaze_delay(rays, [run.head for run in runs], gaze_to_scene_s)
    pieces = [
        piece
        for place, stretch in enumerate(stretches)
        for piece in stretch.clock(matches[matches["stretch"] == place], delay.applied_s)
    ]
    if not pieces:
        raise NoMatchError(_NO_MATCH)
    scene_clock = joined(pieces)
    clock = Clock((ClockSegment(-delay.applied_s, 0.0, "reference", 0.0),)).then(scene_clock)

    followed = follow(runs, numbers)
    scene_s = rays.time_s - delay.applied_s
    timed = np.isfinite(clock.convert(rays.time_s)) & confirmed(scene_s, matches, scene_clock)
    mapped = map_rays(
        scene_s[timed], rays.rays[timed], followed, video.size_px, settings.max_error_deg
    )
    track = mapped.set_axis(np.flatnonzero(usable)[timed]).reindex(range(len(time_s)))
    track["status"] = (
        track["status"].fillna("unmapped").mask(np.isnan(fractions).any(axis=1), "lost")
    )
    track.insert(0, "time_s", clock.convert(time_s))
    track.insert(3, "recording_time_s", time_s)
    monitors = monitor_table(followed, track, latency_s, video.size_px)
    if not lens.calibrated:
        track["px_per_deg"] = monitors["px_per_deg"] = np.nan
    residuals = {
        "time_s": matches["time_s"] + delay.applied_s,
        "residual_s": residuals_s(matches, scene_clock),
    }
    found = Alignment(
        track, clock, pd.DataFrame(residuals).dropna(ignore_index=True), monitors, delay
    )
    notes = alignment_notes(
        found, gaze, index.parts, points, given_delay=gaze_to_scene_s is not None
    )
    return replace(found, notes=notes)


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
