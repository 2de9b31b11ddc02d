"""What one pass over the laparoscope's video keeps, so that any moment of it can be found."""

import math
from array import array
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from intraop.alignment.features import Features, video_features
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import Frame, FrameSource

THUMBNAIL_RATE_HZ = 10
THUMBNAIL_PX = (24, 14)
KEY_FRAME_FEATURES = 160
_KEY_FRAME_WIDTH_PX = 320
_MAX_KEY_FRAMES = 1500


@dataclass(frozen=True)
class VideoIndex:
    size_px: tuple[int, int]
    parts: tuple[tuple[float, float], ...]
    """Each file's start and end, in video time."""
    thumbnails: np.ndarray
    """One flattened grey thumbnail every tenth of a second: what was on screen then."""
    brightness: pd.DataFrame
    """`time_s, brightness`: the frame's mean grey level, from 0 to 1."""
    key_points: np.ndarray
    key_descriptors: np.ndarray
    """Key frames x features x 128. Unused places are zero."""

    def key_frame(self, number: int) -> Features:
        used = self.key_descriptors[number].any(axis=1)
        return Features(self.key_points[number, used], self.key_descriptors[number, used])


class VideoIndexer:
    """Builds the index from frames in order, so that one decoding pass can feed other work too.

    Frames may be grey or RGB. They should be 320 pixels wide or more, at 10 Hz or more.
    """

    def __init__(self, video: FrameSource) -> None:
        self._size_px = video.size_px
        self._parts = tuple(getattr(video, "parts", [(0.0, video.duration_s)]))
        self._key_step_s = max(min(video.duration_s / 60, 3), video.duration_s / _MAX_KEY_FRAMES, 1)
        self._next_key_s = 0.0
        self._keys: list[Features] = []
        self._times_s = array("d")
        self._thumbnails = bytearray()

    def add(self, frame: Frame) -> None:
        slot = math.floor(frame.time_s * THUMBNAIL_RATE_HZ + 0.15)
        if self._times_s and slot <= math.floor(self._times_s[-1] * THUMBNAIL_RATE_HZ + 0.15):
            return
        image = frame.image
        if image.ndim == 3:
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        self._times_s.append(frame.time_s)
        self._thumbnails += cv2.resize(image, THUMBNAIL_PX, interpolation=cv2.INTER_AREA).tobytes()
        if frame.time_s >= self._next_key_s:
            self._next_key_s += self._key_step_s
            scale = min(1, _KEY_FRAME_WIDTH_PX / image.shape[1])
            small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            self._keys.append(video_features(small, self._size_px, KEY_FRAME_FEATURES))

    def finish(self) -> VideoIndex:
        times_s = np.array(self._times_s)
        seen = np.frombuffer(self._thumbnails, np.uint8).reshape(-1, math.prod(THUMBNAIL_PX))
        slots_s = np.arange(0, self._parts[-1][1] if len(seen) else 0, 1 / THUMBNAIL_RATE_HZ)
        shown = np.searchsorted(times_s, slots_s + 0.5 / THUMBNAIL_RATE_HZ) - 1
        points = np.zeros((len(self._keys), KEY_FRAME_FEATURES, 2), np.float32)
        descriptors = np.zeros((len(self._keys), KEY_FRAME_FEATURES, 128), np.uint8)
        for number, key in enumerate(self._keys):
            points[number, : len(key.points)] = key.points
            descriptors[number, : len(key.points)] = key.descriptors
        brightness = pd.DataFrame({"time_s": times_s, "brightness": seen.mean(axis=1) / 255})
        thumbnails = seen[np.maximum(shown, 0)]
        return VideoIndex(self._size_px, self._parts, thumbnails, brightness, points, descriptors)


def working_width_px(video: FrameSource) -> int:
    """The width that alignment reads a video at: a halving of its own, which is cheapest."""
    width_px = video.size_px[0]
    while width_px >= 720:
        width_px //= 2
    return width_px


def index_video(video: FrameSource, progress: Progress = no_progress) -> VideoIndex:
    """Read the video once. The index serves every wearer, and takes about 60 MB for 90 minutes."""
    indexer = VideoIndexer(video)
    width_px = working_width_px(video)
    for frame in video.frames(width_px=width_px, grey=True, max_rate_hz=THUMBNAIL_RATE_HZ):
        indexer.add(frame)
        progress("Indexing the video", frame.time_s / video.duration_s)
    return indexer.finish()
