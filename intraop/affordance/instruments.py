"""Find and follow the instruments of a whole video."""

from array import array
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from intraop.affordance.detector import INPUT_SIZE_PX, InstrumentDetector
from intraop.affordance.identities import MIN_FOLLOWED_SCORE, Identities
from intraop.datamodel.instruments import INSTRUMENT_COLUMNS, Detections, Instrument
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import FrameSource
from intraop.vision.circle import PictureArea, find_picture_area

WORKING_HEIGHT_PX = round(1.4 * INPUT_SIZE_PX[1])
"""Frames are decoded at this height, which leaves the network its pixels after cropping."""
_AREA_EVERY_S = 1.0
_AREA_FRAMES = 4

Finder = Callable[[int, np.ndarray, PictureArea], list[Instrument]]
"""From a frame's number, its image and its picture area to its instruments."""


@dataclass(frozen=True)
class InstrumentFrame:
    time_s: float
    image: np.ndarray
    size_px: tuple[int, int]
    """The frame in whose pixels the instruments are given. `image` may be a smaller copy."""
    instruments: dict[int, Instrument]


def follow_instruments(
    video: FrameSource,
    find: Finder,
    *,
    height_px: int = WORKING_HEIGHT_PX,
    max_rate_hz: float | None = None,
    progress: Progress = no_progress,
) -> Iterator[InstrumentFrame]:
    """Each frame, decoded at most `height_px` high, with its instruments by their numbers."""
    width, height = video.size_px
    frames = video.frames(
        width_px=min(width, round(width * height_px / height)), max_rate_hz=max_rate_hz
    )
    identities = Identities(height)
    recent: deque[np.ndarray] = deque(maxlen=_AREA_FRAMES)
    due_s = -np.inf
    for number, frame in enumerate(frames):
        if frame.time_s >= due_s:  # the circle moves when the camera head is zoomed or turned
            recent.append(frame.image)
            area, due_s = find_picture_area(recent, video.size_px), frame.time_s + _AREA_EVERY_S
            progress("Finding instruments", frame.time_s / video.duration_s)
        found = identities.update(frame.time_s, find(number, frame.image, area))
        yield InstrumentFrame(frame.time_s, frame.image, video.size_px, found)


class TipTable:
    """Gathers frames' tips, and keeps no image or mask."""

    def __init__(self) -> None:
        self.times_s, self._cells = array("d"), array("d")

    def add(self, frame: InstrumentFrame) -> None:
        for number, found in sorted(frame.instruments.items()):
            self._cells.extend([len(self.times_s), frame.time_s, number])
            self._cells.extend(getattr(found, column) for column in INSTRUMENT_COLUMNS[3:])
        self.times_s.append(frame.time_s)

    def table(self) -> pd.DataFrame:
        rows = np.array(self._cells).reshape(-1, len(INSTRUMENT_COLUMNS))
        table = pd.DataFrame(rows, columns=INSTRUMENT_COLUMNS)
        return table.astype({"frame": int, "instrument": int})


def detect_instruments(
    video: FrameSource,
    detector: InstrumentDetector | None = None,
    *,
    max_rate_hz: float | None = None,
    progress: Progress = no_progress,
) -> Detections:
    """Run a detector (the shipped one by default) on every frame, up to `max_rate_hz`.

    Each position comes from its own frame alone, so there is no lag. A frame in which nothing is
    found has no row in the table, and is still listed in `times_s`.
    """
    detect = (detector or InstrumentDetector()).detect
    frames = follow_instruments(
        video,
        lambda _, image, area: detect(image, area, MIN_FOLLOWED_SCORE),
        max_rate_hz=max_rate_hz,
        progress=progress,
    )
    tips = TipTable()
    for frame in frames:
        tips.add(frame)
    return Detections(tips.table(), np.array(tips.times_s), video.size_px)
