"""Tissue points followed outwards from a clip's query frame, through occlusion.

Each point keeps the patch that it was seeded with and is matched against that in every frame, so
errors do not add up. A hidden point moves with its neighbours, and is found again when it shows.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields

import cv2
import numpy as np

from intraop.affordance.grounding.views import View
from intraop.affordance.grounding.warp import Warp, fit_diffeomorphism
from intraop.vision.tracking import Flow, resample, sample

_PATCH = np.indices((13, 13), np.float32)[::-1].reshape(2, -1).T - 6
_SPACING_PX = 11
_MIN_CORRELATION = 0.75
_MAX_CORRECTION_PX = 4.0
_MAX_RESIDUAL_PX = 3.0
_MIN_MATCHES = 12
_CARRIED_WEIGHT = 0.05
_RETIRE_AFTER_S = 0.7
_RESEED_EVERY_S = 0.5
_BLIND_FOR_S = 1.0
_SATURATED = 245


@dataclass(frozen=True)
class Matches:
    """The tissue points seen in one frame, their places in the query frame, and the fitted map."""

    points_px: np.ndarray
    query_px: np.ndarray
    warp: Warp


@dataclass
class _Points:
    query_px: np.ndarray
    now_px: np.ndarray
    patches: np.ndarray
    """n x 4 x pixels: at seeding, the grey level, its two gradients, and 1 where it was tissue."""
    to_query: np.ndarray
    """The warp's Jacobian at seeding, which says how the patch lies in the query frame."""
    unmatched_s: np.ndarray

    def joined(self, keep: np.ndarray, new: "_Points") -> "_Points":
        names = [field.name for field in fields(self)]
        return _Points(*(np.concatenate([getattr(self, n)[keep], getattr(new, n)]) for n in names))


def track_tissue(
    views: Sequence[View], query: int, *, homography: bool = False
) -> list[Matches | None]:
    """For each view, its matches with view number `query`; None where the tissue is lost."""
    here = _seed(views[query], Warp(np.eye(3)), np.empty((0, 2)))
    if len(here.now_px) < _MIN_MATCHES:
        return [None] * len(views)
    later = [(view, view.flow) for view in views[query + 1 :]]
    earlier = [(views[n], views[n + 1].flow) for n in reversed(range(query))]
    after, before = (
        list(_follow(views[query], steps, backwards, homography))
        for steps, backwards in ((later, False), (earlier, True))
    )
    return [*before[::-1], Matches(here.now_px, here.query_px, Warp(np.eye(3))), *after]


def _follow(
    query: View, steps: Iterable[tuple[View, Flow | None]], backwards: bool, homography: bool
) -> Iterator[Matches | None]:
    warp = Warp(np.eye(3))
    points = _seed(query, warp, np.empty((0, 2)))
    last_s = seeded_s = matched_s = query.time_s
    for view, flow in steps:
        stretch = np.linalg.solve(warp.jacobian(points.now_px), points.to_query)
        if flow:
            points.now_px = (flow.backward if backwards else flow.forward)(points.now_px)
        found_px, showing, matched = _match(view, points, stretch)
        step_s, last_s = abs(view.time_s - last_s), view.time_s
        # A few chance matches must not pass for tracking.
        if matched.sum() >= max(_MIN_MATCHES, 0.1 * showing.sum()):
            matched_s = view.time_s
        elif flow is None or abs(view.time_s - matched_s) > _BLIND_FOR_S:
            matched_s = np.inf  # the flow alone cannot bring the tissue back
        if matched_s == np.inf or showing.sum() < _MIN_MATCHES:
            yield None
            continue
        # Where tissue has changed its look, the flow alone still says roughly where it went.
        now_px = np.where(matched[:, None], found_px, points.now_px)
        weights = np.where(matched, 1.0, _CARRIED_WEIGHT)[showing]
        warp = fit_diffeomorphism(
            now_px[showing], points.query_px[showing], view.size_px, weights, homography=homography
        )
        fitted_px = warp.backward(points.query_px)
        matched &= np.hypot(*(fitted_px - now_px).T) < _MAX_RESIDUAL_PX
        points.now_px = np.where(matched[:, None], now_px, fitted_px)
        points.unmatched_s = np.where(matched, 0, points.unmatched_s + step_s * showing)
        seen = matched if matched.sum() >= _MIN_MATCHES else showing
        yield Matches(now_px[seen], points.query_px[seen], warp)
        if abs(view.time_s - seeded_s) >= _RESEED_EVERY_S and matched_s == view.time_s:
            seeded_s = view.time_s
            size_px = np.array(view.size_px)
            near = (np.abs(points.now_px - size_px / 2) < size_px).all(axis=1)
            keep = near & (points.unmatched_s < _RETIRE_AFTER_S)
            points = points.joined(keep, _seed(view, warp, points.now_px[keep]))


def _picture(view: View) -> np.ndarray:
    """Two channels: the grey level, and 1 on tissue. Highlights slide over it, so they are 0."""
    glare = cv2.dilate((view.grey >= _SATURATED).view(np.uint8), np.ones((3, 3), np.uint8))
    grey = cv2.GaussianBlur(view.grey.astype(np.float32), (0, 0), 0.8)
    return cv2.merge([grey, (view.tissue & (glare == 0)).astype(np.float32)])


def _patches(image: np.ndarray, centres_px: np.ndarray, offsets_px: np.ndarray) -> np.ndarray:
    """n x channels x pixels, and zero beyond the image."""
    places = centres_px[:, None].astype(np.float32) + offsets_px
    if not len(places):
        return np.empty((0, image.shape[2], len(_PATCH)), np.float32)
    return resample(image, places, cv2.BORDER_CONSTANT).mT.copy()


def _seed(view: View, warp: Warp, taken_px: np.ndarray) -> _Points:
    """New points on textured tissue, away from the points at `taken_px`."""
    picture = _picture(view)
    grey = picture[..., 0].copy()
    free = cv2.erode(view.tissue.view(np.uint8), np.ones((7, 7), np.uint8), borderValue=(0,))
    for x, y in np.rint(taken_px).astype(int).tolist():
        cv2.circle(free, (x, y), _SPACING_PX, (0,), -1)
    free[picture[..., 1] == 0] = 0
    corners = cv2.goodFeaturesToTrack(grey, 700, 1e-4, _SPACING_PX, mask=free, blockSize=5)
    places = np.empty((0, 2)) if corners is None else corners.reshape(-1, 2).astype(float)
    slopes = [cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0)]
    patches = _patches(cv2.merge([grey, *slopes, picture[..., 1].copy()]), places, _PATCH)
    return _Points(
        warp.forward(places), places, patches, warp.jacobian(places), np.zeros(len(places))
    )


def _match(
    view: View, points: _Points, stretch: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's refined place, whether it lies on visible tissue, and whether it was found.

    Gauss-Newton on the patch, stretched as the tissue is, whatever its brightness and contrast.
    """
    picture = _picture(view)
    inside = ((points.now_px > 0) & (points.now_px < np.array(view.size_px) - 1)).all(axis=1)
    showing = inside & (sample(view.tissue.view(np.uint8), points.now_px) > 0)
    found_px, matched = points.now_px.copy(), showing.copy()
    patches, stretch = points.patches[showing], stretch[showing].astype(np.float32)
    offsets_px, place_px = _PATCH @ stretch.mT, points.now_px[showing]
    grey, tissue = _patches(picture, place_px, offsets_px).transpose(1, 0, 2)
    weights = (tissue * patches[:, 3] > 0.99).astype(np.float32)
    count = weights.sum(axis=1)
    share = (weights / np.maximum(count, 1)[:, None])[..., None]

    def centred(values: np.ndarray) -> np.ndarray:
        return (values - values @ share) * weights[:, None]

    template = centred(patches[:, :3])
    products = template @ template.mT
    energy = products[:, 0, 0] + 1e-3
    hessian = products[:, 1:, 1:]
    damping = 0.01 * np.trace(hessian, axis1=1, axis2=2) + 5  # holds a point still along an edge
    solver = stretch @ np.linalg.inv(hessian + damping[:, None, None] * np.eye(2, dtype="f4"))
    for step in range(3):
        if step:
            grey = _patches(picture, place_px, offsets_px)[:, 0]
        seen = centred(grey[:, None])
        gain = np.sqrt(energy / ((seen @ seen.mT)[:, 0, 0] + 1e-3))
        overlap = (template @ seen.mT)[..., 0] * gain[:, None]
        place_px = place_px - (solver @ (overlap - products[:, 0])[:, 1:, None])[..., 0]
    found_px[showing] = place_px
    matched[showing] = (overlap[:, 0] > _MIN_CORRELATION * energy) & (count > 0.5 * len(_PATCH))
    matched &= np.hypot(*(found_px - points.now_px).T) < _MAX_CORRECTION_PX
    return found_px, showing, matched
