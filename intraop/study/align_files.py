"""From a gaze recording and a video on disk to mapped gaze."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from numpy.typing import ArrayLike

from intraop.alignment.scene_clock import session_clock
from intraop.alignment.video_alignment import align_gaze, require_scene
from intraop.alignment.video_index import index_video
from intraop.datamodel.alignment import Alignment
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.settings.alignment import AlignmentSettings
from intraop.datamodel.video import FrameSource
from intraop.io.gaze import read_gaze
from intraop.io.video import Video, open_scene, open_video
from intraop.io.video_writer import write_video
from intraop.report.gaze_overlay import overlay_frames

_DEFAULTS = AlignmentSettings()


def align_files(
    recording: Path | str,
    video: Path | str,
    settings: AlignmentSettings = _DEFAULTS,
    *,
    gaze_to_scene_s: float | None = None,
    sync_points: tuple[ArrayLike, ArrayLike] | None = None,
    corners: pd.DataFrame | None = None,
    overlay: Path | str | None = None,
    progress: Progress = no_progress,
) -> Alignment:
    """What `intraop align` does. See `align_gaze` for the options.

    The track's `time_s` and the clock are in session time, which runs on while the recorder is
    paused between parts. `overlay` names an MP4 file to write with gaze drawn on the video.
    """
    gaze, laparoscope = read_gaze(recording), open_video(video)
    scenes = open_scenes(gaze)
    require_scene(scenes)
    found = align_gaze(
        gaze,
        scenes,
        laparoscope,
        index_video(laparoscope, progress),
        settings,
        gaze_to_scene_s=gaze_to_scene_s,
        sync_points=sync_points,
        corners=corners,
        progress=progress,
    )
    if overlay:
        write_overlay(overlay, laparoscope, found.track, progress)
    clock = found.clock.then(session_clock(laparoscope.parts, found.clock))
    # Samples with no video, before it starts or in a pause, still have a time in the session.
    recording_s = found.track["recording_time_s"].to_numpy()
    offset_s = pd.Series(clock.convert(recording_s) - recording_s, recording_s)
    session_s = recording_s + offset_s.interpolate("index", limit_direction="both").to_numpy()
    damaged = [f"Scene video: {note}" for scene in scenes if scene for note in scene.notes]
    notes = (*gaze.notes, *laparoscope.notes, *damaged, *found.notes)
    track = found.track.assign(time_s=session_s)
    if len(laparoscope.parts) > 1:  # other tracks of this video know nothing of its pauses
        track["video_time_s"] = found.track["time_s"]
    return replace(found, track=track, clock=clock, notes=notes)


def open_scenes(gaze: Gaze) -> list[Video | None]:
    """The scene video of each segment, in the recording's time."""
    return [
        open_scene(segment.scene_video, segment.scene_zero_s) if segment.scene_video else None
        for segment in gaze.segments
    ]


def write_overlay(
    path: Path | str, video: FrameSource, track: pd.DataFrame, progress: Progress = no_progress
) -> None:
    """Write the video with a track in video time drawn on it. Keep it out of shared results."""
    write_video(path, overlay_frames(video, track, progress), crf=23)
