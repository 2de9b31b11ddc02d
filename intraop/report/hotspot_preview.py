"""A hotspot label drawn over its frame."""

import cv2
import numpy as np

from intraop.datamodel.hotspots import HOTSPOT_RADIUS

_GREEN, _WHITE, _BLUE = (0, 255, 120), (255, 255, 255), (80, 190, 255)


def draw_hotspot(
    image: np.ndarray, centre_px: np.ndarray, covariance: np.ndarray, tip_px: np.ndarray, text: str
) -> np.ndarray:
    """The heatmap and its outline in green, and a blue cross on the tip that is followed."""
    x = np.arange(image.shape[1], dtype=np.float32) - np.float32(centre_px[0])
    y = np.arange(image.shape[0], dtype=np.float32)[:, None] - np.float32(centre_px[1])
    (xx, xy), (_, yy) = np.linalg.inv(covariance).tolist()
    cover = 0.55 * np.exp(np.maximum(-0.5 * (xx * x * x + 2 * xy * x * y + yy * y * y), -20))
    green = cv2.add(np.zeros_like(image), (*_GREEN, 0))
    drawn = cv2.blendLinear(green, image, cover, 1 - cover)
    turns = np.linspace(0, 2 * np.pi, 48)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    outline = centre_px + HOTSPOT_RADIUS * circle @ np.linalg.cholesky(covariance).T
    cv2.polylines(drawn, [np.rint(8 * outline).astype(np.int32)], True, _GREEN, 1, cv2.LINE_AA, 3)
    if np.isfinite(tip_px).all():
        cv2.drawMarker(drawn, np.rint(tip_px).astype(int).tolist(), _BLUE, cv2.MARKER_CROSS, 14, 2)
    return captioned(drawn, text)


def captioned(image: np.ndarray, text: str) -> np.ndarray:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    image = image.copy()
    image[: height + below + 8, : width + 12] //= 4
    return cv2.putText(
        image, text, (6, height + 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _WHITE, 1, cv2.LINE_AA
    )
