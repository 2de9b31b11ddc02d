"""The part of a laparoscopic frame that holds a picture: the image circle, cut by black bars."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

_WORKING_WIDTH_PX = 320
_ABOVE_BLACK = 10
"""Grey levels by which a lit pixel exceeds the border."""
_BRIGHTEST_BORDER = 40
_RIM_TOLERANCE_PX = 1.5


@dataclass(frozen=True)
class PictureArea:
    """A rectangle, and the circle within which it is lit, in the pixels of a frame of `size_px`."""

    size_px: tuple[int, int]
    box_px: tuple[int, int, int, int]
    """Left, top, right and bottom; the last two lie just outside."""
    circle_px: tuple[float, float, float] | None = None
    """Centre x, centre y and radius. None when the picture fills its rectangle."""

    def scaled(self, size_px: tuple[int, int]) -> "PictureArea":
        """The same area in a larger or smaller copy of the frame."""
        across, down = size_px[0] / self.size_px[0], size_px[1] / self.size_px[1]
        left, top, right, bottom = self.box_px
        box = round(left * across), round(top * down), round(right * across), round(bottom * down)
        if not self.circle_px:
            return PictureArea(size_px, box)
        x, y, radius = self.circle_px
        circle = (x + 0.5) * across - 0.5, (y + 0.5) * down - 0.5, radius * across
        return PictureArea(size_px, box, circle)

    def depth_px(self, x_px: np.ndarray, y_px: np.ndarray) -> np.ndarray:
        """How far inside the picture's edge each point lies; negative outside."""
        left, top, right, bottom = np.array(self.box_px) - 0.5
        depth = np.minimum(
            np.minimum(x_px - left, right - x_px), np.minimum(y_px - top, bottom - y_px)
        )
        if self.circle_px:
            x, y, radius = self.circle_px
            depth = np.minimum(depth, radius - np.sqrt((x_px - x) ** 2 + (y_px - y) ** 2))
        return depth

    def mask(self, size_px: tuple[int, int] | None = None, margin: float = 0.0) -> np.ndarray:
        """True on the picture in a frame of `size_px`, less a `margin` in frame heights."""
        width, height = size_px or self.size_px
        x_px = (np.arange(width) + 0.5) * self.size_px[0] / width - 0.5
        y_px = (np.arange(height)[:, None] + 0.5) * self.size_px[1] / height - 0.5
        return self.depth_px(x_px, y_px) >= margin * self.size_px[1]


def find_picture_area(
    images: np.ndarray | Iterable[np.ndarray], size_px: tuple[int, int] | None = None
) -> PictureArea:
    """The picture area of one uint8 image (RGB or grey), or of several frames of one video.

    Several frames are surer, since dark tissue then hides less of the rim. The result is in the
    pixels of `size_px`, by default the images' own. Where no border shows, as in a black frame,
    it is the whole frame.
    """
    frames = [images] if isinstance(images, np.ndarray) else list(images)
    full_width, full_height = size_px = size_px or (frames[0].shape[1], frames[0].shape[0])
    width = min(_WORKING_WIDTH_PX, frames[0].shape[1])
    height = max(1, round(width * full_height / full_width))
    lit = _lit(np.maximum.reduce([_brightness(frame, (width, height)) for frame in frames]))
    if lit.mean() < 0.1:
        return PictureArea(size_px, (0, 0, full_width, full_height))
    left, top, box_width, box_height = cv2.boundingRect(lit)
    right, bottom = left + box_width, top + box_height
    scale = np.array([full_width / width, full_height / height])
    box = np.array([[0, 0], [width, height]], float)
    circle = _fit_rim(lit, (left, top, right - 1, bottom - 1))
    circle_px = None
    if circle is not None:
        centre, radius = circle[:2] + 0.5, circle[2] + 0.5
        box = np.clip([centre - radius, centre + radius], *box)
        x_px, y_px = (centre * scale - 0.5).tolist()
        circle_px = x_px, y_px, float(radius * scale[0])
    # Only a long straight edge is a black bar. Elsewhere the picture may just be dark.
    edges = [[lit[:, left], lit[top]], [lit[:, right - 1], lit[bottom - 1]]]
    barred = [[edge.mean() > 0.35 for edge in pair] for pair in edges]
    box = np.where(barred, [[left, top], [right, bottom]], box)
    left, top, right, bottom = np.rint(box * scale).astype(int).ravel().tolist()
    return PictureArea(size_px, (left, top, right, bottom), circle_px)


def _brightness(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    small = cv2.resize(image, size_px)
    return small if small.ndim == 2 else np.maximum.reduce(cv2.split(small))


def _lit(brightness: np.ndarray) -> np.ndarray:
    """1 on the largest lit region with its hollows filled, which leaves out captions and logos."""
    corners = brightness[[0, 0, -1, -1], [0, -1, 0, -1]]
    black = np.sort(corners)[1]
    if black > _BRIGHTEST_BORDER:
        return np.ones_like(brightness)
    lit = (brightness > black + _ABOVE_BLACK).astype(np.uint8)
    lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    # A dark instrument can cut the picture in two.
    large = [line for line, area in zip(outlines, areas, strict=True) if area >= 0.15 * max(areas)]
    filled = np.zeros_like(lit)
    cv2.drawContours(filled, large, -1, 1, -1)
    return filled


def _fit_rim(lit: np.ndarray, box: tuple[int, int, int, int]) -> np.ndarray | None:
    """Centre and radius of the circle that most of the outline follows, if one holds it all."""
    height, width = lit.shape
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = np.concatenate(outlines)[::2, 0].astype(float)
    rim = outline[((outline > box[:2]) & (outline < box[2:])).all(axis=1)]
    if len(rim) < 20:
        return None

    def through(points: np.ndarray) -> np.ndarray:
        terms = np.concatenate([2 * points, np.ones_like(points[..., :1])], axis=-1)
        normal = terms.mT @ terms + 1e-9 * np.eye(3)
        fit = np.linalg.solve(normal, terms.mT @ (points**2).sum(-1, keepdims=True))[..., 0]
        fit[..., 2] = np.sqrt((fit[..., 2] + (fit[..., :2] ** 2).sum(-1)).clip(0))
        return fit

    def beyond(circles: np.ndarray, points: np.ndarray) -> np.ndarray:
        x, y, radius = circles.T[..., None]
        return np.sqrt((points[:, 0] - x) ** 2 + (points[:, 1] - y) ** 2) - radius

    circles = through(rim[np.random.default_rng(0).random((96, len(rim))).argpartition(3)[:, :3]])
    off_centre = np.hypot(circles[:, 0] - width / 2, circles[:, 1] - height / 2)
    likely = (off_centre < 0.2 * width) & (circles[:, 2] > 0.3 * min(width, height))
    likely &= (beyond(circles, outline) > 3 * _RIM_TOLERANCE_PX).mean(axis=1) < 0.05
    on_rim = (np.abs(beyond(circles, rim)) < _RIM_TOLERANCE_PX) & likely[:, None]
    best = on_rim[on_rim.sum(axis=1).argmax()]
    return through(rim[best]) if best.sum() >= max(20, 0.3 * len(rim)) else None
