"""Does a predicted target lie where the camera is about to turn?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.stats import binomtest

from intraop.affordance.grounding.views import RATE_HZ, WIDTH_PX
from intraop.datamodel.intervals import Intervals, true_runs
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import FrameSource
from intraop.vision.circle import find_picture_area
from intraop.vision.tracking import measure_flow

HEADINGS = {"up": -1j, "down": 1j, "left": -1, "right": 1}
"""The way that the camera turns, as x + iy in the picture. The scene slides the opposite way."""
WINDOW_S = 0.5
LEADS_S = np.arange(10) * 0.5

_SMOOTHING_S = 0.4
_OPENING_S = 2.0
"""A long move may turn, and a target foretells only how it begins."""
# In frame heights.
_MIN_SPEED = 0.05
_MIN_TRAVEL = 0.05


def find_camera_moves(video: FrameSource, progress: Progress = no_progress) -> pd.DataFrame:
    """`time_s` at which each pan begins, its `direction` and its `travel` in frame heights.

    A pan is faster than 0.05 frame heights a second, goes 0.05 heights in its first 2 s, and
    follows half a second in which the picture was tracked and at rest. Zooms are left out.
    """
    times_s, steps = _camera_steps(video, progress)
    moves = []
    if len(times_s) > 2:
        span = max(1, round(_SMOOTHING_S / np.median(np.diff(times_s))))
        rates = uniform_filter1d(np.nan_to_num(steps) / np.diff(times_s)[:, None], span, axis=0)
        moving = (np.hypot(*rates[:, :2].T) > _MIN_SPEED) | np.isnan(steps[:, 0])
        runs = Intervals(times_s[true_runs(moving)]).padded(WINDOW_S / 2).padded(-WINDOW_S / 2)
        for start_s, end_s in runs:
            opening_s = np.array([start_s, min(end_s, start_s + _OPENING_S)])
            first, stop = np.searchsorted(times_s, opening_s - 1e-6)
            across, down, zoom = steps[first:stop].sum(axis=0)
            pan = complex(across, down)
            # A zoom moves the picture's top and bottom by half of its own size.
            if start_s >= times_s[0] + WINDOW_S and abs(pan) > max(_MIN_TRAVEL, abs(zoom) / 2):
                direction = max(HEADINGS, key=lambda name: (pan / HEADINGS[name]).real)
                moves.append((times_s[first], direction, abs(pan)))
    return pd.DataFrame(moves, columns=["time_s", "direction", "travel"])


def _camera_steps(video: FrameSource, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Frame times, and between them the pan in frame heights and the log zoom; NaN if lost."""
    times_s: list[float] = []
    steps, before, area_due_s = [], None, -np.inf
    for frame in video.frames(width_px=WIDTH_PX, grey=True, max_rate_hz=RATE_HZ):
        height, width = frame.image.shape
        if frame.time_s >= area_due_s:
            progress("Finding the camera's moves", frame.time_s / video.duration_s)
            usable, area_due_s = find_picture_area(frame.image).mask(margin=0.02), frame.time_s + 1
        if before is not None and (flow := measure_flow(before, frame.image, usable)):
            centre = np.array([width / 2, height / 2, 1])
            pan = (centre[:2] - flow.similarity @ centre) / height
            steps.append([*pan, np.log(np.hypot(*flow.similarity[0, :2]))])
        elif before is not None:
            steps.append([np.nan] * 3)
        times_s.append(frame.time_s)
        before = frame.image
    return np.array(times_s), np.array(steps)


def targets_before_moves(
    moves: pd.DataFrame, tracks: Mapping[str, pd.DataFrame], size_px: tuple[int, int]
) -> pd.DataFrame:
    """Each track's mean over the 0.5 s that end `lead_s` before each move (`time_s, direction`).

    `x` and `y` run from -1 at the left and top to 1 at the right and bottom. `consistent` is 1 if
    the mean lies on the side of the centre that the camera turns to, and else 0. All three are NaN
    if the window holds no point.
    """
    rows = []
    for name, track in tracks.items():
        known = track.dropna(subset=["x_px", "y_px"]).sort_values("time_s")
        times_s = known["time_s"].to_numpy()
        places = (2 * known[["x_px", "y_px"]].to_numpy(float) / size_px - 1) @ np.array([1, 1j])
        for time_s, direction in zip(moves["time_s"], moves["direction"], strict=True):
            for lead_s in LEADS_S:
                end_s = time_s - lead_s - 1e-6  # the move's first frame is not before the move
                window = places[slice(*np.searchsorted(times_s, [end_s - WINDOW_S, end_s]))]
                scores = [np.nan] * 3
                if len(window):
                    mean = window.mean()
                    scores = [mean.real, mean.imag, float((mean / HEADINGS[direction]).real > 0)]
                rows.append((name, time_s, direction, lead_s, *scores))
    columns = ["candidate", "time_s", "direction", "lead_s", "x", "y", "consistent"]
    return pd.DataFrame(rows, columns=columns)


def directional_consistency(targets: pd.DataFrame) -> pd.DataFrame:
    """The share of moves that each candidate foretold at each lead. Chance is 0.5.

    `consistency` and its exact 95% interval are over the `n_known` of `n_moves` moves before which
    the candidate had a point, and NaN if there is none. The interval takes moves as independent.
    """
    rows = []
    for (name, lead_s), scores in targets.groupby(["candidate", "lead_s"], sort=False):
        known, hits = int(scores["consistent"].count()), int(scores["consistent"].sum())
        shares = [hits / known, *binomtest(hits, known).proportion_ci()] if known else [np.nan] * 3
        rows.append((name, lead_s, len(scores), known, *shares))
    columns = ["candidate", "lead_s", "n_moves", "n_known", "consistency", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=columns)
