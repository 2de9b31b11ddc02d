"""What the user states about one operation: a row of sessions.csv, and its sync points."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

Stream = Literal["video", "eeg", "gaze", "assistant_gaze"]
STREAMS: tuple[Stream, ...] = get_args(Stream)
"""In order of precedence: the first that a session has defines its session time."""
WEARERS: tuple[Stream, ...] = ("gaze", "assistant_gaze")
STREAM_NAMES = {
    "video": "the video",
    "eeg": "the EEG",
    "gaze": "the surgeon's gaze",
    "assistant_gaze": "the assistant's gaze",
}


@dataclass(frozen=True)
class SessionRow:
    """Fields are the columns of sessions.csv."""

    session: str
    pair: str = ""
    condition: str = ""
    order: float | None = None
    surgeon: str = ""
    assistant: str = ""
    assistive_monitor: int | None = None
    eeg: Path | None = None
    gaze: Path | None = None
    assistant_gaze: Path | None = None
    video: Path | None = None
    phases: Path | None = None
    events: Path | None = None
    prediction: Path | None = None
    eeg_stream: str = ""
    gaze_recording: str = ""
    assistant_gaze_recording: str = ""
    phases_clock: str = ""
    events_clock: str = ""
    gaze_to_scene_s: float | None = None
    assistant_gaze_to_scene_s: float | None = None

    @property
    def streams(self) -> tuple[Stream, ...]:
        return tuple(stream for stream in STREAMS if getattr(self, stream))


@dataclass(frozen=True)
class SyncPoint:
    """One moment on two devices' own clocks."""

    stream: str
    time_s: float
    other_stream: str
    other_time_s: float
