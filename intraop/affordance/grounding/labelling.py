"""One clip's hotspot: tips gathered on the query frame, carried to every view, and fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from intraop.affordance.grounding.tissue import Matches, track_tissue
from intraop.affordance.grounding.views import BORDER, WIDTH_PX, View
from intraop.affordance.grounding.warp import Warp, fit_ransac
from intraop.datamodel.hotspots import HOTSPOT_RADIUS
from intraop.datamodel.settings.grounding import GroundingSettings

_MAX_DISTANCE = 2.0
_MIN_SD_PX = 0.01 * WIDTH_PX
_MIN_TIPS = 5
_AT_WORK_PX = 0.08 * WIDTH_PX
# A Gaussian's variance over that of its nearest half, and of its part within a distance of 2.
_HALF_FACTOR, _WITHIN_FACTOR = 3.26, 1.456
_SPIRAL = np.sqrt((np.arange(64) + 0.5) / 64) * np.exp(2.39996j * np.arange(64))
_DISC = np.column_stack([_SPIRAL.real, _SPIRAL.imag])
"""Points spread evenly over the unit disc."""


@dataclass(frozen=True)
class Hotspot:
    """For each view of a clip, in the views' pixels. NaN where the tissue is lost."""

    centres_px: np.ndarray
    covariances_px2: np.ndarray
    hidden: np.ndarray
    """The share of the hotspot's area that cannot be seen; 1 where the tissue is lost."""
    query: int
    tips_kept: float
    points: float
    residual_px: float


def label_clip(views: Sequence[View], instrument: int, settings: GroundingSettings) -> Hotspot:
    """The hotspot of the instrument with this number, in each of a clip's views."""
    query = choose_query(views)
    matches = track_tissue(views, query, homography=settings.transform == "homography")
    warps = [_warp(found, views[0].size_px, settings) if found else None for found in matches]
    gathered = [
        warp.forward(view.tips[instrument].place_px[None])[0]
        for view, warp in zip(views, warps, strict=True)
        if warp and instrument in view.tips
    ]
    centres, hidden = np.full((len(views), 2), np.nan), np.ones(len(views))
    spreads = np.full((len(views), 2, 2), np.nan)
    if len(gathered) < _MIN_TIPS:
        return Hotspot(centres, spreads, hidden, query, np.nan, np.nan, np.nan)
    kept = np.array(gathered)[inliers(np.array(gathered))]
    quality = []
    for index, (view, warp, found) in enumerate(zip(views, warps, matches, strict=True)):
        if warp and found:
            centres[index], spreads[index] = _gaussian(warp.backward(kept))
            hidden[index] = _hidden_share(view, centres[index], spreads[index], instrument)
            errors_px = np.hypot(*(warp.forward(found.points_px) - found.query_px).T)
            quality.append((len(errors_px), errors_px.mean()))
    points, residual_px = np.median(quality, axis=0)
    return Hotspot(centres, spreads, hidden, query, len(kept) / len(gathered), points, residual_px)


def choose_query(views: Sequence[View]) -> int:
    """The view in the middle third with the shortest visible instruments, if it is clear."""

    def obstruction(index: int) -> tuple[bool, float]:
        clear = all(view.flow for view in views[index : index + 2])
        return not clear, sum(tip.length_px for tip in views[index].tips.values())

    return min(range(len(views) // 3, len(views) - len(views) // 3), key=obstruction)


def inliers(points_px: np.ndarray) -> np.ndarray:
    """Which points lie within a Mahalanobis distance of 2 of the densest half's Gaussian.

    Measured from the mean of all points, the instrument's way in would drag the hotspot after it.
    """
    distance = np.hypot(*(points_px - np.median(points_px, axis=0)).T)
    for _ in range(10):
        distance = _mahalanobis(points_px, distance <= np.median(distance), _HALF_FACTOR)
    for _ in range(10):
        distance = _mahalanobis(points_px, distance < _MAX_DISTANCE, _WITHIN_FACTOR)
    return distance < _MAX_DISTANCE


def _warp(found: Matches, size_px: tuple[int, int], settings: GroundingSettings) -> Warp | None:
    if settings.motion == "diffeomorphic":
        return found.warp
    homography = settings.motion == "homography"
    return fit_ransac(found.points_px, found.query_px, size_px, homography=homography)


def _gaussian(points_px: np.ndarray, factor: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Mean and covariance, no narrower than `_MIN_SD_PX`: a tip at rest still has a width."""
    mean = points_px.mean(axis=0)
    variances, axes = np.linalg.eigh((points_px - mean).T @ (points_px - mean) / len(points_px))
    return mean, axes * np.maximum(factor * variances, _MIN_SD_PX**2) @ axes.T


def _mahalanobis(points_px: np.ndarray, chosen: np.ndarray, factor: float) -> np.ndarray:
    mean, covariance = _gaussian(points_px[chosen], factor)
    return np.hypot(*np.linalg.solve(np.linalg.cholesky(covariance), (points_px - mean).T))


def _hidden_share(
    view: View, centre_px: np.ndarray, covariance: np.ndarray, instrument: int
) -> float:
    """The instrument that works on a hotspot does not hide it; its shaft, passing over, does."""
    area_px = centre_px + HOTSPOT_RADIUS * _DISC @ np.linalg.cholesky(covariance).T
    inside = ((area_px >= 0) & (area_px <= np.array(view.size_px) - 1)).all(axis=1)
    x, y = np.rint(area_px[inside]).astype(int).T
    cover = np.r_[view.cover[y, x], np.full((~inside).sum(), BORDER)]
    tip = view.tips.get(instrument)
    if tip and np.hypot(*(area_px - tip.place_px).T).min() < _AT_WORK_PX:
        cover[cover == tip.label] = 0
    return float(np.mean(cover > 0))
