"""Fixations by a velocity threshold (I-VT) that ignores the head's motion and smooth pursuit."""

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from intraop.datamodel.gaze import Gaze
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.gaze.tracking import MIN_GAP_S, Sampling

VELOCITY_WINDOW_S = 0.02
SMOOTH_WINDOW_S = 0.3
MAX_WOBBLE_S = 0.04
NOISE_FACTOR = 3.0
_NOISE_WINDOW_S = 2.0
_MAX_RAISE = 4.0
_SETTLED_SHARE = 0.8
_MAX_PURSUIT_DEG_S = 60.0
_MERGE_DEG = 0.5
_RESUME_DEG = 1.0


def find_fixations(
    gaze: Gaze, sampling: Sampling, blinks: Intervals, looking: Intervals, settings: GazeSettings
) -> pd.DataFrame:
    """`start_s, end_s, x, y` of each fixation, and `resumed`: it continues the last after a blink.

    A fixation is gaze that rests on, or smoothly follows, one thing. `x, y` is its mean position.
    """
    samples = gaze.samples[["x", "y", "azimuth_deg", "elevation_deg"]].to_numpy()
    seen = np.isfinite(samples).all(axis=1)
    if seen.sum() < 3:
        columns = dict.fromkeys(["start_s", "end_s", "x", "y"], np.empty(0))
        return pd.DataFrame(columns | {"resumed": np.empty(0, dtype=bool)})
    time_s, (x, y, azimuth_deg, elevation_deg) = sampling.time_s[seen], samples[seen].T
    # Dropouts are stepped over; any longer gap ends a stretch.
    stretches = _stretches(time_s, sampling.step_s, looking - blinks)
    tracked = Sampling(time_s, sampling.step_s, stretches)
    path_deg = _unexplained_path(tracked, azimuth_deg, elevation_deg, gaze.gyroscope)

    speed_deg_s = _speed_deg_s(tracked, path_deg)
    limit_deg_s = _threshold_deg_s(speed_deg_s, tracked.step_s, settings.saccade_deg_s)
    runs = _merged(tracked, tracked.runs(speed_deg_s < limit_deg_s), path_deg)
    runs = _settled(tracked, runs, path_deg, limit_deg_s)
    bounds_s = tracked.bounds_s(runs)
    long_enough = np.diff(bounds_s)[:, 0] >= settings.min_fixation_s - 1e-6
    runs, bounds_s = runs[long_enough], bounds_s[long_enough]

    blinked = np.diff(np.searchsorted(blinks.starts_s, bounds_s.mean(axis=1))) > 0
    resumed = np.zeros(len(runs), dtype=bool)
    resumed[1:] = blinked & (np.abs(np.diff(_means(path_deg, runs))) < _RESUME_DEG)
    return pd.DataFrame(
        {
            "start_s": bounds_s[:, 0],
            "end_s": bounds_s[:, 1],
            "x": _means(x, runs),
            "y": _means(y, runs),
            "resumed": resumed,
        }
    )


def _stretches(time_s: np.ndarray, step_s: float, looking: Intervals) -> np.ndarray:
    apart = (np.diff(time_s) >= step_s + MIN_GAP_S) | (np.diff(looking.index_of(time_s)) != 0)
    cuts = np.r_[0, np.flatnonzero(apart) + 1, len(time_s)]
    return np.column_stack([cuts[:-1], cuts[1:]])


def _unexplained_path(
    tracked: Sampling, azimuth_deg: np.ndarray, elevation_deg: np.ndarray, gyroscope: pd.DataFrame
) -> np.ndarray:
    """Gaze as complex degrees, less the head's rotation and any other smooth motion.

    Saccades are brief, so a running median of velocity holds only pursuit, the gyroscope's bias,
    and the eyes' answer to head motion that no gyroscope measured.
    """
    steps_s = np.diff(tracked.time_s)
    across_deg = np.diff(azimuth_deg) * np.cos(np.radians(elevation_deg[1:]))
    moves_deg = np.array([across_deg, np.diff(elevation_deg)])
    if len(gyroscope) > 1:
        middles_s = tracked.time_s[1:] - steps_s / 2
        yaw, pitch, roll = (
            steps_s * np.interp(middles_s, gyroscope["time_s"], gyroscope[column], 0, 0)
            for column in ["yaw_deg_s", "pitch_deg_s", "roll_deg_s"]
        )
        moves_deg[0] += yaw + roll * np.radians(elevation_deg[1:])
        moves_deg[1] += pitch - roll * np.radians(azimuth_deg[1:])
    size = 2 * round(SMOOTH_WINDOW_S / 2 / tracked.step_s) + 1
    for moves in moves_deg:
        smooth_deg_s = _running_median(moves / steps_s, tracked.stretches, size)
        moves -= steps_s * smooth_deg_s.clip(-_MAX_PURSUIT_DEG_S, _MAX_PURSUIT_DEG_S)
    return np.r_[0, np.cumsum(moves_deg[0] + 1j * moves_deg[1])]


def _running_median(velocity: np.ndarray, stretches: np.ndarray, size: int) -> np.ndarray:
    """Within each stretch; zero for the steps between stretches, and in one that is too short."""
    median = median_filter(velocity, size)
    first, stop = np.repeat(stretches, np.diff(stretches)[:, 0], axis=0)[:-1].T
    place = np.arange(len(velocity))
    nearest_whole = place.clip(first + size // 2, stop - 2 - size // 2)
    usable = (stop - first > size) & (place < stop - 1)
    return np.where(usable, median[nearest_whole.clip(0)], 0.0)


def _speed_deg_s(tracked: Sampling, path_deg: np.ndarray) -> np.ndarray:
    """Over about 20 ms round each sample, and NaN for a sample that stands alone."""
    steps = max(1, round(VELOCITY_WINDOW_S / tracked.step_s))
    first, stop = np.repeat(tracked.stretches, np.diff(tracked.stretches)[:, 0], axis=0).T
    place = np.arange(len(path_deg))
    before = np.maximum(place - (steps + 1) // 2, first)
    after = np.minimum(before + steps, stop - 1)
    with np.errstate(invalid="ignore"):
        span_s = tracked.time_s[after] - tracked.time_s[before]
        return np.abs(path_deg[after] - path_deg[before]) / span_s


def _threshold_deg_s(speed_deg_s: np.ndarray, step_s: float, saccade_deg_s: float) -> np.ndarray:
    """The setting, raised where the tracker's noise would break a fixation into pieces."""
    size = min(round(_NOISE_WINDOW_S / step_s) + 1, len(speed_deg_s))
    noise_deg_s = median_filter(np.nan_to_num(speed_deg_s), size)
    return (NOISE_FACTOR * noise_deg_s).clip(saccade_deg_s, _MAX_RAISE * saccade_deg_s)


def _merged(tracked: Sampling, runs: np.ndarray, path_deg: np.ndarray) -> np.ndarray:
    """Join fixations that only noise has parted: close in time and in place."""
    if len(runs) < 2:
        return runs
    bounds_s = tracked.bounds_s(runs)
    stretch = np.searchsorted(tracked.stretches[:, 0], runs[:, 0], side="right")
    apart = (
        (bounds_s[1:, 0] - bounds_s[:-1, 1] >= MIN_GAP_S)
        | (np.abs(np.diff(_means(path_deg, runs))) > _MERGE_DEG)
        | (np.diff(stretch) != 0)
    )
    return np.column_stack([runs[np.r_[True, apart], 0], runs[np.r_[apart, True], 1]])


def _settled(
    tracked: Sampling, runs: np.ndarray, path_deg: np.ndarray, limit_deg_s: np.ndarray
) -> np.ndarray:
    """Start each fixation when the wobble after its saccade has died down.

    The wobble reverses within 20 ms, so only the speed over half of that shows it.
    """
    steps = max(1, round(VELOCITY_WINDOW_S / 2 / tracked.step_s))
    moved_deg = np.abs(path_deg[steps:] - path_deg[:-steps])
    slow = moved_deg < _SETTLED_SHARE * limit_deg_s[steps:] * steps * tracked.step_s
    calm = np.r_[steps + np.flatnonzero(slow[steps:] & slow[:-steps]), len(path_deg)]
    latest = runs[:, 0] + round(MAX_WOBBLE_S / tracked.step_s)
    first = np.minimum(calm[np.searchsorted(calm, runs[:, 0])], latest)
    return np.column_stack([first, runs[:, 1]])[first < runs[:, 1]]


def _means(values: np.ndarray, runs: np.ndarray) -> np.ndarray:
    sums = np.r_[0, np.cumsum(values)][runs]
    return (sums[:, 1] - sums[:, 0]) / (runs[:, 1] - runs[:, 0])
