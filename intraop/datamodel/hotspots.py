"""Hotspot labels: a Gaussian for each frame of each clip."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

HOTSPOT_COLUMNS = [
    *("time_s", "x_px", "y_px", "clip", "var_x_px2", "cov_xy_px2", "var_y_px2", "hidden"),
    *("active_x_px", "active_y_px", "tips_x_px", "tips_y_px"),
]
CLIP_COLUMNS = [
    *("clip", "start_s", "end_s", "query_s", "enters_from", "activity_px", "tips_kept"),
    *("tracked", "points", "residual_px", "note"),
]
HOTSPOT_LEVEL = 0.1
"""A hotspot's area is where its heatmap exceeds this share of the peak."""
HOTSPOT_RADIUS = float(np.sqrt(-2 * np.log(HOTSPOT_LEVEL)))
"""The edge of that area, as a Mahalanobis distance."""


@dataclass(frozen=True)
class Labels:
    hotspots: pd.DataFrame
    """`HOTSPOT_COLUMNS`, with a row for each labelled frame and none for the others."""
    clips: pd.DataFrame
    """`CLIP_COLUMNS`. A stretch that was left out has no `clip`, and a `note` that says why."""


@dataclass(frozen=True)
class GroundedVideo:
    """A folder that `intraop ground` wrote."""

    labels: Labels
    video: Path
    size_px: tuple[int, int]
    duration_s: float
    fingerprint: str


def covariances(hotspots: pd.DataFrame) -> np.ndarray:
    """n x 2 x 2, in square pixels."""
    names = ["var_x_px2", "cov_xy_px2", "cov_xy_px2", "var_y_px2"]
    return hotspots[names].to_numpy(float).reshape(-1, 2, 2)
