"""The frames that teach and test a hotspot model, and their split by operation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import cv2
import numpy as np
import pandas as pd

from intraop.affordance.fingerprint import same_recording
from intraop.affordance.hotspot import network_frames
from intraop.datamodel.errors import InputError
from intraop.datamodel.hotspots import GroundedVideo, covariances
from intraop.datamodel.progress import Progress
from intraop.datamodel.settings.hotspot import HotspotTraining
from intraop.io.video import Video, open_video

_RATE_HZ = 3.0


@dataclass(frozen=True)
class Frames:
    images: np.ndarray
    """n x height x width x 3, mapped from a file."""
    rows: pd.DataFrame
    """Each image's label, with `operation`, `width_px` and `height_px`."""


def anticipatory_rows(grounded: GroundedVideo, min_distance: float) -> pd.DataFrame:
    """The labels in the first half of each clip whose tip is, on average, far from the hotspot.

    A model that saw the tip on the hotspot would learn to follow instruments.
    """
    rows = grounded.labels.hotspots
    middles_s = grounded.labels.clips.groupby("clip")[["start_s", "end_s"]].first().mean(axis=1)
    rows = rows[rows["time_s"] < rows["clip"].map(middles_s)]
    apart_px = np.hypot(rows["x_px"] - rows["active_x_px"], rows["y_px"] - rows["active_y_px"])
    far = apart_px.groupby(rows["clip"]).transform("mean") >= min_distance * grounded.size_px[0]
    return rows[far & (rows["hidden"] <= 0.5)]


def operation_numbers(videos: Sequence[GroundedVideo]) -> np.ndarray:
    """For each video, a number that it shares with its copies and excerpts."""
    numbers = np.arange(len(videos))
    for later, video in enumerate(videos):
        for earlier in range(later):
            if same_recording(video.fingerprint, videos[earlier].fingerprint):
                numbers[numbers == numbers[later]] = numbers[earlier]
    return numbers


def gather_frames(
    videos: Sequence[GroundedVideo],
    operations: np.ndarray,
    options: HotspotTraining,
    store: IO[bytes],
    progress: Progress,
) -> Frames:
    """Decode the anticipatory frames into `store`, so that memory does not grow with them."""
    parts, input_px = [], options.input_px
    for done, operation in enumerate(operations):
        progress("Reading the labelled frames", done / len(videos))
        grounded = videos[done]
        video = _labelled_video(grounded)
        for _, clip in anticipatory_rows(grounded, options.min_distance).groupby("clip"):
            times_s, taken = clip["time_s"].to_numpy(), []
            for frame in network_frames(video, input_px, times_s[0], times_s[-1], _RATE_HZ):
                row = np.abs(times_s - frame.time_s).argmin()
                if abs(times_s[row] - frame.time_s) < 0.005:
                    store.write(frame.image.tobytes())
                    taken.append(row)
            width, height = grounded.size_px
            parts.append(
                clip.iloc[taken].assign(operation=operation, width_px=width, height_px=height)
            )
    if not sum(map(len, parts)):
        raise InputError(
            "no clip has a first half in which the instrument is far enough from the hotspot. "
            "Label more video, or lower --min-distance."
        )
    store.flush()
    rows = pd.concat(parts, ignore_index=True)
    return Frames(np.memmap(store, np.uint8, "r", shape=(len(rows), *input_px[::-1], 3)), rows)


def _labelled_video(grounded: GroundedVideo) -> Video:
    if not grounded.video.exists():
        reason = "the labels' video is not here. Put it back, or correct `video` in grounding.json."
        raise InputError(reason, grounded.video)
    video = open_video(grounded.video)
    if video.size_px != grounded.size_px or abs(video.duration_s - grounded.duration_s) > 1e-3:
        reason = "the video's size or length has changed since it was labelled. Label it again."
        raise InputError(reason, grounded.video)
    return video


def random_batch(
    frames: Frames, chosen: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Images that are shifted, zoomed, turned and relit, and their labels for the loss."""
    picks = rng.choice(chosen, count)
    rows = frames.rows.iloc[picks]
    input_px = np.array(frames.images.shape[2:0:-1])
    scales = input_px / rows[["width_px", "height_px"]].to_numpy()
    centres = (rows[["x_px", "y_px"]].to_numpy() + 0.5) * scales - 0.5
    spreads = covariances(rows) * scales[:, None] * scales[..., None]
    images = np.empty((count, *frames.images.shape[1:]), np.uint8)
    for index, pick in enumerate(picks):
        move = cv2.getRotationMatrix2D(
            (input_px / 2).tolist(), rng.uniform(-10, 10), rng.uniform(0.9, 1.25)
        )
        move[:, 2] += rng.uniform(-0.12, 0.12, 2) * input_px
        centre = move @ [*centres[index], 1]
        move[:, 2] += centre.clip(0, input_px - 1) - centre  # the hotspot stays in view
        gains = rng.uniform(0.75, 1.25) * rng.uniform(0.93, 1.07, 3)
        moved = cv2.warpAffine(frames.images[pick], move, input_px.tolist())
        images[index] = cv2.transform(moved, np.diag(gains))
        centres[index] = move @ [*centres[index], 1]
        spreads[index] = move[:, :2] @ spreads[index] @ move[:, :2].T
    # A heatmap's cell is 4 pixels wide, and a label must not fall between cells.
    precisions = np.linalg.inv((spreads + 4 * np.eye(2)) / np.outer(input_px, input_px))
    return images, ((centres + 0.5) / input_px).astype(np.float32), precisions.astype(np.float32)
