"""Instruments as found in the frames of a laparoscopic video."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

INSTRUMENT_COLUMNS = [
    "frame",
    "time_s",
    "instrument",
    "x_px",
    "y_px",
    "angle_deg",
    "length_px",
    "score",
]


@dataclass(frozen=True)
class Instrument:
    """One instrument in one frame, in that frame's pixels."""

    x_px: float
    y_px: float
    """The tip: the centre of the working end."""
    angle_deg: float
    """The way it points: 0 is right, 90 is down, -90 is up."""
    length_px: float
    """How much of it is in view, along its axis."""
    score: float
    """From 0 to 1. It ranks detections, and is not a probability."""
    mask: np.ndarray
    """True on the instrument. It spans `mask_box_px`, often with fewer pixels."""
    mask_box_px: tuple[int, int, int, int]
    """Left, top, right and bottom."""

    @property
    def direction(self) -> np.ndarray:
        """The unit vector of `angle_deg`."""
        angle = np.radians(self.angle_deg)
        return np.array([np.cos(angle), np.sin(angle)])


@dataclass(frozen=True)
class Detections:
    """The instruments of a whole video."""

    table: pd.DataFrame
    """`INSTRUMENT_COLUMNS`, one row per tip. `frame` is a position in `times_s`, and `instrument`
    stays the same while an instrument is followed."""
    times_s: np.ndarray
    """Every frame that was examined, with or without instruments."""
    size_px: tuple[int, int]


@dataclass(frozen=True)
class LabelledImage:
    """An image in which someone has outlined every instrument."""

    image: np.ndarray
    """uint8 RGB."""
    labels: np.ndarray
    """Each pixel's instrument as uint8, counted from 1; 0 is none."""
    names: tuple[str, ...]
    """What each instrument was labelled as."""
    folder: str = ""
    """The subfolder that it came from, which may stand for its operation."""
