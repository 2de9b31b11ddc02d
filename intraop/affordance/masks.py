"""Instruments from masks that another tool has made."""

import cv2
import numpy as np

from intraop.affordance.geometry import mask_points, measure, rim_depth_px
from intraop.datamodel.instruments import Instrument
from intraop.vision.circle import PictureArea

_WORKING_HEIGHT_PX = 360
_MIN_SHARE = 0.0005
"""Smaller specks of the picture are no instruments."""


def crop_labels(labels: np.ndarray, area: PictureArea) -> np.ndarray:
    """The part of a whole frame's labels, of any size, that spans the area's box."""
    left, top, right, bottom = area.scaled(labels.shape[1::-1]).box_px
    shrink = min(1.0, _WORKING_HEIGHT_PX / (bottom - top))
    size_px = round(shrink * (right - left)), round(shrink * (bottom - top))
    return cv2.resize(
        labels[top:bottom, left:right], size_px, interpolation=cv2.INTER_NEAREST_EXACT
    )


def instruments_in_mask(labels: np.ndarray, area: PictureArea) -> list[Instrument]:
    """The instruments in a whole frame's uint8 labels (0 off the instruments), largest first.

    Values may stand for instruments, their classes or their parts, or all be the same. Two
    instruments that touch are parted if each comes in through the picture's edge. A piece that
    lies on another's axis and does not reach the edge belongs to it. Every score is 1.
    """
    labels = crop_labels(labels, area)
    entering: list[Instrument] = []
    loose: list[np.ndarray] = []
    for value in np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1:
        _, pieces, sizes, _ = cv2.connectedComponentsWithStats((labels == value).view(np.uint8))
        for number in np.flatnonzero(sizes[1:, cv2.CC_STAT_AREA] >= _MIN_SHARE * labels.size) + 1:
            piece = pieces == number
            if entries := _entries(piece, area):
                entering += [measure(part, area) for part in _parted(piece, entries, area)]
            else:
                loose.append(piece)
    for piece in sorted(loose, key=np.count_nonzero, reverse=True):
        centre = mask_points(piece, area)[0].mean(axis=0, keepdims=True)
        off_axis = [_off_axis(centre, instrument, area)[0] for instrument in entering]
        if off_axis and min(off_axis) < 2:
            whole = entering.pop(int(np.argmin(off_axis)))
            entering.append(measure(whole.mask | piece, area, direction=whole.direction))
        else:
            entering.append(measure(piece, area))
    return sorted(entering, key=lambda instrument: -np.count_nonzero(instrument.mask))


def _entries(piece: np.ndarray, area: PictureArea) -> list[np.ndarray]:
    """The middle of each place at which a piece meets the picture's edge."""
    points, pixel_px = mask_points(piece, area)
    on_rim = area.depth_px(*points.T) < rim_depth_px(area, pixel_px)
    rim = np.zeros(piece.shape, np.uint8)
    rim[piece] = on_rim
    count, places = cv2.connectedComponents(cv2.dilate(rim, np.ones((9, 9), np.uint8)))
    return [points[on_rim & (places[piece] == place)].mean(axis=0) for place in range(1, count)]


def _parted(piece: np.ndarray, entries: list[np.ndarray], area: PictureArea) -> list[np.ndarray]:
    """One mask for each entry, unless the piece is a single straight instrument."""
    if len(entries) == 1:
        return [piece]
    hull = cv2.convexHull(cv2.findNonZero(piece.view(np.uint8)))
    if np.count_nonzero(piece) > 0.85 * cv2.contourArea(hull):
        return [piece]
    points, _ = mask_points(piece, area)
    reach = np.linalg.norm(points - np.array(entries)[:, None], axis=2)
    reach /= area.size_px[1]

    def masks(owner: np.ndarray) -> list[np.ndarray]:
        image = np.full(piece.shape, -1)
        image[piece] = owner
        return [image == number for number in np.unique(owner[owner >= 0])]

    # Each shaft's axis comes from the part that is clearly its own.
    nearest, second = np.sort(reach, axis=0)[:2]
    owner = np.where(nearest < 0.5 * second, reach.argmin(axis=0), -1)
    for _ in range(3):
        kept = np.unique(owner[owner >= 0])
        if len(kept) < 2:
            return [piece]
        off_axis = [_off_axis(points, measure(mask, area), area) for mask in masks(owner)]
        owner = kept[(np.maximum(off_axis, 1) + reach[kept]).argmin(axis=0)]
    return masks(owner)


def _off_axis(points: np.ndarray, instrument: Instrument, area: PictureArea) -> np.ndarray:
    """Distances from an instrument's axis, in halves of its width."""
    own, pixel_px = mask_points(instrument.mask, area)
    normal = instrument.direction[::-1] * (-1, 1)
    half_width_px = len(own) * pixel_px**2 / instrument.length_px / 2
    return np.abs((points - own.mean(axis=0)) @ normal) / half_width_px
