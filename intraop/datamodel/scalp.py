"""The scalp seen from above, as ICLabel and the report's maps both need it."""

import numpy as np
from scipy import special


def flattened(positions_m: np.ndarray) -> np.ndarray:
    """Electrodes as complex numbers (right + i front) inside a circle of radius 0.5."""
    right, front, up = positions_m.T
    radius = np.arctan2(np.hypot(right, front), up) / np.pi
    radius *= 0.5 / np.clip(1.02 * radius.max(), 0.5, 1)
    return radius * np.exp(1j * np.arctan2(front, right))


def spline_weights(places: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The matrix that takes values at `places` to `targets` by Sandwell's biharmonic spline."""

    def green(points: np.ndarray) -> np.ndarray:
        distance = np.abs(points[:, None] - places)
        return special.xlogy(distance**2, distance) - distance**2

    return green(targets) @ np.linalg.pinv(green(places))
