"""Invertible maps from a frame to its clip's query frame, fitted to tracked tissue points."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from intraop.vision.tracking import Field, grid_shape, spread

# Lengths suit frames about 430 pixels wide, the size at which grounding works.
_SPACING_PX = 10.0
_SIGMAS_PX = (48, 48, 32, 32, 22, 22, 16, 16, 16, 16)
"""The smoothing of each iteration's update, from coarse to fine."""
_DIFFUSION_PX = 4.0
_NOISE_PX = 0.7
_RANSAC_PX = 1.5


class _Step:
    """v / n, in grid steps, with points and vectors as x + iy.

    OpenCV would round each place to 1/32 of a cell, and such a staircase has no inverse.
    """

    def __init__(self, velocity: np.ndarray) -> None:
        slopes = (np.abs(np.diff(velocity, axis=axis)).max() for axis in (0, 1))
        self.count = max(4, math.ceil(4 * math.hypot(*slopes)))
        self._rows, self._columns = velocity.shape
        self._nodes = velocity.ravel() / self.count

    def at(self, places: np.ndarray) -> np.ndarray:
        """Bilinear, and constant beyond the grid."""
        x = np.minimum(np.maximum(places.real, 0), self._columns - 1.000001)
        y = np.minimum(np.maximum(places.imag, 0), self._rows - 1.000001)
        column, row = x.astype(np.intp), y.astype(np.intp)
        corners = np.array([[0], [1], [self._columns], [self._columns + 1]])
        values = self._nodes.take(row * self._columns + column + corners)
        left, right = values[:2] + (values[2:] - values[:2]) * (y - row)
        return left + (right - left) * (x - column)


@dataclass(frozen=True)
class Warp:
    """x -> T(exp(v)(x)), for a global transform T and a velocity field v.

    exp(v) composes n steps x + v(x) / n. With n over four times v's steepest slope, each step
    has a positive Jacobian and an inverse, whatever the field, and so has the whole.
    """

    matrix: np.ndarray
    """T, as a 3 x 3 matrix."""
    velocity: Field | None = None

    def forward(self, points_px: np.ndarray) -> np.ndarray:
        """From the frame to the query frame, for n x 2 points."""
        return _transformed(self.matrix, self.deformed(points_px))

    def backward(self, points_px: np.ndarray) -> np.ndarray:
        """From the query frame to the frame."""
        points_px = _transformed(np.linalg.inv(self.matrix), points_px)
        if self.velocity is None:
            return points_px
        places = _complex(points_px) / self.velocity.spacing_px
        for _ in range(self._step.count):
            goal = places
            for _ in range(7):  # a contraction: the error falls to under a quarter each time
                places = goal - self._step.at(places)
        return _pairs(places * self.velocity.spacing_px)

    def deformed(self, points_px: np.ndarray) -> np.ndarray:
        """exp(v) alone."""
        if self.velocity is None:
            return points_px
        places = _complex(points_px) / self.velocity.spacing_px
        for _ in range(self._step.count):
            places += self._step.at(places)
        return _pairs(places * self.velocity.spacing_px)

    def jacobian(self, points_px: np.ndarray) -> np.ndarray:
        """n x 2 x 2: the derivative of `forward`, over 2 pixels each way."""
        offsets = np.array([[[2, 0], [-2, 0]], [[0, 2], [0, -2]]])
        around = (points_px[:, None, None] + offsets).reshape(-1, 2)
        moved = self.forward(around).reshape(-1, 2, 2, 2)
        return (moved[:, :, 0] - moved[:, :, 1]).mT / 4

    @cached_property
    def _step(self) -> _Step:
        assert self.velocity is not None
        return _Step(_complex(self.velocity.nodes) / self.velocity.spacing_px)


def fit_diffeomorphism(
    points_px: np.ndarray,
    query_px: np.ndarray,
    size_px: tuple[int, int],
    weights: np.ndarray | None = None,
    *,
    homography: bool = False,
) -> Warp:
    """The warp that brings `points_px` nearest to `query_px`: a Demons iteration on sparse points.

    Each iteration refits T (a similarity, or a homography), adds the Gaussian-smoothed residuals
    to v, and smooths v. Points far from the fit lose weight, so stray tracks do not bend it.
    """
    prior = np.ones(len(points_px)) if weights is None else weights
    shape = grid_shape(size_px, _SPACING_PX)
    nodes = np.zeros((*shape, 2), np.float32)
    moved, trust = points_px, prior
    for sigma_px in _SIGMAS_PX:
        matrix = _fit_global(moved, query_px, trust, size_px, homography)
        residual = _transformed(np.linalg.inv(matrix), query_px) - moved
        error_px = np.hypot(*residual.T)
        trust = prior / (1 + (error_px / max(4 * float(np.median(error_px)), _NOISE_PX)) ** 2)
        # A point feels v all along its path, so it pushes on the middle of that.
        places = (points_px + moved) / (2 * _SPACING_PX)
        nodes = cv2.GaussianBlur(nodes, (0, 0), _DIFFUSION_PX / _SPACING_PX).astype(np.float32)
        nodes += spread(places, residual, trust, shape, sigma_px / _SPACING_PX, 0.05)
        warp = Warp(matrix, Field(nodes, _SPACING_PX))
        moved = warp.deformed(points_px)
    return warp


def fit_ransac(
    points_px: np.ndarray, query_px: np.ndarray, size_px: tuple[int, int], *, homography: bool
) -> Warp | None:
    """The baselines: one homography or similarity. None if the points support no sound one."""
    if homography:
        matrix, _ = cv2.findHomography(points_px, query_px, cv2.RANSAC, _RANSAC_PX)
    else:
        rows, _ = cv2.estimateAffinePartial2D(points_px, query_px, ransacReprojThreshold=_RANSAC_PX)
        matrix = None if rows is None else np.vstack([rows, [0, 0, 1]])  # type: ignore[assignment]
    return Warp(matrix) if _sound(matrix, size_px) else None


def _fit_global(
    points: np.ndarray,
    query: np.ndarray,
    weights: np.ndarray,
    size_px: tuple[int, int],
    homography: bool,
) -> np.ndarray:
    if homography:
        trusted = weights >= 0.5 * np.median(weights)
        matrix, _ = cv2.findHomography(points[trusted], query[trusted])
        if _sound(matrix, size_px):
            return matrix
    source, target = _complex(points), _complex(query)
    source_mean, target_mean = (weights @ z / weights.sum() for z in (source, target))
    source = source - source_mean
    turn = (weights * source.conj()) @ (target - target_mean) / (weights @ np.abs(source) ** 2)
    shift = target_mean - turn * source_mean
    return np.array(
        [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
    )


def _sound(matrix: np.ndarray | None, size_px: tuple[int, int]) -> bool:
    """Whether a transform neither mirrors the frame nor has its horizon near it."""
    if matrix is None or np.linalg.det(matrix) < 1e-3:
        return False
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * size_px
    depth = corners @ matrix[2, :2] + matrix[2, 2]
    return bool(depth.min() > 0.25 * depth.max() > 0)


def _transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    projected = points @ matrix[:, :2].T + matrix[:, 2]
    return projected[:, :2] / projected[:, 2:]


def _complex(pairs: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pairs, float).view(complex)[..., 0]


def _pairs(points: np.ndarray) -> np.ndarray:
    return points.view(float).reshape(-1, 2)
