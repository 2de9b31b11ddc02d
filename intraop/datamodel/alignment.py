"""Gaze mapped onto the laparoscope's video."""

from dataclasses import dataclass

import pandas as pd

from intraop.datamodel.clocks import Clock

STATUSES = ("on_screen", "off_screen", "lost", "unmapped")
"""On a monitor's picture; known to be elsewhere; eyes not seen; not known."""
CORNER_COLUMNS = [
    f"{corner}_{axis}_px"
    for corner in ("top_left", "top_right", "bottom_right", "bottom_left")
    for axis in "xy"
]


@dataclass(frozen=True)
class GazeDelay:
    """How much later the glasses stamp gaze than the scene frame of the same instant."""

    estimated_s: float
    """NaN if the head hardly turned."""
    standard_error_s: float
    applied_s: float
    """The setting if there is one, else the estimate if it is firm, else zero."""


@dataclass(frozen=True)
class Alignment:
    track: pd.DataFrame
    """A row for each gaze sample: `time_s` (video time; NaN where there is no video), `x_px, y_px`
    (in the uncropped video), `recording_time_s`, `status`, `monitor` (from 1, from the left) and
    `px_per_deg` (at that monitor's centre). Positions are NaN unless the status is `on_screen`."""
    clock: Clock
    """From the gaze recording's time to video time, as the promptest monitor shows it."""
    residuals: pd.DataFrame
    """`time_s` (recording time) and `residual_s` of each matched frame, against the clock."""
    monitors: pd.DataFrame
    """`monitor, latency_s, magnification, px_per_deg, share` (of on-screen samples)."""
    gaze_to_scene: GazeDelay
    notes: tuple[str, ...] = ()
    """What the user should know. Shareable."""
