"""Fitting a video frame to a monitor whose pose is roughly known."""

from dataclasses import dataclass

import cv2
import numpy as np

from intraop.alignment.features import is_plausible
from intraop.alignment.lens import Lens, box_grid, homogeneous, widened
from intraop.alignment.screen_edges import screen_edges

_VIEW_WIDTH_PX = (112, 208)
_MARGIN = 0.07
_WINDOW_PX = 13
_GRID = (12, 7)
_MIN_PATCHES = 8
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)
_WINDOW = np.ones((_WINDOW_PX, _WINDOW_PX), np.uint8)
_CAPPED_SQUARE = np.minimum(np.arange(256, dtype=np.float32), 60) ** 2
_SEARCH_WIDTH_PX = 56
_SEARCH_MARGIN = 0.6


@dataclass(frozen=True)
class Fit:
    pose: np.ndarray
    warp: np.ndarray
    """From the frame's pixels to the scene's, both as they lie in the view."""
    moved_px: float
    """How far the picture was from where the view expected it, in the view's pixels."""
    picture: np.ndarray
    detail: np.ndarray


class View:
    """The scene, rectified onto the `box` of the video that a monitor is thought to show."""

    def __init__(
        self,
        levels: list[np.ndarray],
        lens: Lens,
        pose: np.ndarray,
        box: np.ndarray,
        video_px: tuple[int, int],
    ) -> None:
        outline = lens.outline(pose, box, levels[0].shape[1])
        width_px = np.clip(np.hypot(*(outline[1] - outline[0])), *_VIEW_WIDTH_PX)
        self._pose, self._box, self._video_px = pose, box, video_px
        self._span = widened(box, _MARGIN)
        self._size_px = _size_px(box, width_px, _MARGIN)
        self._to_video = box_grid(self._span, self._size_px)
        self._scene = lens.rectify(levels, pose, self._span, self._size_px)
        self._detail = _detail(self._scene)
        self._is_zoomed = box[3] - box[1] < 0.9 * video_px[1]
        self._is_cut = bool((outline < 0).any() or (outline > levels[0].shape[::-1]).any())
        low, high = (
            np.array(self._size_px) * share / (1 + 2 * _MARGIN) for share in (_MARGIN, 1 + _MARGIN)
        )
        self._inner = np.concatenate([low, high])
        inset = _WINDOW_PX / 2 + 1
        columns, rows = (
            np.linspace(low + inset, high - inset, _GRID[0]).T[0],
            np.linspace(low[1] + inset, high[1] - inset, _GRID[1]),
        )
        self._grid = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2).astype(int)

    def fit(self, frame: np.ndarray) -> Fit | None:
        """None unless the tissue itself matches: the image circle alone would fit any frame."""
        picture = _cut(frame, self._video_px, self._to_video, self._size_px)
        detail = _detail(picture)
        at = (self._grid[:, 1], self._grid[:, 0])
        contrast = cv2.blur(cv2.absdiff(detail, (128,) * 4), _WINDOW.shape)[at]  # type: ignore[call-overload]
        usable = contrast > 4
        if usable.sum() < _MIN_PATCHES:
            return None
        source = self._grid[usable].astype(np.float32)
        target, found, error = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
            detail, self._detail, source, None, winSize=_WINDOW.shape, maxLevel=2, criteria=_STOP
        )
        alike = found.ravel() > 0  # the errors of the others are left unset
        alike[alike] = error.ravel()[alike] < 0.85 * contrast[usable][alike]
        tissue = (cv2.erode(picture, _WINDOW)[at] > 0.15 * picture[at].mean())[usable][alike]
        if tissue.sum() < _MIN_PATCHES:
            return None
        source, target = source[alike], target[alike]
        warp, inliers = cv2.findHomography(source, target, cv2.RANSAC, 1.0, maxIters=100)
        if warp is not None:
            spread = cv2.contourArea(cv2.convexHull(source[inliers.ravel() > 0]))
        if warp is None or inliers.sum() < 16 or spread < 0.2 * np.prod(self._size_px):
            # A small part of the picture cannot say how the rest is foreshortened.
            warp, inliers = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=1.0)
            if warp is None:
                return None
            warp = np.vstack([warp, [0, 0, 1]])
        agree = inliers.ravel() > 0
        if (agree & tissue).sum() < max(_MIN_PATCHES, 0.4 * tissue.sum()):
            return None
        pose = self._pose @ self._to_video @ warp @ np.linalg.inv(self._to_video)
        if not is_plausible(pose, self._box):
            return None
        moved_px = float(np.abs(target[agree] - source[agree]).max())
        return Fit(pose / np.abs(pose).max(), warp, moved_px, picture, detail)

    def misfit(self, fit: Fit) -> float:
        """What no pose can explain: the circle and the frame's edge, instruments, deformation."""
        frame_box = np.array([0, 0, *self._video_px])
        # The frame's own edge is evidence. A crop's edge is not known well enough.
        inset = np.where(np.abs(self._box - frame_box) < 1, -1, 6) * [1, 1, -1, -1]
        left, top, right, bottom = (self._inner + inset).round().astype(int)
        difference = cv2.absdiff(self._as_fitted(self._detail, fit), fit.detail)
        return cv2.mean(cv2.LUT(difference[top:bottom, left:right], _CAPPED_SQUARE))[0]

    def shown_box(self, fit: Fit) -> np.ndarray:
        """The box of the video in which the scene looks like it: what is on screen and unhidden."""
        scene, picture = (
            cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.float32)
            for image in (self._as_fitted(self._scene, fit), fit.picture)
        )
        ours = fit.detail[::2, ::2] - np.float32(128)
        theirs = self._as_fitted(self._detail, fit)[::2, ::2] - np.float32(128)
        unlike = cv2.blur(ours * (theirs - 0.3 * ours), (5, 5)) < -30
        edges = screen_edges(
            scene,
            picture,
            unlike,
            (scene == 0) & self._is_cut,
            (self._inner / 2).round().astype(int),
            self._video_px[0] / self._video_px[1] if self._is_zoomed else np.inf,
        )
        box = (homogeneous(2 * edges.reshape(2, 2) - 0.5) @ self._to_video.T)[:, :2]
        return np.clip(box, 0, self._video_px).ravel()

    def _as_fitted(self, image: np.ndarray, fit: Fit) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(image, fit.warp, self._size_px, flags=flags)


def search_nearby(
    levels: list[np.ndarray],
    lens: Lens,
    pose: np.ndarray,
    box: np.ndarray,
    frame: np.ndarray,
    video_px: tuple[int, int],
) -> np.ndarray | None:
    """The pose, shifted by up to 0.6 of the screen to where the frame is best seen, if it is."""
    span, size_px = widened(box, _SEARCH_MARGIN), _size_px(box, _SEARCH_WIDTH_PX, _SEARCH_MARGIN)
    double_px = (2 * size_px[0], 2 * size_px[1])
    scene = lens.rectify(levels, pose, span, double_px)
    picture = _cut(frame, video_px, box_grid(span, double_px), double_px)
    scene, picture = (_detail(cv2.pyrDown(image)) for image in (scene, picture))
    left, top = (np.array(size_px) * (_SEARCH_MARGIN + 0.1) / (1 + 2 * _SEARCH_MARGIN)).astype(int)
    likeness = cv2.matchTemplate(scene, picture[top:-top, left:-left], cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(likeness)
    if best < 0.35:
        return None
    shift_x, shift_y = np.array([x - left, y - top]) * (span[2:] - span[:2]) / size_px
    return pose @ np.array([[1, 0, shift_x], [0, 1, shift_y], [0, 0, 1]])


def _size_px(box: np.ndarray, width_px: float, margin: float) -> tuple[int, int]:
    width, height = (1 + 2 * margin) * width_px, (1 + 2 * margin) * width_px
    height *= np.clip((box[3] - box[1]) / (box[2] - box[0]), 0.4, 1.5)
    return 2 * round(width / 2), 2 * round(height / 2)


def _cut(
    frame: np.ndarray, video_px: tuple[int, int], to_video: np.ndarray, size_px: tuple[int, int]
) -> np.ndarray:
    to_frame = np.linalg.solve(box_grid(np.array([0, 0, *video_px]), frame.shape[::-1]), to_video)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    if to_frame[0, 0] > 1.5:  # sampling so sparsely would alias
        frame = cv2.blur(frame, (3, 3))
    return cv2.warpAffine(frame, to_frame[:2], size_px, flags=flags)


def _detail(image: np.ndarray) -> np.ndarray:
    """Texture at one contrast everywhere, which colour, glare, smoke and dimness hardly change."""
    values = image.astype(np.float32)
    band = cv2.GaussianBlur(values, (5, 5), 1.0) - cv2.blur(values, (11, 11))
    contrast = cv2.blur(np.abs(band), (15, 15)) + 0.7
    return cv2.convertScaleAbs(np.maximum(band / contrast, -3.5), alpha=36, beta=128)
