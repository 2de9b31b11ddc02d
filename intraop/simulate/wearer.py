"""A recording by glasses whose wearer watches a given video on the monitors of a drawn room.

Times are session times (the video's own) unless they are said to be the recording's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from intraop.datamodel.clocks import ClockSegment
from intraop.datamodel.gaze import Camera, Gaze, GazeSegment
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.video import Frame, FrameSource
from intraop.io.video_writer import write_video
from intraop.simulate.eyes import GLASSES2_CAMERA, GLASSES3_CAMERA, EyeState, simulate_eyes
from intraop.simulate.glasses import write_glasses2, write_glasses3
from intraop.simulate.room import Room, RoomCamera

_NEVER = Intervals()
_ONE_MONITOR, _RESTING = Room(), EyeState()
_STEP_S = 0.01
_SCENE_RATE_HZ = 24.955
_FIRST_FRAME_S = 0.163
_AWAY_M = np.array([0.25, 0.6, 0.5])  # the wearer's hands


@dataclass(frozen=True)
class Glasses:
    model: Literal[2, 3] = 3
    scene_width_px: int = 640
    offset_s: float = 0.0
    """Session time when the recording starts."""
    drift_ppm: float = 0.0
    pauses: Intervals = _NEVER
    """In the recording's time. Only Glasses 2 can pause."""
    gaze_to_scene_s: float = 0.0
    """How much later gaze is stamped than the scene frame of the same instant."""
    noise_deg: float = 0.04
    exposure_s: float = 0.0
    """A longer exposure blends the monitor's frames, and blurs head turns."""
    gain: float = 1.0
    """Above 1 the monitors are overexposed, as they are in a darkened theatre."""
    grain: float = 0.0
    """The sensor's noise, as an SD in grey levels."""
    rolling_s: float = 0.0
    """How much later the bottom row is read than the top, which shears the image in head turns."""

    @property
    def clock(self) -> ClockSegment:
        """The truth: from the gaze's time stamps to session time."""
        return ClockSegment(self.offset_s - self.gaze_to_scene_s, self.drift_ppm, "truth", 0.0)

    @property
    def camera(self) -> Camera:
        full = GLASSES3_CAMERA if self.model == 3 else GLASSES2_CAMERA
        scale = self.scene_width_px / full.size_px[0]
        (focal_x, focal_y), (centre_x, centre_y) = full.focal_px, full.centre_px
        return Camera(
            (self.scene_width_px, 2 * round(scale * full.size_px[1] / 2)),
            (scale * focal_x, scale * focal_y),
            (scale * centre_x, scale * centre_y),
            full.distortion,
        )


@dataclass(frozen=True)
class Behaviour:
    """What the wearer does, and what gets in the way."""

    monitors: Sequence[tuple[float, int]] = ()
    """(time_s, monitor): from then on, this monitor is watched. Until the first, monitor 1 is."""
    away: Intervals = _NEVER
    occluded: Intervals = _NEVER
    """In each interval, a person crosses in front of the monitors."""
    blurred: Intervals = _NEVER
    head_deg: float = 2.0


def fixating(track: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A track that follows `track` in fixations and saccades, as eyes do."""
    start_s, end_s = track["time_s"].iloc[[0, -1]]
    lengths_s = 0.17 + np.random.default_rng(seed).gamma(2, 0.08, int((end_s - start_s) / 0.17) + 2)
    onsets_s = start_s + np.cumsum(lengths_s) - lengths_s
    fixed = {"time_s": np.column_stack([onsets_s, onsets_s + lengths_s - 0.03]).ravel()}
    for column in ("x_px", "y_px"):
        fixed[column] = np.interp(onsets_s + lengths_s / 2, track["time_s"], track[column]).repeat(
            2
        )
    return pd.DataFrame(fixed)


def simulate_wearer(
    folder: Path | str,
    video: FrameSource,
    track: pd.DataFrame,
    duration_s: float,
    seed: int,
    *,
    room: Room = _ONE_MONITOR,
    glasses: Glasses = Glasses(),
    behaviour: Behaviour = Behaviour(),
    eyes: EyeState = _RESTING,
    blink_times_s: ArrayLike | None = None,
) -> tuple[Gaze, pd.DataFrame]:
    """Write the recording of a wearer whose gaze follows `track`, in the video's pixels.

    Returns what was written, and the truth for each sample: `recording_time_s, time_s, x_px, y_px,
    monitor, px_per_deg, status`. The truth holds no tracker noise.
    """
    clock = glasses.clock
    if blink_times_s is not None:
        blink_times_s = (np.asarray(blink_times_s) - clock.offset_s) / clock.rate
    gaze = simulate_eyes(
        duration_s,
        seed,
        state=eyes,
        blink_times_s=blink_times_s,
        pauses=glasses.pauses,
        camera=glasses.camera,
    ).gaze
    span_s = (glasses.offset_s - 1, glasses.offset_s + clock.rate * duration_s + 1)
    wearer = _Wearer(room, behaviour, track.dropna(), video.size_px, span_s, seed)
    recording_s = gaze.samples["time_s"].to_numpy()
    truth, rays = wearer.looking(clock.offset_s + clock.rate * recording_s)
    rays += np.random.default_rng([seed, 2]).normal(0, np.radians(glasses.noise_deg), rays.shape)
    lost = gaze.samples["x"].isna().to_numpy()
    rays[lost] = np.nan
    truth.loc[lost, "status"] = "lost"
    truth.loc[truth["status"] != "on_screen", ["x_px", "y_px", "monitor", "px_per_deg"]] = np.nan
    gyroscope_s = gaze.gyroscope["time_s"].to_numpy()
    rates = wearer.rates_deg_s(clock.offset_s + clock.rate * gyroscope_s) + np.array(
        [0.6, -0.9, 0.4]
    )
    gaze = replace(
        gaze,
        samples=gaze.samples.assign(**_gaze_columns(rays, glasses.camera)),
        gyroscope=gaze.gyroscope.assign(
            pitch_deg_s=rates[:, 0], yaw_deg_s=rates[:, 1], roll_deg_s=rates[:, 2]
        ),
    )
    paths = [write_glasses3(gaze, folder)] if glasses.model == 3 else write_glasses2(gaze, folder)
    camera = RoomCamera(room, glasses.camera, video.size_px, seed)
    for path, segment in zip(paths, gaze.segments, strict=True):
        frames = _scene(wearer, camera, video, glasses, segment)
        write_video(path, frames, crf=24, preset="ultrafast", key_frame_every=16)
    return gaze, truth.assign(recording_time_s=recording_s)[["recording_time_s", *truth]]


class _Wearer:
    """Where the head is, and what the eyes are on, at any time."""

    def __init__(
        self,
        room: Room,
        behaviour: Behaviour,
        track: pd.DataFrame,
        video_px: tuple[int, int],
        span_s: tuple[float, float],
        seed: int,
    ) -> None:
        self.room, self.behaviour, self._track = room, behaviour, track
        self._video_px = np.array(video_px)
        self._time_s = np.arange(*span_s, _STEP_S)
        self._work_px = gaussian_filter1d(self._gaze_px(self._time_s), 0.5 / _STEP_S, axis=0)
        rng = np.random.default_rng([seed, 3])

        def sway(size: float, smooth_s: float) -> np.ndarray:
            steps = smooth_s / _STEP_S
            noise = gaussian_filter1d(
                rng.normal(size=(len(self._time_s), 3)), steps, axis=0, mode="wrap"
            )
            return size * noise * np.sqrt(2 * np.sqrt(np.pi) * steps)

        # The head makes most of each large gaze shift, more slowly than the eyes.
        centres_m = np.array([screen.centre_m for screen in room.screens])
        x, y, z = self._or_away(self._time_s, centres_m[self._watched(self._time_s)]).T
        aim_deg = np.degrees([np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z)), 0 * x]).T
        self._angles_deg = 0.85 * gaussian_filter1d(aim_deg, 0.15 / _STEP_S, axis=0)
        self._angles_deg += behaviour.head_deg * (
            sway(1, 1.5) + sway(0.2, 0.25) + sway(0.015, 0.06)
        )
        self._position_m = behaviour.head_deg * sway(0.01, 1.2)

    def head(self, time_s: np.ndarray) -> tuple[Rotation, np.ndarray]:
        angles_deg = _at(time_s, self._time_s, self._angles_deg)
        position_m = _at(time_s, self._time_s, self._position_m)
        return Rotation.from_euler("YXZ", angles_deg, degrees=True), position_m

    def rates_deg_s(self, time_s: np.ndarray) -> np.ndarray:
        before, after = (self.head(time_s + shift_s)[0] for shift_s in (-_STEP_S, _STEP_S))
        return (before.inv() * after).as_rotvec(degrees=True) / (2 * _STEP_S)

    def crop_px(self, number: int, time_s: np.ndarray) -> np.ndarray:
        """The top left corner of what a screen shows."""
        screen = self.room.screens[number]
        size_px = self._video_px / screen.magnification
        centre_px = _at(time_s - screen.latency_s, self._time_s, self._work_px)
        return np.clip(centre_px - size_px / 2, 0, self._video_px - size_px)

    def looking(self, time_s: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """The true track, and the gaze's rays in the camera's axes."""
        watched, gaze_px = self._watched(time_s), self._gaze_px(time_s)
        rotation, position_m = self.head(time_s)
        target_m, px_per_deg = np.empty((len(time_s), 3)), np.empty(len(time_s))
        on_screen = ~self.behaviour.away.contains(time_s)
        for number, screen in enumerate(self.room.screens):
            rows = watched == number
            size_px, size_m = (
                self._video_px / screen.magnification,
                screen.picture_m(tuple(self._video_px)),
            )
            shares = (gaze_px[rows] + 0.5 - self.crop_px(number, time_s[rows])) / size_px - 0.5
            target_m[rows] = screen.centre_m + (shares * size_m) @ screen.axes[:, :2].T
            on_screen[rows] &= (np.abs(shares) <= 0.5).all(axis=1)
            distance_m = np.linalg.norm(screen.centre_m - position_m[rows], axis=1)
            px_per_deg[rows] = np.radians(distance_m) * size_px[0] / size_m[0]
        rays = rotation.inv().apply(self._or_away(time_s, target_m) - position_m)
        truth = {
            "time_s": time_s,
            "x_px": gaze_px[:, 0],
            "y_px": gaze_px[:, 1],
            "monitor": watched + 1.0,
            "px_per_deg": px_per_deg,
            "status": np.where(on_screen, "on_screen", "off_screen"),
        }
        return pd.DataFrame(truth), rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def _gaze_px(self, time_s: np.ndarray) -> np.ndarray:
        return _at(time_s, self._track["time_s"], self._track[["x_px", "y_px"]].to_numpy())

    def _watched(self, time_s: np.ndarray) -> np.ndarray:
        from_s, monitor = np.array([(-np.inf, 1), *self.behaviour.monitors]).T
        return monitor[np.searchsorted(from_s, time_s, side="right") - 1].astype(int) - 1

    def _or_away(self, time_s: np.ndarray, target_m: np.ndarray) -> np.ndarray:
        return np.where(self.behaviour.away.contains(time_s)[:, None], _AWAY_M, target_m)


def _at(time_s: np.ndarray, known_s: ArrayLike, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(time_s, known_s, column) for column in values.T])  # type: ignore[arg-type]


def _gaze_columns(rays: np.ndarray, camera: Camera) -> dict[str, np.ndarray]:
    right, down, forward = rays.T
    x, y = right / forward, down / forward
    k1, k2, p1, p2, k3 = camera.distortion
    # Beyond the image the polynomial folds back, so the lens is taken as it is at the corner.
    r2 = np.minimum(x * x + y * y, 1.3)
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    bent = [
        x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
    ]
    shares = (np.column_stack(bent) * camera.focal_px + camera.centre_px) / camera.size_px
    return {
        "x": shares[:, 0],
        "y": shares[:, 1],
        "azimuth_deg": np.degrees(np.arctan2(right, forward)),
        "elevation_deg": np.degrees(np.arctan2(-down, np.hypot(right, forward))),
    }


def _scene(
    wearer: _Wearer, camera: RoomCamera, video: FrameSource, glasses: Glasses, segment: GazeSegment
) -> Iterator[Frame]:
    recording_s = np.arange(segment.start_s + _FIRST_FRAME_S, segment.end_s, 1 / _SCENE_RATE_HZ)
    session_s = glasses.offset_s + glasses.clock.rate * recording_s
    screens, behaviour = wearer.room.screens, wearer.behaviour
    rng = np.random.default_rng(0)
    rotation, position_m = wearer.head(session_s)
    rates_deg_s = wearer.rates_deg_s(session_s)[:, 1::-1]
    turn_deg = np.abs(rates_deg_s) * glasses.exposure_s
    blur_deg = turn_deg + 0.6 * behaviour.blurred.contains(session_s)[:, None]
    blur_px = 1 + 2 * (np.radians(blur_deg) * glasses.camera.focal_px / 2).round().astype(int)
    crops_px = np.stack(
        [wearer.crop_px(number, session_s) for number in range(len(screens))], axis=1
    )
    width_px = min(max(map(camera.picture_width_px, screens)), video.size_px[0])
    feed = _Feed(
        video.frames(min(max(session_s[0] - 2, 0), video.duration_s - 1), width_px=width_px)
    )
    for frame, (time_s, matrix) in enumerate(zip(session_s, rotation.as_matrix(), strict=True)):
        pictures = [
            feed.exposed(time_s - screen.latency_s, glasses.exposure_s) for screen in screens
        ]
        image = camera.draw(matrix, position_m[frame], pictures, list(crops_px[frame]))
        if (crossing := int(behaviour.occluded.index_of(time_s))) >= 0:
            height, width = image.shape[:2]
            x = np.interp(time_s, behaviour.occluded.bounds_s[crossing], [0.1 * width, 0.9 * width])
            person = ((x, 0.9 * height), (0.13 * width, 1.05 * height), 0)
            cv2.ellipse(image, person, (52, 108, 112), -1, cv2.LINE_AA)
        if blur_px[frame].max() > 1:
            image = cv2.blur(image, blur_px[frame].tolist())
        image = _through_sensor(image, glasses, rates_deg_s[frame], rng)
        yield Frame(recording_s[frame] - segment.scene_zero_s, image)


def _through_sensor(
    image: np.ndarray, glasses: Glasses, turn_deg_s: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    height, width = image.shape[:2]
    if glasses.rolling_s:
        across, down = (
            np.radians(turn_deg_s) * [-1, 1] * glasses.camera.focal_px * glasses.rolling_s
        )
        shear = np.array([[1, across / height, -across / 2], [0, 1 + down / height, -down / 2]])
        image = cv2.warpAffine(image, shear, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if glasses.grain or glasses.gain != 1:
        grain: np.ndarray = rng.standard_normal((height // 2, width // 2, 3), np.float32)
        grain = cv2.resize(grain, (width, height), interpolation=cv2.INTER_NEAREST)
        image = cv2.addWeighted(image, glasses.gain, grain, glasses.grain, 0, dtype=cv2.CV_8U)
    return image


class _Feed:
    """The last two seconds of a video. Each frame stays on screen until the next arrives."""

    def __init__(self, frames: Iterator[Frame]) -> None:
        self._frames, self._recent = frames, [next(frames)]

    def exposed(self, time_s: float, exposure_s: float) -> np.ndarray:
        while self._recent[-1].time_s <= time_s + exposure_s and (
            frame := next(self._frames, None)
        ):
            self._recent = [each for each in self._recent[:-1] if each.time_s > time_s - 2] + [
                self._recent[-1],
                frame,
            ]
        starts_s = [each.time_s for each in self._recent[1:]]
        first, last = np.searchsorted(
            starts_s, [time_s - exposure_s / 2, time_s + exposure_s / 2], side="right"
        )
        if first == last:
            return self._recent[first].image
        share = (time_s + exposure_s / 2 - self._recent[last].time_s) / exposure_s
        return cv2.addWeighted(
            self._recent[first].image, 1 - share, self._recent[last].image, share, 0
        )
