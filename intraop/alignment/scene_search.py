"""Finding, anywhere in hours of video, the moment that a few seconds of the scene show.

Keypoints say where in the scene the picture is, but hardly when: tissue looks alike for minutes.
So the picture is held still against the room, and the way it changes is compared with the way
the video changes at every time.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from intraop.alignment.features import (
    Features,
    Picture,
    find_pictures,
    root_sift,
    scene_features,
    video_features,
)
from intraop.alignment.head_motion import HeadTracker
from intraop.alignment.lens import Lens, box_grid, pyramid, widened
from intraop.alignment.video_index import (
    THUMBNAIL_PX,
    THUMBNAIL_RATE_HZ,
    VideoIndex,
    working_width_px,
)
from intraop.datamodel.video import FrameSource

BURST_S = 3.0
_CHANGE_STEPS = 3  # thumbnails between the two that are subtracted
_KEY_FRAMES_TRIED = 10
_MIN_CORRELATION = 0.4
_MAX_MISFIT_RATIO = 0.75  # of the best time's 1 - r to its best rival's
_RIVAL_S = 1.0
_CHUNK = 8192


@dataclass(frozen=True)
class Lock:
    """At the scene's `time_s`, the monitors show `part` of the video, `offset_s` later."""

    time_s: float
    offset_s: float
    part: int
    pictures: tuple[Picture, ...] = ()


@dataclass(frozen=True)
class _Peak:
    picture: Picture
    video_s: float
    correlation: float
    rival: float

    @property
    def convincing(self) -> bool:
        clear = 1 - self.correlation < _MAX_MISFIT_RATIO * (1 - self.rival)
        return self.correlation > _MIN_CORRELATION and clear


@dataclass(frozen=True)
class _Burst:
    """Scene frames at the thumbnails' rate, each with its turn from the probed frame."""

    levels: list[list[np.ndarray]]
    turns: np.ndarray
    lead_s: float
    """From the first of them to the probed frame."""


@dataclass(frozen=True)
class SceneSearch:
    scene: FrameSource
    lens: Lens
    gyroscope: pd.DataFrame
    video: FrameSource
    index: VideoIndex

    def probe(
        self, time_s: float, parts: range, gaze_ray: np.ndarray | None, marked: list[Picture]
    ) -> Lock | None:
        """The match for the scene round `time_s` within `parts`, if there is just one."""
        frame = next(iter(self.scene.frames(time_s, time_s + 1, grey=True)), None)
        if frame is None:
            return None
        features = scene_features(frame.image, self.lens, gaze_ray, [])
        pictures = marked + self._recognised(features)
        if not pictures:
            return None
        burst = self._burst(frame.time_s, pictures[0])
        if len(burst.levels) < 0.6 * BURST_S * THUMBNAIL_RATE_HZ:
            return None
        peaks = [self._peak(burst, picture, parts) for picture in pictures]
        best = max(peaks, key=lambda peak: peak.correlation)
        if not best.convincing and best.correlation > _MIN_CORRELATION / 2:
            # The key frame's tissue lay elsewhere, so the pose was off. This frame is nearer.
            peaks = [self._peak(burst, each, parts) for each in self._at(best.video_s, features)]
            best = max([best, *peaks], key=lambda peak: peak.correlation)
        if not best.convincing:
            return None
        part = int(np.searchsorted([end_s for _, end_s in self.index.parts[:-1]], best.video_s))
        return Lock(frame.time_s, best.video_s - frame.time_s, part, (best.picture,))

    def _recognised(self, features: Features) -> list[Picture]:
        """The scene's pictures according to the key frames that are most like it, best first."""
        keys = self.index.key_descriptors
        if not len(features.points) or not len(keys):
            return []
        wanted = root_sift(features.descriptors).T
        votes = []
        for first in range(0, len(keys), 32):
            block = root_sift(keys[first : first + 32])
            likeness = (block.reshape(-1, 128) @ wanted).reshape(*block.shape[:2], -1).max(axis=1)
            votes.extend(np.exp((likeness - 1) / 0.02).sum(axis=1))
        pictures = [
            picture
            for number in np.argsort(votes)[::-1][:_KEY_FRAMES_TRIED]
            for picture in find_pictures(features, self.index.key_frame(number))
        ]
        return sorted(pictures, key=lambda picture: -picture.matches)[:_KEY_FRAMES_TRIED]

    def _at(self, video_s: float, features: Features) -> list[Picture]:
        width_px = working_width_px(self.video)
        for frame in self.video.frames(video_s, video_s + 1, width_px=width_px, grey=True):
            return find_pictures(features, video_features(frame.image, self.video.size_px, 500))
        return []

    def _burst(self, time_s: float, picture: Picture) -> _Burst:
        head = HeadTracker(self.lens, self.gyroscope)
        width_px = working_width_px(self.scene)
        levels = []
        for frame in self.scene.frames(
            time_s - BURST_S / 2, time_s + BURST_S / 2, width_px=width_px, grey=True
        ):
            levels.append(pyramid(frame.image))
            head.step(frame.time_s, levels[-1][-1])
            if head.needs_points:
                box = widened(picture.box, 0.3)
                head.seed([self.lens.outline(picture.pose, box, levels[-1][-1].shape[1])])
        path = head.path()
        slots_s = np.arange(path.time_s[0], path.time_s[-1], 1 / THUMBNAIL_RATE_HZ)
        *chosen, probed = np.abs(path.time_s - np.append(slots_s, time_s)[:, None]).argmin(axis=1)
        turns = path.rotations[chosen].transpose(0, 2, 1) @ path.rotations[probed]
        return _Burst([levels[number] for number in chosen], turns, time_s - path.time_s[0])

    def _peak(self, burst: _Burst, picture: Picture, parts: range) -> _Peak:
        frame_box = np.array([0.0, 0, *self.index.size_px])
        fine_px = (3 * THUMBNAIL_PX[0], 3 * THUMBNAIL_PX[1])
        views = (
            self.lens.rectify(levels, turn @ picture.pose, frame_box, fine_px).astype(np.float32)
            for levels, turn in zip(burst.levels, burst.turns, strict=True)
        )
        seen = np.array(
            [cv2.resize(view, THUMBNAIL_PX, interpolation=cv2.INTER_AREA).ravel() for view in views]
        )
        rows, columns = np.indices(THUMBNAIL_PX[::-1]).reshape(2, -1)
        cells = np.column_stack([columns, rows, np.ones_like(rows)])
        cells_px = (cells @ box_grid(frame_box, THUMBNAIL_PX).T)[:, :2]
        box = widened(picture.box, 0.05)
        used = ((cells_px >= box[:2]) & (cells_px <= box[2:])).all(axis=1)
        correlation = np.full(len(self.index.thumbnails), -1.0)
        for part in parts if used.sum() > 8 else ():
            first, stop = np.ceil(np.array(self.index.parts[part]) * THUMBNAIL_RATE_HZ).astype(int)
            for start in range(first, stop, _CHUNK):
                block = self.index.thumbnails[start : min(start + _CHUNK + len(seen), stop), used]
                found = _sliding_correlation(seen[:, used], block.astype(np.float32))
                correlation[start : start + len(found)] = found
        best = int(correlation.argmax())
        apart = np.abs(np.arange(len(correlation)) - best) > _RIVAL_S * THUMBNAIL_RATE_HZ
        video_s = best / THUMBNAIL_RATE_HZ + burst.lead_s
        return _Peak(picture, video_s, correlation[best], correlation[apart].max(initial=0))


def _sliding_correlation(seen: np.ndarray, video: np.ndarray) -> np.ndarray:
    """For each start in the video, the mean correlation of its changes with those `seen`."""
    count = len(video) - len(seen) + 1
    if count < 1:
        return np.empty(0)
    (seen_changes, sizes), (video_changes, _) = _changes(seen), _changes(video)
    # Still moments say little, and one sudden change must not say everything.
    weights = np.minimum(sizes, np.quantile(sizes, 0.75)) + 1e-6
    each = (seen_changes * (weights / weights.sum())[:, None]) @ video_changes.T
    return np.sum([row[step : step + count] for step, row in enumerate(each)], axis=0)


def _changes(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Changes as unit vectors, less the part that an exposure control makes, and their sizes."""
    changes = thumbnails[_CHANGE_STEPS:] - thumbnails[:-_CHANGE_STEPS]
    changes -= changes.mean(axis=1, keepdims=True)
    sizes = np.sqrt(np.einsum("ij,ij->i", changes, changes))
    return changes / (sizes[:, None] + 1), sizes
