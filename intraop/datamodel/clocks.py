"""Maps from one device's time to another's."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from intraop.datamodel.intervals import Intervals


@dataclass(frozen=True)
class ClockSegment:
    """`target time = offset_s + (1 + drift_ppm / 1e6) * source time`, from start_s to end_s.

    `start_s` and `end_s` are source times. `error_s` is NaN when it cannot be estimated.
    """

    offset_s: float
    drift_ppm: float
    method: str
    error_s: float = math.nan
    start_s: float = -math.inf
    end_s: float = math.inf

    @property
    def rate(self) -> float:
        return 1 + self.drift_ppm / 1e6

    def inverse(self) -> "ClockSegment":
        return replace(
            self,
            offset_s=-self.offset_s / self.rate,
            drift_ppm=-self.drift_ppm / self.rate,
            start_s=self.offset_s + self.rate * self.start_s,
            end_s=self.offset_s + self.rate * self.end_s,
        )


@dataclass(frozen=True)
class Clock:
    """A piecewise-linear map between two clocks. Time outside every segment has no image."""

    segments: tuple[ClockSegment, ...]

    @classmethod
    def identity(cls) -> "Clock":
        return cls((ClockSegment(0.0, 0.0, "reference", 0.0),))

    @property
    def domain(self) -> Intervals:
        return Intervals([(segment.start_s, segment.end_s) for segment in self.segments])

    def convert(self, time_s: ArrayLike) -> np.ndarray:
        """Target times, NaN where no segment applies."""
        source_s = np.asarray(time_s, dtype=float)
        target_s = np.full(source_s.shape, np.nan)
        for segment in self.segments:
            inside = (source_s >= segment.start_s) & (source_s < segment.end_s)
            target_s[inside] = segment.offset_s + segment.rate * source_s[inside]
        return target_s

    def convert_intervals(self, intervals: Intervals) -> Intervals:
        converted = Intervals()
        for segment in self.segments:
            inside = intervals & Intervals([(segment.start_s, segment.end_s)])
            converted |= Intervals(segment.offset_s + segment.rate * inside.bounds_s)
        return converted

    def inverse(self) -> "Clock":
        return Clock(tuple(segment.inverse() for segment in self.segments))

    def then(self, other: "Clock") -> "Clock":
        """This map followed by `other`. Their errors add in quadrature."""
        joined = []
        for first in self.segments:
            for second in other.segments:
                start_s = max(first.start_s, (second.start_s - first.offset_s) / first.rate)
                end_s = min(first.end_s, (second.end_s - first.offset_s) / first.rate)
                if start_s >= end_s:
                    continue
                methods = [m for m in (first.method, second.method) if m != "reference"]
                joined.append(
                    ClockSegment(
                        offset_s=second.offset_s + second.rate * first.offset_s,
                        drift_ppm=first.drift_ppm + first.rate * second.drift_ppm,
                        method="+".join(dict.fromkeys(methods)) or "reference",
                        error_s=math.hypot(first.error_s, second.error_s),
                        start_s=start_s,
                        end_s=end_s,
                    )
                )
        return Clock(tuple(sorted(joined, key=lambda segment: segment.start_s)))
