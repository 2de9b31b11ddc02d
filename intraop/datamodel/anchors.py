"""Attachment anchors: how tissue hangs from the structure that it is being freed from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from intraop.datamodel.errors import InputError

CASES = {1: "strand", 2: "triangle", 3: "plane"}
VECTORS = ("adhesion", "mounting_1", "mounting_2")
REGIONS = ("mounting", "tissue", "free", "dissected")
WORKING_WIDTH_PX = 480
"""Pictures are read at no more than this width, for training and prediction alike."""
# From the adhesion to mounting 1, on to mounting 2, and back to the adhesion.
_SECTORS = {
    1: ("free", "mounting", "free"),
    2: ("tissue", "mounting", "dissected"),
    3: ("tissue", "mounting", "tissue"),
}
_TURN = 2 * np.pi
_COMMON_RAD = np.array([0, 0.25, 0.75, 1]) * _TURN
_MIN_SECTOR_RAD = 1e-6


@dataclass(frozen=True, init=False)
class Anchor:
    """An origin in pixels (y runs down) and three directions from it, of any length.

    `case` is 1 (strand), 2 (triangle), 3 (plane) or unknown. In a triangle, `mounting_1` runs
    along the side that is still attached. In a strand or a plane the two mounting vectors have
    the same role, so they are put in clockwise order from the adhesion.
    """

    origin: tuple[float, float]
    adhesion: tuple[float, float]
    mounting_1: tuple[float, float]
    mounting_2: tuple[float, float]
    case: int | None

    def __init__(
        self,
        origin: ArrayLike,
        adhesion: ArrayLike,
        mounting_1: ArrayLike,
        mounting_2: ArrayLike,
        case: int | None = None,
    ) -> None:
        given = [np.asarray(xy, float) for xy in (origin, adhesion, mounting_1, mounting_2)]
        if any(xy.shape != (2,) or not np.isfinite(xy).all() for xy in given):
            raise InputError("an anchor's origin and three vectors must each be a finite (x, y).")
        if case is not None and case not in CASES:
            raise InputError(f"the case is {case!r}. Use 1 (strand), 2 (triangle) or 3 (plane).")
        vectors = np.array(given[1:])
        lengths = np.hypot(*vectors.T)
        first, second = (_angle(vectors[1:]) - _angle(vectors[0])) % _TURN
        if (
            not lengths.all()
            or np.diff([0, *sorted([first, second]), _TURN]).min() < _MIN_SECTOR_RAD
        ):
            raise InputError("an anchor's vectors must point in three different directions.")
        order = [0, 2, 1] if case in (1, 3) and first > second else [0, 1, 2]
        values = [given[0], *(vectors / lengths[:, None])[order]]
        for name, xy in zip(("origin", *VECTORS), values, strict=True):
            object.__setattr__(self, name, tuple(xy.tolist()))
        object.__setattr__(self, "case", None if case is None else int(case))

    @property
    def vectors(self) -> np.ndarray:
        """The unit vectors of the adhesion and the two mountings, 3 x 2."""
        return np.array([self.adhesion, self.mounting_1, self.mounting_2])

    def normalise(self, points: ArrayLike) -> np.ndarray:
        """Points (... x 2) in the common frame: pixel offsets from the origin, y down.

        The adhesion points down, mounting 1 left and mounting 2 right, which mirrors an anchor
        of the other handedness. A point keeps its distance from the origin, and its share of the
        angle between the two vectors on either side of it. NaN stays NaN.
        """
        offsets = _points(points) - self.origin
        start_rad, sense, edges_rad = self._layout()
        turned_rad = sense * (_angle(offsets) - start_rad) % _TURN
        return _turned_to(offsets, np.pi / 2 + np.interp(turned_rad, edges_rad, _COMMON_RAD))

    def denormalise(self, offsets: ArrayLike) -> np.ndarray:
        """The inverse of `normalise`: image pixels."""
        offsets = _points(offsets)
        start_rad, sense, edges_rad = self._layout()
        turned_rad = np.interp((_angle(offsets) - np.pi / 2) % _TURN, _COMMON_RAD, edges_rad)
        return _turned_to(offsets, start_rad + sense * turned_rad) + self.origin

    def regions(self, points: ArrayLike) -> np.ndarray:
        """The region of each point: mounting, tissue, free or dissected; empty for NaN."""
        if self.case is None:
            raise InputError("regions depend on the anchor's case. Give it one: 1, 2 or 3.")
        x, y = np.moveaxis(self.normalise(points), -1, 0)
        sector = np.select([np.isnan(x), y < 0, x < 0], [3, 1, 0], 2)
        return np.array([*_SECTORS[self.case], ""])[sector]

    def transformed(self, linear: ArrayLike, shift_px: ArrayLike = (0, 0)) -> "Anchor":
        """The anchor in a picture whose points have moved to `linear @ point + shift_px`."""
        linear = np.asarray(linear, float)
        adhesion, first, second = self.vectors @ linear.T
        return Anchor(linear @ self.origin + shift_px, adhesion, first, second, self.case)

    def with_adhesion_turned(self, angle_rad: float) -> "Anchor":
        """The adhesion turned clockwise, by no more than half the way to a mounting vector."""
        start_rad, sense, edges_rad = self._layout()
        turn_rad = np.clip(sense * angle_rad, (edges_rad[2] - _TURN) / 2, edges_rad[1] / 2)
        heading_rad = start_rad + sense * turn_rad
        return replace(self, adhesion=(np.cos(heading_rad), np.sin(heading_rad)))

    def _layout(self) -> tuple[float, int, np.ndarray]:
        """The adhesion's angle, the way round that meets mounting 1 first, and sectors' edges."""
        start_rad, *mountings_rad = _angle(self.vectors)
        first, second = (np.array(mountings_rad) - start_rad) % _TURN
        if first < second:
            return start_rad, 1, np.array([0, first, second, _TURN])
        return start_rad, -1, np.array([0, _TURN - first, _TURN - second, _TURN])


@dataclass(frozen=True)
class GraspScene:
    """One picture with its dissection point, and the anchor and grasp that belong to it."""

    name: str
    image: np.ndarray
    """uint8 RGB. It may be a smaller copy: all points are in the pixels of `size_px`."""
    size_px: tuple[int, int]
    dissection_px: tuple[float, float]
    grasp_px: tuple[float, float]
    anchor: Anchor | None
    operation: str = ""
    procedure: str = ""
    surgeon: str = ""

    @property
    def side_px(self) -> float:
        """The "image size" that errors and spreads are shares of: a square of the same area."""
        return float(np.sqrt(np.prod(self.size_px)))


def _points(points: ArrayLike) -> np.ndarray:
    points = np.asarray(points, float)
    if points.shape[-1:] != (2,):
        raise InputError(
            f"points must end in an axis of (x, y), but their shape is {points.shape}."
        )
    return points


def _angle(offsets: np.ndarray) -> np.ndarray:
    return np.arctan2(offsets[..., 1], offsets[..., 0])


def _turned_to(offsets: np.ndarray, angle_rad: np.ndarray) -> np.ndarray:
    radius = np.hypot(offsets[..., 0], offsets[..., 1])
    return np.stack([radius * np.cos(angle_rad), radius * np.sin(angle_rad)], axis=-1)
