"""The scene camera: between pixels and directions, and pictures seen through it.

A ray is (right, down, forward). A pose is the homography that turns a video pixel (x, y, 1) into
the ray on which it is seen. A box is (left, top, right, bottom) in video pixels.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from intraop.datamodel.gaze import Camera, Gaze

_MESH_PX = 16
_SMALLEST_LEVEL_PX = 480
_NO_TURN = np.zeros(3)


def homogeneous(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, np.ones((*points.shape[:-1], 1))], axis=-1)


def unit(rays: np.ndarray) -> np.ndarray:
    return rays / np.sqrt((rays * rays).sum(axis=-1, keepdims=True))


def box_corners(box: np.ndarray) -> np.ndarray:
    """Clockwise from the top left."""
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def widened(box: np.ndarray, share: float) -> np.ndarray:
    margin = share * (box[2:] - box[:2])
    return np.concatenate([box[:2] - margin, box[2:] + margin])


def on_video(pose: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """The video pixels that rays point at; NaN for rays that point away."""
    points = rays @ np.linalg.inv(pose).T
    return points[:, :2] / np.where(points[:, 2:] > 0, points[:, 2:], np.nan)


def box_grid(box: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """The matrix from the pixels of an image that spans `box` to video pixels."""
    step_x, step_y = (box[2:] - box[:2]) / size_px
    return np.array([[step_x, 0, box[0] + step_x / 2], [0, step_y, box[1] + step_y / 2], [0, 0, 1]])


def pyramid(image: np.ndarray) -> list[np.ndarray]:
    """The image and its halvings."""
    levels = [image]
    while levels[-1].shape[1] > _SMALLEST_LEVEL_PX:
        height, width = levels[-1].shape
        half_px = (width // 2, height // 2)
        levels.append(cv2.resize(levels[-1], half_px, interpolation=cv2.INTER_AREA))
    return levels


@dataclass(frozen=True)
class Lens:
    camera: Camera
    calibrated: bool = True
    """False when the focal length is a guess, so that angles are only rough."""

    @classmethod
    def of(cls, gaze: Gaze, size_px: tuple[int, int]) -> "Lens":
        """The recording's camera, or else a pinhole that fits its gaze positions to its angles."""
        if gaze.camera:
            return cls(gaze.camera)
        width, height = size_px
        samples = gaze.samples[gaze.samples["x"].between(0, 1)].dropna(subset="azimuth_deg")
        tangent = np.tan(np.radians(samples["azimuth_deg"].to_numpy()))
        known = len(tangent) > 10 and tangent.std() > 0.01
        focal_px = width * (np.polyfit(tangent, samples["x"], 1)[0] if known else 0.5)
        return cls(Camera(size_px, (focal_px, focal_px), (width / 2, height / 2)), bool(known))

    @cached_property
    def _model(self) -> tuple[np.ndarray, np.ndarray]:
        (focal_x, focal_y), (centre_x, centre_y) = self.camera.focal_px, self.camera.centre_px
        matrix = np.array([[focal_x, 0, centre_x], [0, focal_y, centre_y], [0, 0, 1]])
        return matrix, np.array(self.camera.distortion or [0.0] * 4)

    @cached_property
    def _reach(self) -> np.ndarray:
        """Beyond these tangents the distortion polynomial means nothing, and may fold back."""
        corners = self.gaze_rays(box_corners(np.array([0.0, 0, 1, 1])))
        return 1.05 * np.abs(corners[:, :2] / corners[:, 2:]).max(axis=0)

    def gaze_rays(self, fractions: np.ndarray) -> np.ndarray:
        """Unit rays through positions given as fractions of the image."""
        return self.rays(fractions * self.camera.size_px, self.camera.size_px[0])

    def rays(self, points_px: np.ndarray, width_px: int) -> np.ndarray:
        """Unit rays through pixels of the scene image scaled to `width_px`."""
        full_px = (points_px.astype(float) + 0.5) * (self.camera.size_px[0] / width_px) - 0.5
        flat = cv2.undistortPoints(full_px.reshape(-1, 1, 2), *self._model)
        return unit(homogeneous(flat.reshape(-1, 2)))

    def pixels(self, rays: np.ndarray, width_px: int) -> np.ndarray:
        """Where rays fall in the scene image scaled to `width_px`; outside it if out of view."""
        flat = rays[:, :2] / np.maximum(rays[:, 2:], 1e-3 * np.abs(rays).max())
        near = np.minimum(np.maximum(flat, -self._reach), self._reach)
        full_px = cv2.projectPoints(homogeneous(near), _NO_TURN, _NO_TURN, *self._model)[0][:, 0]
        full_px += (flat - near) * self.camera.focal_px
        return (full_px + 0.5) * (width_px / self.camera.size_px[0]) - 0.5

    def outline(self, pose: np.ndarray, box: np.ndarray, width_px: int) -> np.ndarray:
        """The corners of a box of the video, in the scene image."""
        return self.pixels(homogeneous(box_corners(box)) @ pose.T, width_px)

    def rectify(
        self, levels: list[np.ndarray], pose: np.ndarray, box: np.ndarray, size_px: tuple[int, int]
    ) -> np.ndarray:
        """What the scene shows where `box` of the video should be. Zero means out of view."""
        width, height = size_px
        rows, columns = height // _MESH_PX + 3, width // _MESH_PX + 3
        # The lens is worked out on a coarse mesh, which resizing then fills in.
        mesh = np.ones((rows, columns, 3))
        mesh[..., 0] = (np.arange(columns) - 0.5) * _MESH_PX - 0.5
        mesh[..., 1] = (np.arange(rows)[:, None] - 0.5) * _MESH_PX - 0.5
        full_px = levels[0].shape[1]
        at_px = self.pixels(mesh.reshape(-1, 3) @ (pose @ box_grid(box, size_px)).T, full_px)
        middle = rows // 2 * columns + columns // 2
        step_px = np.hypot(*(at_px[middle] - at_px[middle - 1])) / _MESH_PX
        level = levels[min(int(np.log2(max(1.25 * step_px, 1))), len(levels) - 1)]
        at_px = ((at_px + 0.5) * (level.shape[1] / full_px) - 0.5).astype(np.float32)
        dense = cv2.resize(at_px.reshape(rows, columns, 2), None, fx=_MESH_PX, fy=_MESH_PX)
        dense = dense[_MESH_PX : _MESH_PX + height, _MESH_PX : _MESH_PX + width]
        return cv2.remap(level, dense, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
