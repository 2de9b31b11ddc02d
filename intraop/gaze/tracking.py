"""When the tracker saw the eyes, and which of its gaps are blinks."""

from dataclasses import dataclass

import numpy as np

from intraop.datamodel.intervals import Intervals, true_runs

MIN_GAP_S = 0.075
"""A shorter gap is never tracking loss: it is a dropout, or a quick blink."""
MIN_BLINK_S = 0.045
"""Glasses 3 see the pupil through most of a blink, and lose it for as little as 50 ms."""
_MIN_BLINK_STEPS = 3.5
_FLICKER_S = 0.045


@dataclass(frozen=True)
class Sampling:
    """Sample times, and the stretches over which they come regularly."""

    time_s: np.ndarray
    step_s: float
    stretches: np.ndarray
    """(first, stop) indices. A pause or a hole in the timestamps ends a stretch."""

    @classmethod
    def of(cls, time_s: np.ndarray, recorded: Intervals) -> "Sampling":
        steps_s = np.diff(time_s)
        typical_s = np.median(steps_s)
        # Timestamps rounded to milliseconds bias the median, and holes the plain mean.
        step_s = float(steps_s[steps_s < 1.6 * typical_s].mean())
        hole = (steps_s > step_s + max(MIN_GAP_S, step_s / 2)) | (
            np.diff(recorded.index_of(time_s)) != 0
        )
        cuts = np.r_[0, np.flatnonzero(hole) + 1, len(time_s)]
        return cls(time_s, step_s, np.column_stack([cuts[:-1], cuts[1:]]))

    def runs(self, mask: np.ndarray) -> np.ndarray:
        """(first, stop) indices of each run of True, cut where a stretch ends."""
        cuts = self.stretches[1:, 0]
        cuts = cuts[mask[cuts - 1] & mask[cuts]]
        return np.sort(np.r_[true_runs(mask).ravel(), cuts, cuts]).reshape(-1, 2)

    def bounds_s(self, runs: np.ndarray) -> np.ndarray:
        """Each run's start and end, half a step beyond its samples."""
        return self.time_s[runs - [0, 1]] + np.array([-0.5, 0.5]) * self.step_s

    def where(self, mask: np.ndarray) -> Intervals:
        return Intervals(self.bounds_s(self.runs(mask)))


def bridged(intervals: Intervals, gap_s: float) -> Intervals:
    """The intervals, joined across gaps shorter than `gap_s`."""
    return ~(~intervals).at_least(gap_s)


def find_blinks(sampling: Sampling, seen: np.ndarray, max_blink_s: float) -> Intervals:
    """Times at which both eyes were lost for 45 ms to `max_blink_s`, and seen before and after.

    A blink under 75 ms needs four lost samples. A few stray samples inside a gap do not split it.
    Samples that are absent from the file are lost data, so a gap that touches a pause, a hole or
    the recording's end is no blink.
    """
    gaps = bridged(sampling.where(~seen).at_least(MIN_BLINK_S), _FLICKER_S)
    shortest_s = min(_MIN_BLINK_STEPS * sampling.step_s, MIN_GAP_S)
    sampled = sampling.where(np.ones(len(seen), dtype=bool))
    flanks_s = gaps.bounds_s + np.array([-0.5, 0.5]) * sampling.step_s
    enclosed = sampled.contains(flanks_s).all(axis=1)
    brief = (gaps.durations_s >= shortest_s) & (gaps.durations_s <= max_blink_s)
    return Intervals(gaps.bounds_s[enclosed & brief])


def followed(sampling: Sampling, seen: np.ndarray, blinks: Intervals) -> Intervals:
    """When a signal was there, through blinks and dropouts but not through tracking loss."""
    return bridged(sampling.where(seen) | blinks, MIN_GAP_S) if seen.any() else Intervals()
