"""Centre bias: how closely gaze keeps to the middle of the video."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from intraop.datamodel.centre_bias import CentreBias
from intraop.datamodel.errors import InputError

_CELLS_ACROSS = 64
_RINGS = 30


def centre_bias(mapped_rows: pd.DataFrame, video_size_px: tuple[int, int]) -> CentreBias:
    """The Mahalanobis distance from mean gaze to the centre, a heat map and the radial density.

    Each row's `x_px, y_px` counts once: give `mapped_fixations` to weigh fixations equally, as the
    published analysis does, or a mapped track to weigh by time. Points that are missing or off the
    frame are left out.
    """
    size_px = np.array(video_size_px)
    points = mapped_rows[["x_px", "y_px"]].to_numpy(dtype=float)
    points = points[((points >= 0) & (points <= size_px)).all(axis=1)]
    cells = (max(1, round(_CELLS_ACROSS * size_px[1] / size_px[0])), _CELLS_ACROSS)
    heat_map = np.histogramdd(points[:, ::-1], cells, [(0, size_px[1]), (0, size_px[0])])[0]
    rings = np.histogram(np.hypot(*(points - size_px / 2).T), _ring_edges(video_size_px))[0]
    return _described(video_size_px, points.sum(axis=0), points.T @ points, heat_map, rings)


def pooled_centre_bias(parts: Sequence[CentreBias]) -> CentreBias:
    """The centre bias of several sessions' points together."""
    if len({tuple(part.size_px) for part in parts}) != 1:
        raise InputError("centre bias can be pooled only over videos of one size.")
    used = [part for part in parts if np.isfinite(part.mean_px).all()]
    if not used:
        return parts[0]
    products = [
        (part.n_points - 1) * part.covariance_px2
        + part.n_points * np.outer(part.mean_px, part.mean_px)
        for part in used
    ]
    return _described(
        parts[0].size_px,
        np.sum([part.n_points * part.mean_px for part in used], axis=0),
        np.sum(products, axis=0),
        np.sum([part.heat_map for part in used], axis=0),
        np.sum([part.radial["n_points"] for part in used], axis=0),
    )


def _described(
    size_px: tuple[int, int],
    total: np.ndarray,
    products: np.ndarray,
    heat_map: np.ndarray,
    rings: np.ndarray,
) -> CentreBias:
    count = int(heat_map.sum())
    mean, covariance, distance = np.full(2, np.nan), np.full((2, 2), np.nan), math.nan
    if count >= 3:
        mean = total / count
        covariance = (products - count * np.outer(mean, mean)) / (count - 1)
        if np.linalg.eigvalsh(covariance)[0] > 1e-6:
            away = mean - np.array(size_px) / 2
            distance = math.sqrt(away @ np.linalg.solve(covariance, away))
    edges_px = _ring_edges(size_px)
    expected = count * np.diff(_area_within(edges_px, size_px)) / math.prod(size_px)
    radial = {
        "radius_px": (edges_px[1:] + edges_px[:-1]) / 2,
        "n_points": rings,
        "density": rings / expected if count else np.nan,
    }
    return CentreBias(size_px, count, mean, covariance, distance, heat_map, pd.DataFrame(radial))


def _ring_edges(size_px: tuple[int, int]) -> np.ndarray:
    return np.linspace(0, math.hypot(*size_px) / 2, _RINGS + 1)


def _area_within(radius_px: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """The part of a centred disc that lies in the frame: the disc less the four caps cut off."""
    area = np.pi * radius_px**2
    for side_px in size_px:
        half_px, cut_px = side_px / 2, np.maximum(radius_px, side_px / 2)
        chord_px = np.sqrt(cut_px**2 - half_px**2)
        area -= 2 * (cut_px**2 * np.arccos(half_px / cut_px) - half_px * chord_px)
    return area
