"""The unbroken stretches of a recording, and the bounded sample that models are fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from intraop.datamodel.eeg import SampleRun
from intraop.datamodel.intervals import Intervals
from intraop.workload.signals import Signal

_PIECE_S = 8.0


def stretches(runs: Sequence[SampleRun], within: Intervals) -> list[SampleRun]:
    """The parts of the runs that lie within the intervals."""
    parts = []
    for run in runs:
        if run.stop == run.first:
            continue
        sample_s = (run.end_s - run.start_s) / (run.stop - run.first)
        bounds_s = np.clip(within.bounds_s, run.start_s, run.end_s)
        bounds_s = bounds_s[bounds_s[:, 0] < bounds_s[:, 1]]
        for start_s, end_s in bounds_s.tolist():
            first, stop = (round((time_s - run.start_s) / sample_s) for time_s in (start_s, end_s))
            if stop > first:
                parts.append(SampleRun(run.first + first, run.first + stop, start_s, end_s))
    return parts


@dataclass(frozen=True)
class Piece:
    """A few seconds of one stretch, as shares of its length, so that they hold at every rate."""

    stretch: int
    start: float
    end: float

    def read(self, signals: Sequence[Signal]) -> np.ndarray:
        signal = signals[self.stretch]
        return signal.read(round(self.start * signal.n_samples), round(self.end * signal.n_samples))


def spread_pieces(runs: Sequence[SampleRun], total_s: float) -> list[Piece]:
    """About `total_s` of the stretches, evenly spread; all of them if they are no longer."""
    durations_s = [run.end_s - run.start_s for run in runs]
    if sum(durations_s) <= total_s:
        return [Piece(number, 0, 1) for number in range(len(runs))]
    pieces = [
        Piece(number, *shares)
        for number, duration_s in enumerate(durations_s)
        for shares in pairwise(np.linspace(0, 1, max(1, round(duration_s / _PIECE_S)) + 1).tolist())
    ]
    count = round(len(pieces) * total_s / sum(durations_s))
    return [pieces[int((number + 0.5) * len(pieces) / count)] for number in range(count)]
