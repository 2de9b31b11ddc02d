"""Frames in, track out: the interfaces between video files and what analyses them.

A track is a table with `time_s, x_px, y_px` in video pixels, origin top left, NaN where unknown.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

TRACK_COLUMNS = ["time_s", "x_px", "y_px"]


@dataclass(frozen=True)
class Frame:
    time_s: float
    image: np.ndarray
    """uint8: height x width x 3 in RGB order, or height x width when grey."""


class FrameSource(Protocol):
    """A video that is decoded as it is read."""

    @property
    def size_px(self) -> tuple[int, int]:
        """Width and height at full size: the pixels that tracks are given in."""

    @property
    def duration_s(self) -> float: ...

    def frames(
        self,
        start_s: float = 0.0,
        end_s: float = np.inf,
        *,
        width_px: int | None = None,
        grey: bool = False,
        max_rate_hz: float | None = None,
    ) -> Iterator[Frame]:
        """Frames with start_s <= time_s < end_s, scaled to `width_px`, thinned to `max_rate_hz`."""


class Predictor(Protocol):
    """Anything that says where in the video the surgeon should be looking."""

    @property
    def name(self) -> str:
        """The `candidate` in result tables."""

    def predict(self, video: FrameSource) -> pd.DataFrame:
        """A track, timed as the frames are."""
