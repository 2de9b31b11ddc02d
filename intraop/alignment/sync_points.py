"""A clock from moments that the user found in both recordings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from intraop.alignment.clock_fit import MAX_DRIFT_PPM, Matches, Span, fit_clock
from intraop.datamodel.clocks import Clock
from intraop.datamodel.errors import NoMatchError

_TOLERANCE_S = 0.25
"""How far a point read by eye may lie from the clock through all of them."""
_EDGE_S = 1.0


def clock_from_points(source_s: ArrayLike, target_s: ArrayLike, segments: Sequence[Span]) -> Clock:
    """Map source time to target time, given the same moments on both clocks.

    Each (start_s, end_s) segment of the source that holds a point gets its own offset. Drift is
    fitted where the points span ten minutes or half the segment. Raises `NoMatchError` if points
    disagree, imply a drift over 1000 ppm, or lie outside the recording.
    """
    points = checked_points(source_s, target_s)
    place = locate(points[0], segments)
    pieces = [
        point_matches(points[:, place == number], span)
        for number, span in enumerate(segments)
        if number in place
    ]
    return fit_clock(pieces).clock


def checked_points(source_s: ArrayLike, target_s: ArrayLike) -> np.ndarray:
    """Distinct points in order of time, as a row of source times and a row of target times."""
    points = np.array([np.atleast_1d(source_s), np.atleast_1d(target_s)], dtype=float)
    if not points.size or not np.isfinite(points).all():
        raise NoMatchError("a sync point needs a time in each recording. Fill in both.")
    return np.unique(points, axis=1)


def locate(time_s: np.ndarray, spans: Sequence[Span]) -> np.ndarray:
    """The number of the span that holds each sync point, or nearly does."""
    starts_s, ends_s = np.array(spans, dtype=float).T
    outside_s = np.maximum(starts_s - time_s[:, None], time_s[:, None] - ends_s)
    stray_s = time_s[outside_s.min(axis=1) > _EDGE_S]
    if len(stray_s):
        raise NoMatchError(
            f"the sync point at {stray_s[0]:g} s is in a pause or outside its recording, which "
            f"runs from {starts_s[0]:g} to {ends_s[-1]:g} s. Give each time in seconds on its "
            "own device's clock."
        )
    return outside_s.argmin(axis=1)


def point_matches(points: np.ndarray, span: Span) -> Matches:
    """The points of one span, once they are known to agree."""
    source_s, target_s = points
    piece = Matches(source_s, target_s, "sync_points", span)
    centred_s, offsets_s = source_s - source_s.mean(), piece.offsets_s - piece.offsets_s.mean()
    slope = np.linalg.lstsq(centred_s[:, None], offsets_s)[0][0]
    scatter_s = np.abs(offsets_s - slope * centred_s).max()
    if scatter_s > _TOLERANCE_S:
        listed = ", ".join(f"{offset_s:.2f}" for offset_s in piece.offsets_s[:8])
        raise NoMatchError(
            f"the sync points disagree: in order of time they give offsets of {listed} s. "
            "Correct or remove the one that is out of line."
        )
    if abs(slope) * 1e6 > MAX_DRIFT_PPM and np.abs(offsets_s).max() > _TOLERANCE_S:
        raise NoMatchError(
            f"the sync points at {source_s[0]:g} and {source_s[-1]:g} s imply a drift of "
            f"{slope * 1e6:.0f} ppm, and real clocks stay within {MAX_DRIFT_PPM:.0f}. Check both "
            "points, and that all times are in seconds."
        )
    return piece
