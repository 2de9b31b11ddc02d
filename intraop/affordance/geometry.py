"""An instrument's tip, axis and visible length, from the pixels that it covers."""

from collections.abc import Mapping

import cv2
import numpy as np

from intraop.datamodel.instruments import Instrument
from intraop.vision.circle import PictureArea

_MAX_END_DEPTH = 0.12
_RIM_DEPTH = 0.02
"""Both in picture heights."""


def measure(
    mask: np.ndarray,
    area: PictureArea,
    score: float = 1.0,
    direction: np.ndarray | None = None,
    tip_px: np.ndarray | None = None,
) -> Instrument:
    """The instrument that a boolean `mask` shows. The mask spans `area.box_px`, and is not empty.

    The tip is the end away from the picture's edge, unless `direction` tells roughly which way the
    instrument points. A `tip_px` that is already known is kept.
    """
    points, pixel_px = mask_points(mask, area)
    depth_px = area.depth_px(*points.T)
    on_rim = depth_px < rim_depth_px(area, pixel_px)
    if direction is None:
        direction = _rough_direction(points, depth_px, on_rim)
    for _ in range(3):
        direction = _along_midline(points, on_rim, pixel_px, direction)
    if tip_px is None:
        tip_px = tip_of(points, direction, pixel_px, area.box_px[3] - area.box_px[1])
    return Instrument(
        x_px=float(tip_px[0]),
        y_px=float(tip_px[1]),
        angle_deg=float(np.degrees(np.arctan2(direction[1], direction[0]))),
        length_px=float(np.ptp(points @ direction)) + pixel_px,
        score=score,
        mask=mask,
        mask_box_px=area.box_px,
    )


def mask_points(mask: np.ndarray, area: PictureArea) -> tuple[np.ndarray, float]:
    """Where a mask's true pixels lie in the frame (n x 2), and the side of one."""
    left, top, right, bottom = area.box_px
    step_px = np.array([(right - left) / mask.shape[1], (bottom - top) / mask.shape[0]])
    places = cv2.findNonZero(mask.view(np.uint8)).reshape(-1, 2)
    return (places + 0.5) * step_px + (left - 0.5, top - 0.5), float(np.sqrt(step_px.prod()))


def rim_depth_px(area: PictureArea, pixel_px: float) -> float:
    """A mask that comes this near the picture's edge touches it."""
    return max(1.5 * pixel_px, _RIM_DEPTH * (area.box_px[3] - area.box_px[1]))


def tip_of(
    points_px: np.ndarray, direction: np.ndarray, pixel_px: float, picture_height_px: float
) -> np.ndarray:
    """The centre of the working end, which lies between the jaws when they are open."""
    along = points_px @ direction
    width_px = len(along) * pixel_px**2 / (np.ptp(along) + pixel_px)
    depth_px = min(width_px, _MAX_END_DEPTH * picture_height_px)
    return points_px[along >= along.max() - depth_px].mean(axis=0)


def _rough_direction(
    points: np.ndarray, rim_distance: np.ndarray, on_rim: np.ndarray
) -> np.ndarray:
    centred = points - points.mean(axis=0)
    (narrow, long), axes = np.linalg.eigh(centred.T @ centred)
    axis = axes[:, 1]
    if not on_rim.any():
        return axis if (centred @ axis) @ rim_distance >= 0 else -axis
    inward = -centred[on_rim].mean(axis=0)
    if long < 4 * narrow and inward.any():  # too stubby for its longest extent to be its axis
        return inward / np.linalg.norm(inward)
    return axis if axis @ inward >= 0 else -axis


def _along_midline(
    points: np.ndarray, on_rim: np.ndarray, pixel: float, direction: np.ndarray
) -> np.ndarray:
    """Turn `direction` onto the line through the middles of the cross-sections.

    Sections that the picture's edge cuts are left out: they would bend the axis along that edge.
    """
    normal = np.array([-direction[1], direction[0]])
    along, across = points @ direction, points @ normal
    whole = along > along[on_rim].max() if on_rim.any() else np.ones_like(on_rim)
    along, across = along[whole], across[whole]
    if len(along) < 8:
        return direction
    along, across = along - along.mean(), across - across.mean()
    if along @ along <= across @ across:  # a stub's middles tell more of its end than of its axis
        return direction
    slope = along @ across / (along @ along)
    return (direction + slope * normal) / np.hypot(1, slope)


def label_image(
    instruments: Mapping[int, Instrument],
    frame_px: tuple[int, int],
    size_px: tuple[int, int] | None = None,
) -> np.ndarray:
    """Each pixel's instrument as uint8, for a frame of `frame_px` drawn at `size_px`.

    0 is none. Numbers above 255 start again from 1.
    """
    size_px = size_px or frame_px
    labels = np.zeros(size_px[::-1], np.uint8)
    for number, instrument in instruments.items():
        left, top, right, bottom = (
            PictureArea(frame_px, instrument.mask_box_px).scaled(size_px).box_px
        )
        cover = cv2.resize(instrument.mask * np.uint8(255), (right - left, bottom - top))
        labels[top:bottom, left:right][cover > 127] = (number - 1) % 255 + 1
    return labels
