"""Targets that follow from where the instruments are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from intraop.datamodel.instruments import Detections

MIN_CROSSING_DEG = 15.0
PICTURE_STEP_S = 0.25
"""The published method averages pictures that are this far apart."""
_OUTLIER_FACTOR = 1.5
_CHUNK = 2000


def tips_track(detections: Detections) -> pd.DataFrame:
    """Per frame: the one tip, the midpoint of two, or the centroid of the polygon of more.

    Nothing is smoothed. A frame without an instrument is NaN.
    """
    return _track(detections.times_s, _tips_centre(_by_frame(detections)[0]))


def axes_track(detections: Detections, averaging_s: float = 0.0) -> pd.DataFrame:
    """Sasaki et al.'s gazing point: the centre of gravity of where the instruments' axes cross.

    Outlying crossings are dropped by their local outlier factor. Axes within `MIN_CROSSING_DEG` of
    parallel, or that meet outside the frame, have no crossing; a frame with no crossing, as with a
    single instrument, takes the centre of its tips. A frame without an instrument is NaN.

    `averaging_s` is as in `average_track`.
    """
    tips, directions = _by_frame(detections)
    points = _centre_of_inliers(_crossings(tips, directions, detections.size_px))
    points = np.where(np.isnan(points), _tips_centre(tips), points)
    return average_track(_track(detections.times_s, points), averaging_s)


def average_track(track: pd.DataFrame, averaging_s: float) -> pd.DataFrame:
    """The centre of gravity, without outliers, of the points 0.25 s apart in a window on each row.

    The window is centred, so it adds no delay. A row without a point of its own gets one if half
    of its window has.
    """
    reach = int(averaging_s / 2 / PICTURE_STEP_S + 0.5)
    if not reach or track.empty:
        return track
    times_s, points = track.time_s.to_numpy(), (track.x_px + 1j * track.y_px).to_numpy()
    wanted_s = times_s[:, None] + PICTURE_STEP_S * np.arange(-reach, reach + 1)
    # Half a second is 12.5 frames at 25 Hz. Such ties go inwards on both sides, not to the earlier.
    nearest = nearest_rows(times_s, wanted_s + 1e-6 * (times_s[:, None] - wanted_s))
    exists = np.abs(times_s[nearest] - wanted_s) < PICTURE_STEP_S / 2
    window = np.where(exists, points[nearest], np.nan)
    enough = 2 * np.isfinite(window).sum(axis=1) >= exists.sum(axis=1)
    return _track(
        times_s, np.where(enough | np.isfinite(points), _centre_of_inliers(window), np.nan)
    )


def nearest_rows(times_s: np.ndarray, wanted_s: np.ndarray) -> np.ndarray:
    """The position in rising `times_s` that is nearest to each wanted time."""
    return np.searchsorted((times_s[1:] + times_s[:-1]) / 2, wanted_s)


def fill_gaps(track: pd.DataFrame, size_px: tuple[int, int]) -> pd.DataFrame:
    """A point in every row, for steering a view: not for measuring.

    Gaps are bridged by straight lines, the ends are held, and an empty track is the frame's centre.
    """
    known = track.dropna(subset=["x_px", "y_px"])
    return track.assign(
        **{
            name: np.interp(track.time_s, known.time_s, known[name]) if len(known) else side / 2
            for name, side in zip(("x_px", "y_px"), size_px, strict=True)
        }
    )


def local_outlier_factor(points: np.ndarray, neighbours: int) -> np.ndarray:
    """Breunig et al.'s factor for each of many sets of complex points (sets x points) at once.

    It equals scikit-learn's, whose cost of a millisecond a set would exceed the detector's.
    """
    apart = np.abs(points[:, :, None] - points[:, None, :])
    apart[:, *np.diag_indices(points.shape[1])] = np.inf
    nearest = np.argsort(apart, axis=2)[:, :, :neighbours]
    distance = np.take_along_axis(apart, nearest, axis=2)
    sets = np.arange(len(points))[:, None, None]
    reach = np.maximum(distance, distance[:, :, -1][sets, nearest])
    density = 1 / (reach.mean(axis=2) + 1e-10)
    return density[sets, nearest].mean(axis=2) / density


# Below, a point or a direction is a complex number, x + iy, and NaN pads each frame's row.


def _track(times_s: np.ndarray, points: np.ndarray) -> pd.DataFrame:
    y_px = np.where(np.isnan(points), np.nan, points.imag)
    return pd.DataFrame({"time_s": times_s, "x_px": points.real, "y_px": y_px})


def _by_frame(detections: Detections) -> np.ndarray:
    """Tips and directions, each frames x instruments."""
    table = detections.table
    place = table.groupby("frame").cumcount().to_numpy()
    both = np.full((2, len(detections.times_s), place.max(initial=0) + 1), np.nan, complex)
    both[:, table.frame, place] = (
        table.x_px + 1j * table.y_px,
        np.exp(1j * np.radians(table.angle_deg)),
    )
    return both


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first.conjugate() * second).imag


def _sets_by_size(padded: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows that hold equally many points, a chunk at a time: their numbers, and their points."""
    present = np.isfinite(padded)
    counts = present.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        for chunk in np.split(rows, range(_CHUNK, len(rows), _CHUNK)):
            yield chunk, padded[chunk][present[chunk]].reshape(-1, count)


def _tips_centre(tips: np.ndarray) -> np.ndarray:
    centres = np.full(len(tips), np.nan, complex)
    for rows, points in _sets_by_size(tips):
        mean = points.mean(axis=1)
        corners = points - mean[:, None]
        corners = np.take_along_axis(corners, np.argsort(np.angle(corners), axis=1), axis=1)
        following = np.roll(corners, -1, axis=1)
        # The polygon as a fan of triangles about the mean, which is the answer if it has no area.
        areas = np.abs(_cross(corners, following))
        moment = (areas * (corners + following) / 3).sum(axis=1)
        centres[rows] = mean + moment / np.maximum(areas.sum(axis=1), 1.0)
    return centres


def _crossings(tips: np.ndarray, directions: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    first, second = np.triu_indices(tips.shape[1], 1)
    sine = _cross(directions[:, first], directions[:, second])
    sine[np.abs(sine) < np.sin(np.radians(MIN_CROSSING_DEG))] = np.nan
    travel = _cross(tips[:, second] - tips[:, first], directions[:, second]) / sine
    points = tips[:, first] + travel * directions[:, first]
    x, y = points.real, points.imag
    return np.where((x >= 0) & (x < size_px[0]) & (y >= 0) & (y < size_px[1]), points, np.nan)


def _centre_of_inliers(padded: np.ndarray) -> np.ndarray:
    centres = np.full(len(padded), np.nan, complex)
    for rows, points in _sets_by_size(padded):
        count = points.shape[1]
        # With all others as neighbours, as scikit-learn's default of 20 would have it, no point
        # stands out. With half of them, a minority does.
        inlier = local_outlier_factor(points, count // 2) <= _OUTLIER_FACTOR if count > 2 else True
        centres[rows] = points.mean(axis=1, where=inlier)
    return centres
