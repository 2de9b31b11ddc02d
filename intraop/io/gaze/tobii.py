"""What Tobii's glasses and their exports share: axes that point left, up and forward."""

import numpy as np
import pandas as pd

from intraop.datamodel.gaze import Camera
from intraop.io.gaze.geometry import camera_angles, checked_camera, ray_angles
from intraop.io.gaze.samples import gyroscope_table

SCENE_SIZE_PX = (1920, 1080)
_FIT_POINTS = 500
_FIT_ERROR_PX = 1.0
_FIT_SPREAD_PX = 10.0


def head_rotation(time_s: np.ndarray, rates_deg_s: np.ndarray) -> pd.DataFrame:
    x, y, z = rates_deg_s.reshape(-1, 3).T
    return gyroscope_table(time_s, yaw=-y, pitch=-x, roll=z)


def scene_angles(
    x: np.ndarray, y: np.ndarray, points_mm: np.ndarray, camera: Camera | None
) -> dict[str, np.ndarray]:
    """From the calibration, or without one from the 3D gaze point."""
    if camera:
        return camera_angles(x, y, camera)
    return ray_angles(-points_mm[:, 0], points_mm[:, 1], points_mm[:, 2])


def fitted_camera(
    x: np.ndarray,
    y: np.ndarray,
    points_mm: np.ndarray,
    notes: list[str],
    size_px: tuple[int, int] = SCENE_SIZE_PX,
) -> Camera | None:
    """The camera that the glasses used to project their 3D gaze point, or None if it is unclear."""
    import cv2
    from scipy.optimize import least_squares

    usable = np.flatnonzero(
        (np.minimum(x, y) > 0)
        & (np.maximum(x, y) < 1)
        & (points_mm[:, 2] > np.abs(points_mm[:, :2]).max(axis=1) / 3)
    )
    if len(usable) < 20:
        return None
    usable = usable[:: -(-len(usable) // _FIT_POINTS)]
    seen_px = np.column_stack([x[usable], y[usable]]) * size_px
    rays = np.ascontiguousarray(points_mm[usable] * [-1, -1, 1])
    spread_px, spread = seen_px.std(axis=0), (rays[:, 0] / rays[:, 2]).std()
    if spread_px.max() < _FIT_SPREAD_PX or not spread_px[0] * spread > 0:
        return None
    # Focal length, centre, rotation, radial terms. Weak priors settle what the gaze did not reach.
    start = np.array([spread_px[0] / spread, size_px[0] / 2, size_px[1] / 2, 0, 0, 0, 0, 0, 0])
    slack = np.array([1000, 200, 200, 1, 1, 0.5, 0.5, 0.5, 0.5])

    def errors_px(values: np.ndarray) -> np.ndarray:
        focal, cx, cy, *_, k1, k2, k3 = values
        matrix = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
        terms = np.array([k1, k2, 0, 0, k3])
        projected = cv2.projectPoints(rays, values[3:6], np.zeros(3), matrix, terms)[0][:, 0]
        return np.r_[(projected - seen_px).ravel(), (values - start) / slack]

    fit = least_squares(errors_px, start, x_scale=slack, loss="soft_l1", max_nfev=60)
    if np.median(np.abs(fit.fun[: seen_px.size])) > _FIT_ERROR_PX:
        return None
    focal, cx, cy, *_, k1, k2, k3 = fit.x
    notes.append("The scene camera has no calibration here, so it was fitted to the 3D gaze.")
    return checked_camera(size_px, (focal, focal), (cx, cy), (k1, k2, 0, 0, k3))
