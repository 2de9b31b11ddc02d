"""Gaze in degrees, from whatever geometry a recording has."""

from dataclasses import replace

import numpy as np
import pandas as pd

from intraop.datamodel.gaze import Camera, Gaze
from intraop.io.gaze.samples import ANGLES

_TURNING_DEG_S = 10.0
_SLOW_DEG_S = 60.0
_LEAST_GAIN = 0.2  # 1 while a target is held; real recordings gave 0.3 to 0.9 overall


def ray_angles(
    right: np.ndarray, up: np.ndarray, forward: np.ndarray | float
) -> dict[str, np.ndarray]:
    level = np.sqrt(right**2 + np.square(forward))
    unknown = np.where(level > 0, 0, np.nan)
    return {
        "azimuth_deg": np.degrees(np.arctan2(right, forward)) + unknown,
        "elevation_deg": np.degrees(np.arctan2(up, level)) + unknown,
    }


def camera_angles(x: np.ndarray, y: np.ndarray, camera: Camera) -> dict[str, np.ndarray]:
    """Angles from the camera's axis. Further out than its corners the lens model fails: NaN."""
    size, focal, centre = np.array([camera.size_px, camera.focal_px, camera.centre_px])
    right, down = ((x * size[0] - centre[0]) / focal[0], (y * size[1] - centre[1]) / focal[1])
    reach = np.square(np.maximum(centre, size - centre) / focal).sum()
    inside = right**2 + down**2 <= reach
    right[~inside] = np.nan
    if any(camera.distortion) and inside.any():
        import cv2

        plane = np.column_stack([right[inside], down[inside]])[:, None]
        terms = np.array(camera.distortion)
        right[inside], down[inside] = cv2.undistortPoints(plane, np.eye(3), terms)[:, 0].T
    return ray_angles(right, -down, 1.0)


def checked_camera(
    size_px: object, focal_px: object, centre_px: object, distortion: object
) -> Camera | None:
    """A camera from a file's numbers, or None if they cannot be a calibration."""
    try:
        size, focal, centre = np.array([size_px, focal_px, centre_px], dtype=float).reshape(3, 2)
        terms = np.array(distortion, dtype=float).ravel()
    except (TypeError, ValueError):
        return None
    sound = (centre > 0) & (centre < size) & (size < 1e5) & (focal > 0.1 * size) & (focal < 1e6)
    if not sound.all() or len(terms) not in {0, 4, 5, 8} or not np.isfinite(terms).all():
        return None
    (fx, fy), (cx, cy) = focal.tolist(), centre.tolist()
    return Camera((int(size[0]), int(size[1])), (fx, fy), (cx, cy), tuple(terms.tolist()))


def with_field_of_view(gaze: Gaze, field_of_view_deg: tuple[float, float] | None) -> Gaze:
    """Give a recording without geometry the stated one: a flat image, seen from its middle."""
    samples = gaze.samples
    if samples["azimuth_deg"].notna().any() or samples["x"].isna().all():
        return gaze
    if field_of_view_deg is None:
        note = (
            "The recording has no geometry, so gaze in degrees needs field_of_view_deg in [gaze]."
        )
        return replace(gaze, notes=(*gaze.notes, note))
    width, height = 2 * np.tan(np.radians(field_of_view_deg) / 2)
    x, y = samples["x"].to_numpy(), samples["y"].to_numpy()
    angles = ray_angles((x - 0.5) * width, (0.5 - y) * height, 1.0)
    note = "Gaze in degrees comes from the stated field of view."
    return replace(gaze, samples=samples.assign(**angles), notes=(*gaze.notes, note))


def with_confirmed_gyroscope(gaze: Gaze, gyroscope: pd.DataFrame) -> Gaze:
    """Attach a gyroscope whose axes or clock are in doubt, if the eyes turn against it.

    While the head turns, the eyes hold their target by turning the other way at the same speed.
    """
    if len(gyroscope) < 2:
        return gaze
    time_s = gaze.samples["time_s"].to_numpy()
    stride = max(round(0.05 * len(time_s) / max(gaze.recorded.total_s, 1e-3)), 1)
    time_s, angles_deg = time_s[::stride], gaze.samples[ANGLES].to_numpy()[::stride]
    eyes = np.diff(angles_deg, axis=0) / np.diff(time_s)[:, None]
    middles_s = (time_s[1:] + time_s[:-1]) / 2
    gains = []
    for eye, name in zip(eyes.T, ("yaw_deg_s", "pitch_deg_s"), strict=True):
        head = np.interp(middles_s, gyroscope["time_s"], gyroscope[name], 0, 0)
        turning = (np.abs(head) > _TURNING_DEG_S) & (np.abs(eye) < _SLOW_DEG_S)
        if turning.sum() >= 20:
            gains.append(np.median(-eye[turning] / head[turning]))
    if gains and min(gains) > _LEAST_GAIN:
        return replace(gaze, gyroscope=gyroscope)
    note = "The gyroscope was not used: the eyes were not seen to turn against it."
    return replace(gaze, notes=(*gaze.notes, note))
