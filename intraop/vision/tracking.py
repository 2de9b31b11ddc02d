"""How the picture moves from one frame to the next, measured on a coarse grid of points."""

from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np

_FLOW_SPACING_PX = 16
_WINDOW_PX = (15, 15)
_RETURN_WITHIN_PX = 0.7
_MIN_POINTS = 12
_REMAP_LIMIT = 30_000  # OpenCV takes no map with a side over 32,767


def sample(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Bilinear values at n x 2 points (x, y). Beyond its edge, the image keeps the edge's value."""
    points = points.astype(np.float32, copy=False)
    if not len(points):
        return np.empty((0, *image.shape[2:]), image.dtype)
    if len(points) > _REMAP_LIMIT:
        return np.concatenate([sample(image, half) for half in np.array_split(points, 2)])
    return resample(image, points[None], cv2.BORDER_REPLICATE)[0]


def resample(image: np.ndarray, places: np.ndarray, border: int) -> np.ndarray:
    """OpenCV's remap for float32 rows x columns x 2 places, a form that its type stubs lack."""
    return cv2.remap(image, places, cast(Any, None), cv2.INTER_LINEAR, None, border)


@dataclass(frozen=True)
class Field:
    """Vectors on a regular grid whose first node is at pixel (0, 0)."""

    nodes: np.ndarray
    """float32: rows x columns x 2."""
    spacing_px: float

    def at(self, points_px: np.ndarray) -> np.ndarray:
        return sample(self.nodes, points_px / self.spacing_px)


def grid_shape(size_px: tuple[int, int], spacing_px: float) -> tuple[int, int]:
    """Rows and columns of the grid that covers a frame."""
    columns, rows = (int(np.ceil((side - 1) / spacing_px)) + 1 for side in size_px)
    return rows, columns


def spread(
    points: np.ndarray,
    vectors: np.ndarray,
    weights: np.ndarray,
    shape: tuple[int, int],
    sigma: float,
    floor: float,
) -> np.ndarray:
    """The Gaussian-weighted mean of scattered vectors at each node. Lengths are in grid steps.

    `floor` is the weight of a zero vector at each node, which takes over far from every point.
    """
    rows, columns = shape
    points = points.astype(np.float32, copy=False)
    # A Gaussian separates, so two thin matrices stand for the distance of each node to each point.
    across, down = (
        np.exp(np.maximum(-0.5 * ((np.arange(n, dtype=np.float32)[:, None] - x) / sigma) ** 2, -30))
        for n, x in ((columns, points[:, 0]), (rows, points[:, 1]))
    )
    terms = np.vstack([vectors.T * weights, weights]).astype(np.float32)
    sums = (terms[:, None] * down).reshape(3 * rows, -1) @ across.T
    sums = sums.reshape(3, rows, columns)
    return np.dstack(list(sums[:2] / (sums[2] + np.float32(floor))))


@dataclass(frozen=True)
class Flow:
    """The motion from one frame to the next, in their pixels."""

    field: Field
    similarity: np.ndarray
    """2 x 3: the pan, zoom and roll that most of the picture follows."""

    def forward(self, points_px: np.ndarray) -> np.ndarray:
        return points_px + self.field.at(points_px)

    def backward(self, points_px: np.ndarray) -> np.ndarray:
        return points_px - self.field.at(points_px - self.field.at(points_px))


def measure_flow(before: np.ndarray, after: np.ndarray, usable: np.ndarray) -> Flow | None:
    """The flow between two grey frames, from pyramidal Lucas-Kanade on the `usable` pixels.

    Points must return to their start when tracked back. Elsewhere the flow is filled in from its
    surroundings. None if too few points agree, as in smoke, darkness or at a cut.
    """
    shape = grid_shape(before.shape[::-1], _FLOW_SPACING_PX)
    nodes = np.indices(shape, np.float32)[::-1].reshape(2, -1).T * _FLOW_SPACING_PX
    clear = cv2.erode(usable.astype(np.uint8), np.ones((9, 9), np.uint8), borderValue=(0,))
    starts = np.ascontiguousarray(nodes[sample(clear, nodes) > 0])
    if len(starts) < _MIN_POINTS:
        return None
    ends, good = track_points(before, after, starts)
    if good.sum() < max(_MIN_POINTS, 0.1 * len(starts)):
        return None
    starts, ends = starts[good], ends[good]
    similarity, agree = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=2.0)
    if similarity is None or agree.sum() < _MIN_POINTS:
        return None
    linear, shift = similarity[:, :2], similarity[:, 2]
    local = ends - starts @ linear.T - shift
    places, doubt = starts / _FLOW_SPACING_PX, np.hypot(*local.T) / 2
    for sigma in (2.0, 1.0):
        smooth = spread(places, local, 1 / (1 + doubt**2), shape, sigma, 0.02)
        doubt = np.hypot(*(local - sample(smooth, places)).T) / 0.5
    whole = (nodes @ linear.T + shift - nodes).reshape(*shape, 2) + smooth
    return Flow(Field(whole.astype(np.float32), _FLOW_SPACING_PX), similarity)


def track_points(
    before: np.ndarray, after: np.ndarray, points_px: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where float32 points go from one grey frame to another, and which of them come back."""
    ends, found = _lucas_kanade(before, after, points_px)
    back, found_back = _lucas_kanade(after, before, ends)
    return ends, found & found_back & (np.hypot(*(back - points_px).T) < _RETURN_WITHIN_PX)


def _lucas_kanade(
    before: np.ndarray, after: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points,
        points.copy(),
        winSize=_WINDOW_PX,
        maxLevel=3,
        criteria=stop,
        minEigThreshold=2e-6,
    )
    return moved, found.ravel() > 0
