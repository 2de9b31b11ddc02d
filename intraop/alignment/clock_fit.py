"""Fitting a clock to moments that two devices both saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from intraop.datamodel.clocks import Clock, ClockSegment

Span = tuple[float, float]

MAX_DRIFT_PPM = 1000.0
"""Quartz clocks differ by tens of ppm, and by a few hundred at worst."""
_DRIFT_SPAN_S = 600.0
_DRIFT_SE_PPM = 100.0
_FOLDS = 5


@dataclass(frozen=True)
class ClockMatch:
    """A clock, and how far each matched moment lies from it."""

    clock: Clock
    residuals: pd.DataFrame
    """`time_s` (source time) and `residual_s` (target time seen, less the clock's)."""


@dataclass(frozen=True)
class Matches:
    """Moments on both clocks, in order, from a `span` of source time that one line describes."""

    source_s: np.ndarray
    target_s: np.ndarray
    method: str
    span: Span
    self_checking: bool = True
    """False if the offset rests on something whose error the matches cannot show."""

    def __len__(self) -> int:
        return len(self.source_s)

    @property
    def offsets_s(self) -> np.ndarray:
        return self.target_s - self.source_s


def fit_clock(pieces: Sequence[Matches]) -> ClockMatch:
    """A segment for each piece. One too short to show its drift takes the others', or none."""
    own = [_own_drift(piece) for piece in pieces]
    known = [
        (drift, np.ptp(piece.source_s) ** 2)
        for piece, drift in zip(pieces, own, strict=True)
        if drift is not None
    ]
    shared = float(np.average([d for d, _ in known], weights=[w for _, w in known])) if known else 0
    segments, times_s, residuals_s = [], [np.empty(0)], [np.empty(0)]
    for piece, drift in zip(pieces, own, strict=True):
        fixed = shared if drift is None else None
        offset_s, slope = _line(piece.source_s, piece.offsets_s, fixed)
        error_s = _held_out_error_s(piece, fixed) if piece.self_checking else math.nan
        segments.append(ClockSegment(offset_s, 1e6 * slope, piece.method, error_s, *piece.span))
        times_s.append(piece.source_s)
        residuals_s.append(piece.offsets_s - offset_s - slope * piece.source_s)
    residuals = {"time_s": np.concatenate(times_s), "residual_s": np.concatenate(residuals_s)}
    return ClockMatch(Clock(tuple(segments)), pd.DataFrame(residuals))


def inside(time_s: np.ndarray, span: Span) -> np.ndarray:
    return time_s[(time_s >= span[0]) & (time_s < span[1])]


def nearest(sorted_s: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """For each time, the closest of the sorted times."""
    return sorted_s[np.searchsorted((sorted_s[1:] + sorted_s[:-1]) / 2, time_s)]


def follow(
    source_s: np.ndarray, target_s: np.ndarray, start: ClockSegment, gate_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pair two sorted series of events, outwards from the stretch in which `start` is right.

    The reach doubles, and the line is fitted again each time, so that drift never outruns the gate.
    """
    offset_s, slope = start.offset_s, start.drift_ppm / 1e6
    distance_s = np.abs(source_s - (start.start_s + start.end_s) / 2)
    reach_s = max((start.end_s - start.start_s) / 2, 1.0)
    last_s = 4 * max(distance_s.max(), reach_s)
    while reach_s < last_s:
        near_s = source_s[distance_s <= reach_s]
        expected_s = offset_s + (1 + slope) * near_s
        found_s = nearest(target_s, expected_s)
        miss_s = np.abs(found_s - expected_s)
        kept = np.flatnonzero(miss_s <= gate_s)
        kept = kept[np.argsort(miss_s[kept])]
        kept = kept[np.unique(found_s[kept], return_index=True)[1]]  # one partner each
        near_s, found_s = near_s[kept], found_s[kept]
        if len(kept):
            settled = len(kept) >= 3 and np.ptp(near_s) > 200 * gate_s
            offset_s, slope = _line(near_s, found_s - near_s, None if settled else slope)
        reach_s *= 2
    if abs(slope) * 1e6 > MAX_DRIFT_PPM and np.ptp(near_s) * abs(slope) > gate_s:
        return near_s[:0], found_s[:0]
    return near_s, found_s


def _line(source_s: np.ndarray, offsets_s: np.ndarray, slope: float | None) -> tuple[float, float]:
    """Intercept and slope by least squares, or only the intercept if the slope is given."""
    if slope is None:
        centred_s = source_s - source_s.mean()
        slope = float(centred_s @ (offsets_s - offsets_s.mean()) / (centred_s @ centred_s))
    return float(np.mean(offsets_s - slope * source_s)), slope


def _own_drift(piece: Matches) -> float | None:
    """The slope of the offsets, if carrying it over the whole piece is safer than ignoring it."""
    covered_s = np.ptp(piece.source_s)
    if covered_s == 0:
        return None
    offset_s, slope = _line(piece.source_s, piece.offsets_s, None)
    if abs(slope) * 1e6 > MAX_DRIFT_PPM:
        return None
    if covered_s >= _DRIFT_SPAN_S:
        return slope
    if len(piece) < 5:
        return slope if covered_s >= (piece.span[1] - piece.span[0]) / 2 else None
    scatter_s = np.std(piece.offsets_s - offset_s - slope * piece.source_s, ddof=2)
    standard_error = scatter_s / (np.std(piece.source_s) * math.sqrt(len(piece)))
    return slope if standard_error < max(_DRIFT_SE_PPM / 1e6, abs(slope) / 3) else None


def _held_out_error_s(piece: Matches, slope: float | None) -> float:
    """Hold out each fifth of the matches in turn: the RMS of the others' mean miss on it."""
    misses_s = []
    for fold in np.array_split(np.arange(len(piece)), min(_FOLDS, len(piece))):
        source_s, offsets_s = np.delete(piece.source_s, fold), np.delete(piece.offsets_s, fold)
        if len(np.unique(source_s)) < (2 if slope is None else 1):
            return math.nan
        offset_s, fitted = _line(source_s, offsets_s, slope)
        misses_s.append(np.mean(piece.offsets_s[fold] - offset_s - fitted * piece.source_s[fold]))
    return float(np.sqrt(np.mean(np.square(misses_s))))
