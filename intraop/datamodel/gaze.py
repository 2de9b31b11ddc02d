"""An eye-tracker recording, and the scene camera that its gaze refers to."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from intraop.datamodel.intervals import Intervals


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with OpenCV's distortion model."""

    size_px: tuple[int, int]
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    distortion: tuple[float, ...] = ()
    """In OpenCV's order: k1, k2, p1, p2, k3, ..."""


@dataclass(frozen=True)
class GazeSegment:
    """A stretch recorded without a pause, in the recording's own time."""

    start_s: float
    end_s: float
    scene_video: Path | None = None
    scene_zero_s: float = 0.0
    """Recording time at which the scene video's presentation time is zero."""


def _table(*columns: str) -> pd.DataFrame:
    return pd.DataFrame(columns=list(columns), dtype=float)


@dataclass(frozen=True)
class Gaze:
    """Gaze and pupils, in the recording's own time, which runs on through pauses."""

    samples: pd.DataFrame
    """`time_s` (strictly rising), `x, y` (fractions of the image, origin top left),
    `pupil_left_mm, pupil_right_mm`, and `azimuth_deg, elevation_deg` (right and up are positive,
    relative to the head or the screen). Lost or unknown values are NaN."""
    segments: tuple[GazeSegment, ...]
    device: str
    camera: Camera | None = None
    gyroscope: pd.DataFrame = field(
        default_factory=lambda: _table("time_s", "yaw_deg_s", "pitch_deg_s", "roll_deg_s")
    )
    """Head rotation. Turning right, tilting up and rolling towards the right ear are positive."""
    sync_edges: pd.DataFrame = field(default_factory=lambda: _table("time_s", "level", "outgoing"))
    """Changes of level on the sync port; `level` and `outgoing` are 0 or 1."""
    events: pd.DataFrame = field(default_factory=lambda: _table("time_s", "event"))
    shared_zero_s: float | None = None
    """The shared (XDF) clock's reading at this stream's time zero."""
    notes: tuple[str, ...] = ()
    """What the reader did that the user should know. Shareable."""

    @property
    def recorded(self) -> Intervals:
        """When the device was recording, whether or not it saw the eyes."""
        return Intervals([(segment.start_s, segment.end_s) for segment in self.segments])
