"""An operating room with monitors, drawn as a head-worn camera sees it.

Room axes are right, down and forward from the wearer's resting place, in metres.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from intraop.datamodel.gaze import Camera

_MESH_PX = 8
_BEZEL_M = 0.02
_WALL_SPAN_DEG = np.array([340.0, 170.0])


@dataclass(frozen=True)
class Screen:
    azimuth_deg: float = 0.0
    distance_m: float = 1.5
    elevation_deg: float = 3.0
    turn_deg: float = 8.0
    """How far it is turned from facing the wearer."""
    width_m: float = 0.7
    aspect: float = 16 / 9
    """A video of another shape is letterboxed."""
    magnification: float = 1.0
    """Above 1, it shows a crop that follows the work."""
    latency_s: float = 0.0
    bezel_grey: int = 18

    @property
    def centre_m(self) -> np.ndarray:
        facing = Rotation.from_euler("YX", [self.azimuth_deg, self.elevation_deg], degrees=True)
        return facing.apply([0, 0, self.distance_m])

    @property
    def axes(self) -> np.ndarray:
        """Columns: along the screen to the right, down it, and away through it."""
        return Rotation.from_euler("Y", self.azimuth_deg + self.turn_deg, degrees=True).as_matrix()

    def picture_m(self, video_px: tuple[int, int]) -> np.ndarray:
        fit = min(self.width_m / video_px[0], self.width_m / self.aspect / video_px[1])
        return fit * np.array(video_px)


@dataclass(frozen=True)
class Room:
    screens: tuple[Screen, ...] = (Screen(),)
    """From the left."""
    clutter: int = 500
    """Cupboards, panels and cables on the walls; 0 leaves them bare."""
    light: float = 0.7
    wall_m: float = 3.5


def one_monitor(distance_m: float = 1.5) -> Room:
    return Room((Screen(distance_m=distance_m),), wall_m=distance_m + 1.5)


def two_monitors(
    distance_m: float = 1.5, magnification: float = 1.0, latency_s: float = 0.0
) -> Room:
    """Side by side. The right one can show a moving crop, and show it late."""
    azimuth_deg = float(np.degrees(np.arctan(0.41 / distance_m)))
    left = Screen(-azimuth_deg, distance_m)
    right = Screen(
        azimuth_deg, distance_m, turn_deg=-10, magnification=magnification, latency_s=latency_s
    )
    return Room((left, right), wall_m=distance_m + 1.5)


class RoomCamera:
    """Draws the room from any head pose. Rays are traced on a coarse mesh and filled in."""

    def __init__(self, room: Room, camera: Camera, video_px: tuple[int, int], seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        self._room, self._size_px, self._video_px = room, camera.size_px, video_px
        self._focal_px = camera.focal_px[0]
        columns, rows = (
            (np.arange(size // _MESH_PX + 3) - 0.5) * _MESH_PX - 0.5 for size in camera.size_px
        )
        mesh_px = np.stack(np.meshgrid(columns, rows), axis=-1)
        pinhole = ((mesh_px - camera.centre_px) / camera.focal_px).reshape(-1, 1, 2)
        plane = cv2.undistortPoints(pinhole, np.eye(3), np.array(camera.distortion or np.zeros(5)))
        rays = np.column_stack([plane[:, 0], np.ones(len(plane))]).reshape(*mesh_px.shape[:2], 3)
        self._rays = (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).astype(np.float32)
        self._wall_px_per_deg = min(np.radians(self._focal_px), 10)
        self._wall = _paint_wall(room, self._wall_px_per_deg, rng)
        # Each monitor and the camera have their own gamma, white balance and black level.
        levels = np.arange(256)[:, None, None] / 255
        self._tones = [
            (8 + 245 * rng.uniform(0.8, 1.1, 3) * levels ** rng.uniform(0.8, 1.2))
            .clip(0, 255)
            .astype(np.uint8)
            for _ in room.screens
        ]

    def draw(
        self,
        rotation: np.ndarray,
        position_m: np.ndarray,
        pictures: Sequence[np.ndarray],
        crops_px: Sequence[np.ndarray],
    ) -> np.ndarray:
        """Each screen shows the part of its picture that starts at its crop's top left corner."""
        rays = self._rays @ rotation.T.astype(np.float32)
        wall = position_m.astype(np.float32) + rays * np.float32(self._room.wall_m)
        x, y, z = wall[..., 0], wall[..., 1], wall[..., 2]
        angles_deg = np.degrees(np.dstack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))]))
        at_px = (angles_deg + _WALL_SPAN_DEG / 2) * self._wall_px_per_deg
        width, height = self._size_px
        image = _remap(self._wall, _filled(at_px)[:height, :width], None)
        for number, screen in enumerate(self._room.screens):
            panel, px_per_m = self._panel(screen, pictures[number], crops_px[number])
            local = rays @ screen.axes.astype(np.float32)
            eye = (position_m - screen.centre_m) @ screen.axes
            on_plane = eye[:2] - eye[2] * local[..., :2] / np.maximum(local[..., 2:], 1e-3)
            at_px = on_plane * px_per_m + (np.array(panel.shape[1::-1]) - 1) / 2
            on_panel = ((at_px > 0) & (at_px < panel.shape[1::-1])).all(axis=-1)
            rows, columns = np.nonzero(on_panel[:-1, :-1])  # the last nodes lie outside the image
            if len(rows):
                top, left = max(rows.min() - 2, 0), max(columns.min() - 2, 0)
                dense = _filled(at_px[top : rows.max() + 3, left : columns.max() + 3])
                patch = image[top * _MESH_PX :, left * _MESH_PX :][: len(dense), : dense.shape[1]]
                toned = cv2.LUT(panel, self._tones[number])
                patch[:] = _remap(toned, dense[: len(patch), : patch.shape[1]], patch.copy())
        return image

    def picture_width_px(self, screen: Screen) -> int:
        """How wide a frame must be to look sharp on this screen."""
        on_camera_px = self._focal_px * screen.picture_m(self._video_px)[0] / screen.distance_m
        return round(1.2 * on_camera_px * screen.magnification)

    def _panel(
        self, screen: Screen, picture: np.ndarray, crop_px: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The screen with its bezel, seen square on, and its pixels per metre."""
        picture_m = screen.picture_m(self._video_px)
        shown_px = 2 * np.round(
            picture_m / picture_m[0] * self.picture_width_px(screen) / screen.magnification / 2
        ).astype(int)
        px_per_m = shown_px[0] / picture_m[0]
        scale = np.array(picture.shape[1::-1]) / self._video_px
        step = scale * self._video_px[0] / screen.magnification / shown_px[0]
        origin = scale * (crop_px + np.array(self._video_px) / screen.magnification / 2) - 0.5
        origin -= step * (shown_px - 1) / 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        panel = cv2.warpAffine(
            picture,
            np.column_stack([np.diag(step), origin]),
            shown_px.tolist(),
            flags=flags,
            borderMode=cv2.BORDER_REPLICATE,
        )
        bars_m = (np.array([1, 1 / screen.aspect]) * screen.width_m - picture_m) / 2
        for border_m, grey in ((bars_m, 0), (np.full(2, _BEZEL_M), screen.bezel_grey)):
            across, down = np.round(border_m * px_per_m).astype(int).tolist()
            panel = cv2.copyMakeBorder(
                panel, down, down, across, across, cv2.BORDER_CONSTANT, value=[grey] * 3
            )
        return panel, px_per_m


def _filled(mesh: np.ndarray) -> np.ndarray:
    dense = cv2.resize(mesh.astype(np.float32), None, fx=_MESH_PX, fy=_MESH_PX)
    return dense[_MESH_PX:-_MESH_PX, _MESH_PX:-_MESH_PX]


def _remap(source: np.ndarray, at_px: np.ndarray, behind: np.ndarray | None) -> np.ndarray:
    border = cv2.BORDER_REPLICATE if behind is None else cv2.BORDER_TRANSPARENT
    return cv2.remap(source, at_px, None, cv2.INTER_LINEAR, behind, border)  # type: ignore[call-overload]


def _paint_wall(room: Room, px_per_deg: float, rng: np.random.Generator) -> np.ndarray:
    size_px = (_WALL_SPAN_DEG * px_per_deg).astype(int)
    tint = rng.uniform(0.75, 1, 3)
    shade = (rng.uniform(120, 190, (6, 12, 1)) * tint).astype(np.uint8)
    wall = cv2.resize(shade, size_px.tolist(), interpolation=cv2.INTER_CUBIC)
    for _ in range(room.clutter):
        corner = rng.uniform(0, size_px).astype(int)
        opposite = (corner + rng.uniform(1.5, 12, 2) * px_per_deg).astype(int)
        colour = (rng.uniform(30, 230) * rng.uniform(0.7, 1, 3)).tolist()
        stroke_px = max(1, round(0.25 * px_per_deg))
        draw, thickness = [(cv2.rectangle, -1), (cv2.rectangle, stroke_px), (cv2.line, stroke_px)][
            rng.integers(3)
        ]
        draw(wall, corner.tolist(), opposite.tolist(), colour, thickness, cv2.LINE_AA)
    return cv2.convertScaleAbs(cv2.GaussianBlur(wall, (3, 3), 0.7), alpha=room.light)
