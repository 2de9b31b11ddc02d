"""An EEG recording: an MNE object, and when each of its samples was taken."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from intraop.datamodel.intervals import Intervals

if TYPE_CHECKING:
    import mne


@dataclass(frozen=True)
class SampleRun:
    """Samples `first` up to `stop`, evenly spread over [start_s, end_s) with no gap."""

    first: int
    stop: int
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Eeg:
    """Scalp EEG. Its own time is seconds since the first sample, running on through pauses."""

    raw: "mne.io.BaseRaw"
    """Scalp channels only, under standard names, with positions where known. Often not loaded."""
    runs: tuple[SampleRun, ...]
    markers: pd.DataFrame
    """`time_s, marker`."""
    reference: str | None = None
    """The recording reference, if the file names a scalp electrode. It is seldom a channel."""
    shared_zero_s: float | None = None
    """The shared (XDF) clock's reading at this stream's time zero."""
    notes: tuple[str, ...] = ()
    """What the reader did that the user should know. Shareable."""

    @property
    def valid(self) -> Intervals:
        return Intervals([(run.start_s, run.end_s) for run in self.runs])
