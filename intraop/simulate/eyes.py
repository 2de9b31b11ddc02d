"""Eyes with known fixations, blinks and pupil activity, as eye-tracking glasses record them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from intraop.datamodel.gaze import Camera, Gaze, GazeSegment
from intraop.datamodel.intervals import Intervals

GLASSES3_CAMERA = Camera(
    (1920, 1080), (912.0, 911.4), (958.0, 521.0), (-0.05, 0.08, 0.0001, 0.0002, -0.05)
)
GLASSES2_CAMERA = Camera(
    (1920, 1080), (1136.0, 1135.5), (930.0, 546.0), (0.05, -0.12, 0.0, -0.0005, 0.08)
)
_NEVER = Intervals()
_GYROSCOPE_HZ = 117.0
_PULSE_PERIOD_S = 10.0312


@dataclass(frozen=True)
class EyeState:
    """How the eyes behave for a while."""

    pupil_mm: float = 3.8
    pupil_activity_hz: float = 0.4
    """Abrupt dilations a second. IPA rises with it, up to about 1."""
    spread_deg: float = 8.0
    """Horizontal SD of the fixations; the vertical SD is 0.6 of it. SGE and GTE rise with it."""
    memory: float = 0.6
    """Correlation of successive fixations, from 0 to under 1. GTE falls with it."""
    blinks_per_min: float = 12.0


@dataclass(frozen=True)
class SimulatedEyes:
    """A recording, and the truth behind it."""

    gaze: Gaze
    fixations: pd.DataFrame
    """`start_s, end_s, azimuth_deg, elevation_deg`, in the room."""
    blinks: Intervals


def simulate_eyes(
    duration_s: float,
    seed: int,
    *,
    state: EyeState = EyeState(),
    changes: Sequence[tuple[Intervals, EyeState]] = (),
    blink_times_s: ArrayLike | None = None,
    lost: Intervals = _NEVER,
    pauses: Intervals = _NEVER,
    head_deg: float = 2.0,
    noise_deg: float = 0.04,
    rate_hz: float = 99.82,
    camera: Camera = GLASSES3_CAMERA,
) -> SimulatedEyes:
    """Simulate eyes that are in `state`, except during the intervals in `changes`.

    `blink_times_s` gives the middles of the blinks, in place of random ones. The tracker does not
    see the eyes during `lost`, and records nothing during `pauses`. `head_deg` is the SD of the
    head's direction. For one seed, a change to the blinks leaves fixations and pupil as they were.
    """
    looking, blinking, dilating, turning, measuring = np.random.default_rng(seed).spawn(5)
    recorded = Intervals([(0.0, duration_s)]) - pauses
    time_s = np.arange(0.0, duration_s, 1 / rate_hz)
    schedule = _Schedule(state, changes)

    fixations = _fixations(duration_s, schedule, looking)
    knots_s = fixations[["start_s", "end_s"]].to_numpy().ravel()
    head = _HeadMotion(head_deg, turning)
    azimuth_deg, elevation_deg = (
        np.interp(time_s, knots_s, np.repeat(fixations[column].to_numpy(), 2))
        - head.angle_deg(axis, time_s)
        + measuring.normal(0, noise_deg, len(time_s))
        for axis, column in enumerate(["azimuth_deg", "elevation_deg"])
    )
    if blink_times_s is None:
        blink_times_s = _blink_times(time_s, schedule.at(time_s, "blinks_per_min"), blinking)
    middles_s = np.asarray(blink_times_s, dtype=float)
    halves_s = blinking.uniform(0.05, 0.11, len(middles_s))
    blinks = Intervals(np.column_stack([middles_s - halves_s, middles_s + halves_s])) & recorded

    # The lid covers part of the pupil just before and after the tracker loses it.
    pupil_mm = _pupil(time_s, rate_hz, schedule, dilating)
    pupil_mm -= 0.3 * blinks.padded(0.04).contains(time_s)
    x, y = _project(azimuth_deg, elevation_deg, camera)
    samples = pd.DataFrame(
        {
            "time_s": time_s,
            "x": x,
            "y": y,
            "pupil_left_mm": pupil_mm - 0.15 + measuring.normal(0, 0.003, len(time_s)),
            "pupil_right_mm": pupil_mm + 0.15 + measuring.normal(0, 0.003, len(time_s)),
            "azimuth_deg": azimuth_deg,
            "elevation_deg": elevation_deg,
        }
    )
    samples.iloc[(blinks | lost).contains(time_s), 1:] = np.nan
    gyroscope_s = np.arange(0.004, duration_s, 1 / _GYROSCOPE_HZ)
    gaze = Gaze(
        samples=samples[recorded.contains(time_s)].reset_index(drop=True),
        segments=tuple(GazeSegment(start_s, end_s, None, start_s) for start_s, end_s in recorded),
        device="simulated glasses",
        camera=camera,
        gyroscope=head.gyroscope(gyroscope_s[recorded.contains(gyroscope_s)], measuring),
        sync_edges=sync_pulses(recorded),
    )
    return SimulatedEyes(gaze, fixations, blinks)


def sync_pulses(recorded: Intervals) -> pd.DataFrame:
    """What Tobii's glasses send: three pulses of 0.5 s, then one of 1 s about every 10 s."""
    edges = []
    for start_s, end_s in recorded:
        first_s = start_s + 0.115
        rises_s = np.arange(first_s + 10.002, end_s, _PULSE_PERIOD_S)
        time_s = np.r_[first_s + 0.5 * np.arange(6), np.add.outer(rises_s, [0, 1]).ravel()]
        time_s = time_s[time_s < end_s]
        level = 1 - np.arange(len(time_s)) % 2
        edges.append(pd.DataFrame({"time_s": time_s, "level": level, "outgoing": 1}))
    return pd.concat(edges, ignore_index=True)


@dataclass(frozen=True)
class _Schedule:
    state: EyeState
    changes: Sequence[tuple[Intervals, EyeState]]

    def at(self, time_s: np.ndarray, name: str) -> np.ndarray:
        values = np.full(len(time_s), float(asdict(self.state)[name]))
        for intervals, state in self.changes:
            values[intervals.contains(time_s)] = asdict(state)[name]
        return values


class _HeadMotion:
    """Yaw and pitch as sums of slow sinusoids, so that their rates are known exactly."""

    def __init__(self, sd_deg: float, rng: np.random.Generator) -> None:
        self.rad_s = 2 * np.pi * np.array([0.04, 0.13, 0.41]) * rng.uniform(0.8, 1.2, (2, 3))
        self.phase = rng.uniform(0, 2 * np.pi, (2, 3))
        self.amplitude_deg = sd_deg * np.outer([1.0, 0.6], [1.1, 0.8, 0.4])

    def _phases(self, axis: int, time_s: np.ndarray) -> np.ndarray:
        return np.outer(time_s, self.rad_s[axis]) + self.phase[axis]

    def angle_deg(self, axis: int, time_s: np.ndarray) -> np.ndarray:
        return np.sin(self._phases(axis, time_s)) @ self.amplitude_deg[axis]

    def gyroscope(self, time_s: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
        rates = rng.normal(rng.uniform(-1.5, 1.5, 3), 0.2, (len(time_s), 3))  # bias and noise
        for axis in range(2):
            peaks = self.amplitude_deg[axis] * self.rad_s[axis]
            rates[:, axis] += np.cos(self._phases(axis, time_s)) @ peaks
        columns = ["time_s", "yaw_deg_s", "pitch_deg_s", "roll_deg_s"]
        return pd.DataFrame(np.column_stack([time_s, rates]), columns=columns)


def _fixations(duration_s: float, schedule: _Schedule, rng: np.random.Generator) -> pd.DataFrame:
    timing, placing = rng.spawn(2)
    onsets_s = np.r_[0.0, np.cumsum(0.17 + timing.gamma(2, 0.07, int(duration_s / 0.17) + 1))]
    onsets_s = onsets_s[onsets_s < duration_s]
    memory = schedule.at(onsets_s, "memory")
    walk = placing.normal(size=(len(onsets_s), 2)) @ np.array([1, 1j])
    walk[1:] *= np.sqrt(1 - memory[1:] ** 2)
    for step in range(1, len(walk)):
        walk[step] += memory[step] * walk[step - 1]
    place_deg = schedule.at(onsets_s, "spread_deg") * (walk.real + 0.6j * walk.imag)
    saccades_s = np.minimum(0.021 + 0.0022 * np.abs(np.diff(place_deg)), 0.1)
    return pd.DataFrame(
        {
            "start_s": onsets_s,
            "end_s": np.r_[onsets_s[1:] - saccades_s, duration_s],
            "azimuth_deg": place_deg.real,
            "elevation_deg": place_deg.imag,
        }
    )


def _blink_times(time_s: np.ndarray, per_min: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    expected = np.cumsum(per_min / 60 * np.gradient(time_s))
    counts = np.cumsum(0.3 + rng.exponential(0.7, int(expected[-1] / 0.3) + 1))
    return np.interp(counts[counts < expected[-1]], expected, time_s)


def _pupil(
    time_s: np.ndarray, rate_hz: float, schedule: _Schedule, rng: np.random.Generator
) -> np.ndarray:
    def relaxing(drive: np.ndarray, time_constant_s: float) -> np.ndarray:
        return lfilter([1.0], [1.0, -np.exp(-1 / (rate_hz * time_constant_s))], drive)

    smoothing = 1 / (0.3 * rate_hz)
    unrest_mm = relaxing(rng.normal(0, 0.1 / np.sqrt(rate_hz), len(time_s)), 2.0)
    slow_mm = schedule.at(time_s, "pupil_mm") + unrest_mm
    slow_mm = slow_mm[0] + relaxing(slow_mm - slow_mm[0], 0.3) * (1 - np.exp(-smoothing))
    abrupt = rng.random(len(time_s)) < schedule.at(time_s, "pupil_activity_hz") / rate_hz
    return slow_mm + relaxing((abrupt - abrupt.mean()) * 0.04, 0.5)


def _project(azimuth_deg: np.ndarray, elevation_deg: np.ndarray, camera: Camera) -> np.ndarray:
    """x and y as fractions of the image."""
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    rays = np.column_stack(
        [np.tan(azimuth), -np.tan(elevation) / np.cos(azimuth), np.ones(len(azimuth))]
    )
    distortion = np.array(camera.distortion or np.zeros(5))
    plane = np.vstack(
        [
            cv2.projectPoints(part, np.zeros(3), np.zeros(3), np.eye(3), distortion)[0][:, 0]
            for part in np.array_split(rays, len(rays) // 20_000 + 1)  # bounds its Jacobian
        ]
    )
    return ((plane * camera.focal_px + camera.centre_px) / camera.size_px).T
