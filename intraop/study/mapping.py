"""The steps that map a wearer's gaze onto the laparoscopic video."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from intraop import alignment, io
from intraop.datamodel.alignment import Alignment, GazeDelay
from intraop.datamodel.clocks import Clock
from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.progress import Progress
from intraop.datamodel.sessions import WEARERS
from intraop.datamodel.settings.alignment import AlignmentSettings, GazeToScene
from intraop.datamodel.video import TRACK_COLUMNS, FrameSource
from intraop.study.plan import Plan
from intraop.study.steps import Files, Step
from intraop.study.streams import Streams

Points = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class AlignmentSummary:
    """An alignment without its track, which a rerun need not load."""

    clock: Clock
    residuals: pd.DataFrame
    monitors: pd.DataFrame
    gaze_to_scene: GazeDelay
    on_screen_share: float
    notes: tuple[str, ...]


def sync_times_s(plan: Plan, source: str, target: str) -> Points | None:
    """The user's moments on these two clocks, whichever way round they were typed."""
    moments = [
        {point.stream: point.time_s, point.other_stream: point.other_time_s}
        for point in plan.sync_points
    ]
    pairs = sorted((m[source], m[target]) for m in moments if m.keys() == {source, target})
    return (np.array(pairs)[:, 0], np.array(pairs)[:, 1]) if pairs else None


class Mapping:
    def __init__(self, streams: Streams) -> None:
        self._streams, self._plan, self._row = streams, streams.plan, streams.row
        self._scene_videos = cache(io.scene_videos)

    def scene_files(self, stream: str) -> list[Path]:
        """The scene videos that the session uses: none without a video to map onto."""
        if stream not in WEARERS or not (self._row.video and getattr(self._row, stream)):
            return []
        recording = getattr(self._row, f"{stream}_recording") or None
        try:
            return self._scene_videos(getattr(self._row, stream), recording=recording)
        except InputError:  # reported when the recording is read
            return []

    def possible(self, wearer: str) -> bool:
        return bool(self.scene_files(wearer))

    @property
    def index(self) -> Step["alignment.VideoIndex"]:
        streams = self._streams
        return streams.step("video_index", _index, streams.video, progress=streams.progress)

    @property
    def brightness(self) -> Step[pd.DataFrame]:
        return self._streams.step("brightness", lambda index: index.brightness, self.index)

    def alignment(self, wearer: str) -> Step[Alignment]:
        streams, settings = self._streams, self._plan.settings.alignment
        delays = settings.gaze_to_scene_s
        delay_s = getattr(self._row, f"{wearer}_to_scene_s")
        if delay_s is None:
            delay_s = delays.surgeon if wearer == "gaze" else delays.assistant
        return streams.step(
            f"{wearer}_alignment",
            _align,
            streams.gaze(wearer),
            Files(getattr(self._row, wearer), self.scene_files(wearer)),
            *(streams.video, self.index),
            # One wearer's delay must not rerun the other's alignment.
            settings.model_copy(update={"gaze_to_scene_s": GazeToScene()}),
            *(delay_s, sync_times_s(self._plan, wearer, "video")),
            self._plan.monitor_corners.get(wearer),
            progress=streams.progress,
        )

    def summary(self, wearer: str) -> AlignmentSummary:
        return self._streams.step(f"{wearer}_summary", _summary, self.alignment(wearer)).value

    def track(self, wearer: str) -> Step[pd.DataFrame]:
        return self._streams.step(f"{wearer}_track", _track, self.alignment(wearer), stored=False)

    def session_clock(self) -> Clock:
        """From video time to session time, which runs on through the recorder's pauses."""
        parts = self._streams.outline("video").pieces
        if len(parts) == 1:
            return Clock.identity()
        for wearer in filter(self.possible, WEARERS):
            try:
                return alignment.session_clock(parts, self.summary(wearer).clock)
            except InputError:  # reported with that wearer's results
                continue
        return alignment.session_clock(parts, Clock(()))


def _index(video: FrameSource, progress: Progress) -> "alignment.VideoIndex":
    return alignment.index_video(video, progress)


def _align(
    gaze: Gaze,
    _folder: Path,
    video: FrameSource,
    index: "alignment.VideoIndex",
    settings: AlignmentSettings,
    gaze_to_scene_s: float | None,
    sync_points: Points | None,
    corners: pd.DataFrame | None,
    progress: Progress,
) -> Alignment:
    from intraop.study.align_files import open_scenes

    return alignment.align_gaze(
        *(gaze, open_scenes(gaze), video, index, settings),
        gaze_to_scene_s=gaze_to_scene_s,
        sync_points=sync_points,
        corners=corners,
        progress=progress,
    )


def _summary(found: Alignment) -> AlignmentSummary:
    filmed = found.track["status"][found.track["time_s"].notna()]
    share = float((filmed == "on_screen").mean())
    return AlignmentSummary(
        found.clock, found.residuals, found.monitors, found.gaze_to_scene, share, found.notes
    )


def _track(found: Alignment) -> pd.DataFrame:
    return found.track[[*TRACK_COLUMNS, "px_per_deg"]].dropna(subset="time_s")
