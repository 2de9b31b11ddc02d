"""The laparoscope's picture with faults in it, and a recorder that pauses and splits its files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.video import Frame, FrameSource
from intraop.io.video_writer import write_video

_NEVER = Intervals()


@dataclass(frozen=True)
class FaultyVideo:
    """A FrameSource in which smoke fills the view at times, and the light fails at others."""

    video: FrameSource
    smoke: Intervals = _NEVER
    dark: Intervals = _NEVER

    @property
    def size_px(self) -> tuple[int, int]:
        return self.video.size_px

    @property
    def duration_s(self) -> float:
        return self.video.duration_s

    def frames(
        self, start_s: float = 0.0, end_s: float = np.inf, **options: Any
    ) -> Iterator[Frame]:
        for frame in self.video.frames(start_s, end_s, **options):
            image = frame.image
            if self.smoke.contains(frame.time_s):
                veil = cv2.blur(cv2.convertScaleAbs(image, alpha=20), (5, 5))
                blurred = cv2.GaussianBlur(image, (0, 0), image.shape[1] / 400)
                image = cv2.addWeighted(blurred, 0.3, veil, 0.55, 0)
            if self.dark.contains(frame.time_s):
                image = cv2.convertScaleAbs(image, alpha=0.02)
            yield Frame(frame.time_s, image)


def write_parts(
    folder: Path | str, video: FrameSource, spans_s: Sequence[tuple[float, float]]
) -> Path:
    """Write each span as a file whose own time starts at zero. The rest is not recorded."""
    for number, (start_s, end_s) in enumerate(spans_s, 1):
        frames = (
            Frame(frame.time_s - start_s, frame.image) for frame in video.frames(start_s, end_s)
        )
        write_video(Path(folder) / f"part{number}.mp4", frames, crf=23, preset="ultrafast")
    return Path(folder)
