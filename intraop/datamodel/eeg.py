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
    adrift: bool = False
    """Whether it is unknown how long after the previous run this one began."""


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
    steps_uv: tuple[float, ...] = ()
    """The unit that each channel is stored in, so that a copy can hold the very same values."""

    @property
    def valid(self) -> Intervals:
        return Intervals([(run.start_s, run.end_s) for run in self.runs])

    @property
    def pieces(self) -> tuple[tuple[float, float], ...]:
        """The stretches between pauses of unknown length. Each has a clock offset of its own."""
        pieces: list[tuple[float, float]] = []
        for run in self.runs:
            start_s = pieces.pop()[0] if pieces and not run.adrift else run.start_s
            pieces.append((start_s, run.end_s))
        return tuple(pieces)
