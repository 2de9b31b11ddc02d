"""The clock from the glasses to the video, and each monitor's latency, from matched frames.

A match says only that the offset lies within one frame, so its error is flat over that frame and
repeats slowly as the two frame rates beat. A mean would be off by up to half a frame. The fit is
instead the line that passes through as many of the frames as it can.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from scipy.special import ndtr

from intraop.datamodel.clocks import Clock, ClockSegment

MIN_MATCHES = 8
_DRIFT_SPAN_S = 120.0
_MAX_DRIFT = 2e-3  # twice that of a 29.97 Hz video stamped as 30 Hz
_EDGE_S = 0.003
_GROUP = 11
_FOLDS = 5


def fit_pieces(matches: pd.DataFrame) -> list[ClockSegment]:
    """A line for `time_s, offset_s, frame_s`, or one for each side of a jump in the offset.

    Each spans the matches that agree with it. Matches that fit no line give none.
    """
    if len(matches) < MIN_MATCHES:
        return []
    time_s, offset_s, frame_s = matches[["time_s", "offset_s", "frame_s"]].to_numpy().T
    intercept_s, drift = _line(time_s, offset_s, frame_s)
    residual_s = offset_s - intercept_s - drift * time_s
    cut = _jump(residual_s, offset_s, float(np.median(frame_s)))
    if cut:
        return fit_pieces(matches[:cut]) + fit_pieces(matches[cut:])
    agree = agrees(residual_s, frame_s)
    if agree.sum() < max(MIN_MATCHES, 0.5 * len(agree)) or np.ptp(time_s[agree]) < 1:
        return []
    error_s = _error_s(time_s[agree], residual_s[agree], frame_s[agree], drift != 0)
    return [ClockSegment(intercept_s, 1e6 * drift, "video", error_s, *time_s[agree][[0, -1]])]


def agrees(residual_s: np.ndarray, frame_s: np.ndarray) -> np.ndarray:
    """Whether a match is the expected frame or its neighbour."""
    return np.abs(residual_s) < 1.5 * frame_s


def latencies(matches: pd.DataFrame) -> pd.Series:
    """How much later than the promptest each `monitor` shows the picture; NaN if not known.

    Monitors are compared within a `stretch`, in which one clock holds.
    """
    monitors = matches["monitor"].value_counts().index
    latency_s = pd.Series(np.nan, monitors)
    if monitors.empty:
        return latency_s
    latency_s[monitors[0]] = 0.0
    pieces = []
    for _, stretch in matches.groupby("stretch"):
        lines = fit_pieces(stretch[stretch["monitor"] == monitors[0]])
        if len(lines) == 1:
            lines = [replace(lines[0], start_s=-math.inf, end_s=math.inf)]
        for line in lines:
            shown_s = stretch["time_s"] + stretch["offset_s"]
            late_s = Clock((line,)).convert(stretch["time_s"]) - shown_s
            pieces.append(stretch.assign(late_s=late_s).dropna())
    for monitor in monitors[1:] if pieces else ():
        pairs = [piece[piece["monitor"].isin([monitors[0], monitor])] for piece in pieces]
        latency_s[monitor] = _latency_s(pairs, monitor)
    return latency_s - latency_s.min()


def _latency_s(pieces: list[pd.DataFrame], monitor: int) -> float:
    """The shift of one monitor's matches that lets a line through the most frames of both."""
    own = pd.concat(piece[piece["monitor"] == monitor] for piece in pieces)
    if len(own) < MIN_MATCHES:
        return math.nan
    late_s, frame_s = own[["late_s", "frame_s"]].to_numpy().T
    rough_s = _centre(late_s, frame_s)
    if agrees(late_s - rough_s, frame_s).sum() < max(MIN_MATCHES, 0.5 * len(own)):
        return math.nan
    shifts_s = np.append(rough_s + np.median(frame_s) * np.linspace(-1, 1, 41), 0)
    scores = np.zeros(len(shifts_s))
    for piece in pieces:
        values_s, moved = piece["late_s"].to_numpy(), (piece["monitor"] == monitor).to_numpy()
        if moved.any():
            scores += [_best(values_s - shift_s * moved, frame_s)[0] for shift_s in shifts_s]
    weights = _weights(scores, len(own))
    # Brief glimpses leave part of a frame open. If the monitors may be alike, they probably are.
    return 0.0 if weights[-1] > 0.1 else float(np.average(shifts_s[:-1], weights=weights[:-1]))


def session_clock(video_parts: Sequence[tuple[float, float]], gaze_to_video: Clock) -> Clock:
    """From video time to session time, which keeps running while the recorder is paused.

    The glasses' clock gives each pause between parts. A part that they did not see is taken to
    follow the one before it directly, and its method is `assumed`.
    """
    ends_s = [end_s for _, end_s in video_parts[:-1]]
    seen: dict[int, list[ClockSegment]] = {}
    for segment in gaze_to_video.inverse().segments:
        middle_s = np.clip([segment.start_s, segment.end_s], -1e9, 1e9).mean()
        seen.setdefault(int(np.searchsorted(ends_s, middle_s)), []).append(segment)
    segments = []
    offset_s, error_s, method = 0.0, 0.0, "reference"
    before: ClockSegment | None = None
    for part, (start_s, end_s) in enumerate(pairwise([-math.inf, *ends_s, math.inf])):
        if before and part in seen:
            after = seen[part][0]
            pause_s = after.offset_s - before.offset_s + (after.rate - before.rate) * start_s
            doubt_s = math.hypot(before.error_s, after.error_s)
            # Recorders split files with no pause, which the clocks' errors must not turn into one.
            if pause_s > min(0.1, max(0.03, 2 * doubt_s)):
                offset_s, error_s = offset_s + pause_s / before.rate, math.hypot(error_s, doubt_s)
            method = "video"
        elif part:
            method, error_s = "assumed", math.nan
        before = seen[part][-1] if part in seen else before
        segments.append(ClockSegment(offset_s, 0.0, method, error_s, start_s, end_s))
    return Clock(tuple(segments))


def _line(time_s: np.ndarray, offset_s: np.ndarray, frame_s: np.ndarray) -> tuple[float, float]:
    middle_s, span_s = time_s.mean(), np.ptp(time_s)
    from_middle_s, half = time_s - middle_s, len(time_s) // 2
    slopes = (offset_s[-half:] - offset_s[:half]) / (time_s[-half:] - time_s[:half] + 1e-9)
    drift = float(np.clip(np.median(slopes), -_MAX_DRIFT, _MAX_DRIFT))
    # Over a short span, the beat of the frame rates looks like drift.
    if span_s < _DRIFT_SPAN_S and abs(drift) * span_s < 2 * np.median(frame_s):
        return _centre(offset_s, frame_s), 0.0
    for reach in (1.0, 0.15):
        drifts = drift + reach * np.median(frame_s) / span_s * np.linspace(-1, 1, 15)
        lines = [_best(offset_s - each * from_middle_s, frame_s) for each in drifts]
        (_, centre_s), drift = max(zip(lines, drifts.tolist(), strict=True))
    return centre_s - drift * middle_s, drift


def _centre(values_s: np.ndarray, frame_s: np.ndarray) -> float:
    return _best(values_s, frame_s)[1]


def _best(values_s: np.ndarray, frame_s: np.ndarray) -> tuple[float, float]:
    """The log-likelihood and the value that lies within the most frames, mid-way if many do."""
    half_s = np.median(frame_s) / 2
    step_s = half_s / 40
    steps = np.arange(-160, 161)
    middle_s = np.median(values_s)
    counts, _ = np.histogram((values_s - middle_s) / step_s, np.append(steps - 0.5, 160.5))
    apart_s = np.abs(steps) * step_s
    inside = ndtr((half_s - apart_s) / _EDGE_S) + 0.1 * ndtr((3 * half_s - apart_s) / half_s)
    scores = np.convolve(counts, np.log1p(inside / 0.02), "same")
    weights = _weights(scores, len(values_s))
    return float(scores.max()), float(middle_s + step_s * (weights @ steps) / weights.sum())


def _weights(scores: np.ndarray, count: int) -> np.ndarray:
    """Relative likelihoods, tempered since many matches are not many independent ones."""
    return np.exp((scores - scores.max()) / max(1, count / 200))


def _jump(residual_s: np.ndarray, offset_s: np.ndarray, frame_s: float) -> int | None:
    """Where to cut a series that leaves its line by more than the beat of frames can explain."""
    if len(offset_s) < 2 * _GROUP:
        return None
    astray = np.abs(median_filter(residual_s, _GROUP, mode="mirror")) > 0.9 * frame_s
    if np.convolve(astray, np.ones(_GROUP), "valid").max() < _GROUP:
        return None
    # Compare the stretches on each side of every point, first widely and then closely.
    level_s = median_filter(offset_s, _GROUP, mode="mirror")
    total_s = np.concatenate([[0], np.cumsum(level_s)])
    cuts = np.arange(MIN_MATCHES, len(level_s) - MIN_MATCHES + 1)
    reach = np.minimum(np.minimum(cuts, len(level_s) - cuts), 60)
    steps_s = (total_s[cuts + reach] - 2 * total_s[cuts] + total_s[cuts - reach]) / reach
    return int(cuts[(np.abs(steps_s) * np.sqrt(reach)).argmax()])


def _error_s(
    time_s: np.ndarray, residual_s: np.ndarray, frame_s: np.ndarray, drifts: bool
) -> float:
    """The RMS miss on each fifth of the matches, of a line through the others.

    Where the frame rates are equal the matches never cross a frame's edge, and the offset can be
    anywhere in the frame. The part of the frame that they leave open is added.
    """
    misses_s = []
    for fold in np.array_split(np.arange(len(time_s)), _FOLDS):
        kept = np.delete(np.arange(len(time_s)), fold)
        line = np.polynomial.Polynomial.fit(time_s[kept], residual_s[kept], int(drifts))
        misses_s.append(np.mean(residual_s[fold] - line(time_s[fold])))
    open_s = max(np.median(frame_s) - np.ptp(np.quantile(residual_s, [0.05, 0.95])) / 0.9, 0)
    return math.hypot(np.sqrt(np.mean(np.square(misses_s))), open_s / math.sqrt(12))
