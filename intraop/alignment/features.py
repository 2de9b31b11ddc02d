"""Finding a video frame in the scene with no idea of where it is, by SIFT keypoints."""

from dataclasses import dataclass

import cv2
import numpy as np

from intraop.alignment.lens import Lens, box_corners, homogeneous

_MIN_MATCHES = 8
_RATIO = 0.85
_TOLERANCE = 0.006  # as a tangent: a third of a degree, since tissue deforms between frames
_MAX_SCENE_FEATURES = 3000


@dataclass(frozen=True)
class Features:
    points: np.ndarray
    """Video pixels, or tangents of the scene camera's rays."""
    descriptors: np.ndarray


@dataclass(frozen=True)
class Picture:
    """A showing of the video somewhere in the scene."""

    pose: np.ndarray
    box: np.ndarray
    """The part of the frame that was recognised."""
    matches: int


def video_features(image: np.ndarray, size_px: tuple[int, int], count: int) -> Features:
    points, descriptors = _sift(image, None, count)
    return Features((points + 0.5) * size_px / image.shape[::-1], descriptors)


def scene_features(
    image: np.ndarray, lens: Lens, gaze_ray: np.ndarray | None, known: list[np.ndarray]
) -> Features:
    """Features round the point of gaze, or everywhere, apart from the `known` outlines."""
    height, width = image.shape
    mask: np.ndarray = np.full(image.shape, 255, np.uint8)
    cv2.fillPoly(mask, [outline.astype(np.int32) for outline in known], [0])
    low, high = np.zeros(2, int), np.array([width, height])
    if gaze_ray is not None:
        reach_px = np.array([0.33, 0.23]) * lens.camera.focal_px * width / lens.camera.size_px[0]
        centre_px = np.clip(lens.pixels(gaze_ray[None], width)[0], low, high)
        low, high = np.clip([centre_px - reach_px, centre_px + reach_px], low, high).astype(int)
    window = np.s_[low[1] : high[1], low[0] : high[0]]
    image, mask = image[window], mask[window]
    # SIFT doubles the image that it is given, which is wasted on a large one.
    scale = min(1.0, 960 / image.shape[1], 1280 / width)
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    mask = cv2.resize(mask, image.shape[::-1], interpolation=cv2.INTER_NEAREST)
    points, descriptors = _sift(image, mask, _MAX_SCENE_FEATURES)
    if not len(points):
        return Features(points, descriptors)
    rays = lens.rays((points + 0.5) / scale - 0.5 + low, width)
    return Features(rays[:, :2] / rays[:, 2:], descriptors)


def root_sift(descriptors: np.ndarray) -> np.ndarray:
    """Unit vectors whose dot product is the Hellinger kernel (Arandjelović and Zisserman)."""
    values = descriptors.astype(np.float32)
    return np.sqrt(values / np.maximum(values.sum(axis=-1, keepdims=True), 1))


def find_pictures(scene: Features, video: Features) -> list[Picture]:
    """Every showing of a frame. Matching runs from scene to video, so that copies are no rivals."""
    if min(len(scene.points), len(video.points)) < _MIN_MATCHES:
        return []
    likeness = root_sift(scene.descriptors) @ root_sift(video.descriptors).T
    nearest = likeness.argmax(axis=1)
    second, best = np.partition(likeness, -2, axis=1)[:, -2:].T
    clear = 1 - best < _RATIO**2 * (1 - second)
    source, target = video.points[nearest[clear]], scene.points[clear]
    pictures = []
    for _ in range(4):
        if len(source) < _MIN_MATCHES:
            break
        # A similarity needs only two right matches, and gathers those of one monitor.
        rough, near = cv2.estimateAffinePartial2D(
            source, target, ransacReprojThreshold=4 * _TOLERANCE, maxIters=1000, refineIters=0
        )
        if rough is None or near.sum() < _MIN_MATCHES:
            break
        near = near.ravel() > 0
        picture = _picture(source, target, near)
        if picture:
            pictures.append(picture)
            inside = ((source > picture.box[:2] - 1) & (source < picture.box[2:] + 1)).all(axis=1)
            near |= inside & (_miss(picture.pose, source, target) < 8 * _TOLERANCE)
        source, target = source[~near], target[~near]
    return pictures


def is_plausible(pose: np.ndarray, box: np.ndarray) -> bool:
    """Whether a screen could look like this: in front, unmirrored, and not edge on or tiny."""
    rays = homogeneous(box_corners(box)) @ pose.T
    if not (rays[:, 2] > 0).all():
        return False
    corners = rays[:, :2] / rays[:, 2:]
    sides = corners[[1, 2, 3, 0]] - corners
    turns = sides[:, 0] * sides[[1, 2, 3, 0], 1] - sides[:, 1] * sides[[1, 2, 3, 0], 0]
    lengths = np.hypot(*sides.T)
    scales = lengths / np.tile(box[2:] - box[:2], 2)
    upright = turns > 0.6 * lengths * lengths[[1, 2, 3, 0]]
    return bool(upright.all() and scales.max() < 3 * scales.min() and lengths.max() > 0.03)


def _picture(source: np.ndarray, target: np.ndarray, near: np.ndarray) -> Picture | None:
    affine, _ = cv2.estimateAffine2D(source[near], target[near], ransacReprojThreshold=_TOLERANCE)
    if affine is None:
        return None
    pose = np.vstack([affine, [0, 0, 1]])
    for tolerance in (3 * _TOLERANCE, _TOLERANCE):
        near = _miss(pose, source, target) < tolerance
        if near.sum() >= 20:  # fewer cannot be trusted to give perspective
            fitted, _ = cv2.findHomography(source[near], target[near], cv2.RANSAC, _TOLERANCE)
            pose = pose if fitted is None else fitted
    found = np.unique(source[_miss(pose, source, target) < _TOLERANCE], axis=0)
    if len(found) < _MIN_MATCHES - 2:
        return None
    box = np.concatenate([found.min(axis=0), found.max(axis=0)]).astype(float)
    return Picture(pose, box, len(found)) if is_plausible(pose, box) else None


def _miss(pose: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.hypot(*(cv2.perspectiveTransform(source[None].astype(float), pose)[0] - target).T)


def _sift(image: np.ndarray, mask: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    # Tissue has far less contrast than SIFT's default asks for.
    sift = cv2.SIFT.create(nfeatures=count, contrastThreshold=0.015)
    keypoints, descriptors = sift.detectAndCompute(image, mask)
    if not keypoints:
        return np.empty((0, 2)), np.empty((0, 128), np.uint8)
    points = np.array([keypoint.pt for keypoint in keypoints])
    return points[:count], descriptors[:count].astype(np.uint8)
