"""How closely gaze keeps to the middle of the video."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class CentreBias:
    """With too few points to have a spread, the mean, covariance and distance are NaN."""

    size_px: tuple[int, int]
    n_points: int
    mean_px: np.ndarray
    covariance_px2: np.ndarray
    mahalanobis: float
    """From the mean point to the frame's centre, in units of the points' own spread."""
    heat_map: np.ndarray
    """Points in each cell of the frame, top row first."""
    radial: pd.DataFrame
    """`radius_px` (a ring's middle), `n_points`, and `density`: 1 for evenly spread points."""
