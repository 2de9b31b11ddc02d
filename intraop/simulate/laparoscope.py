"""A drawn laparoscopic video whose instruments' tips are known."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from intraop.datamodel.video import Frame
from intraop.simulate.instruments import Pose, draw_instrument, lay_over, project
from intraop.simulate.tissue import paint_tissue

# Lengths are in picture heights, from the picture's centre, so that every size shows one scene.
_CANVAS = (3.0, 2.1)
_CANVAS_VIEW_PX = 480
_MESH = (6, 4)
_SHAFT_WIDTH = 0.075
_TIP_DEPTH = 0.5
"""The tip is the middle of the working end: this many shaft widths behind the far end."""


@dataclass(frozen=True)
class _Scaled:
    """What is drawn once for each size of frame."""

    tissue: np.ndarray
    sprites: list[np.ndarray]
    light: np.ndarray


class SimulatedLaparoscope:
    """A `FrameSource` that draws any moment on demand. Make one with `simulate_laparoscope`."""

    def __init__(
        self, duration_s: float, seed: int, size_px: tuple[int, int], rate_hz: float
    ) -> None:
        self.duration_s, self.seed = float(duration_s), seed
        self.size_px, self.rate_hz = size_px, rate_hz
        self.times_s = np.arange(int(np.ceil(duration_s * rate_hz - 1e-9))) / rate_hz
        self._scaled: dict[tuple[int, int], _Scaled] = {}
        rng = self._rng(0)
        self._radius = rng.uniform(0.72, 0.82)
        self._kinds = ["grasper", str(rng.choice(["hook", "bipolar", "scissors"]))]
        self._ports = np.array([[-1.5, rng.uniform(-0.7, 0.5)], [1.5, rng.uniform(-0.7, 0.5)]])
        # Pan across and down, zoom and roll: slow travel, the assistant's moves, and tremor.
        self._camera = [
            self._wander(1, 25.0, [0.3, 0.25, 0.08, 0.15]),
            self._wander(2, 2.5, [0.09, 0.07, 0.05, 0.04]),
            self._wander(3, 0.4, [0.006, 0.006, 0.003, 0.003]),
        ]
        self._deformation = self._wander(4, 1.1, [0.012] * (2 * _MESH[0] * _MESH[1]))
        self._work = [self._wander(5, 3.0, [0.13, 0.08]), self._wander(6, 0.55, [0.2, 0.17])]
        self._hands = self._wander(7, 1.3, [0.03, 0.07])
        self._exposure = self._wander(8, 1.7, [0.08])

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])

    def _wander(self, stream: int, step_s: float, reach: list[float]) -> CubicSpline:
        """A smooth random path within about ±`reach`. A longer video begins as a shorter one."""
        count = int(self.duration_s / step_s) + 24
        knots_s = (np.arange(count) - 3 + self._rng(100 + stream).uniform(0, 0.5, count)) * step_s
        return CubicSpline(knots_s, self._rng(stream).uniform(-1, 1, (count, len(reach))) * reach)

    def _tips(self, time_s: float | np.ndarray) -> np.ndarray:
        """Instruments x ... x 2, in picture heights."""
        centre = 0.36 * np.tanh(sum(path(time_s) for path in self._work) / 0.36)
        apart = self._hands(time_s) + np.array([0.13, 0.0])
        return np.stack([centre - apart, centre + apart])

    @staticmethod
    def _pixels(points: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
        return points * size_px[1] + (np.array(size_px) - 1) / 2

    @cached_property
    def tips(self) -> pd.DataFrame:
        """`time_s, instrument, x_px, y_px` for both instruments in every frame."""
        x_px, y_px = self._pixels(self._tips(self.times_s), self.size_px).T.reshape(2, -1)
        instrument = np.tile([1, 2], len(self.times_s))
        return pd.DataFrame(
            {"time_s": self.times_s.repeat(2), "instrument": instrument, "x_px": x_px, "y_px": y_px}
        )

    @cached_property
    def target(self) -> pd.DataFrame:
        """The track of the midpoint between the tips."""
        return self.tips.groupby("time_s", as_index=False)[["x_px", "y_px"]].mean()

    @cached_property
    def _canvas(self) -> np.ndarray:
        width, height = (round(side * _CANVAS_VIEW_PX) for side in _CANVAS)
        return paint_tissue(self._rng(9), (width, height), 0.8 * _CANVAS_VIEW_PX)

    def _at_size(self, size_px: tuple[int, int]) -> _Scaled:
        if size_px not in self._scaled:
            width, height = size_px
            shrink = min(1.0, height / _CANVAS_VIEW_PX)
            tissue = cv2.resize(
                self._canvas, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA
            )
            diameter_px = max(8, round(1.2 * _SHAFT_WIDTH * height))
            sprites = [
                draw_instrument(self._rng(10 + number), kind, diameter_px)
                for number, kind in enumerate(self._kinds)
            ]
            y, x = np.ogrid[:height, :width]
            radius = np.hypot(x - (width - 1) / 2, y - (height - 1) / 2) / height / self._radius
            light = (1 - 0.4 * radius**2) * ((1 - radius) * 150).clip(0, 1)
            light = cv2.merge([(255 * light).astype(np.uint8)] * 3)
            self._scaled[size_px] = _Scaled(tissue, sprites, light)
        return self._scaled[size_px]

    def _tissue_at(self, time_s: float, tissue: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
        pan_x, pan_y, zoom, roll = np.sum([path(time_s) for path in self._camera], axis=0)
        # Nodes at the centres of 32 x 18 cells, where resizing expects them.
        x = ((np.arange(32) + 0.5) / 32 - 0.5) * size_px[0] / size_px[1]
        y = (np.arange(18)[:, None] + 0.5) / 18 - 0.5
        place = (x + 1j * y) * np.exp(zoom + 1j * roll) + pan_x + 1j * pan_y
        push = self._deformation(time_s).reshape(_MESH[1], _MESH[0], 2)
        nodes = np.dstack([place.real, place.imag])
        nodes += cv2.resize(push, (32, 18), interpolation=cv2.INTER_CUBIC)
        nodes = (nodes / _CANVAS + 0.5) * tissue.shape[1::-1] - 0.5
        # One more node on each side keeps the outermost half cell from being smeared.
        nodes = np.pad(nodes, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
        margin_x, margin_y = round(size_px[0] / 32), round(size_px[1] / 18)
        padded = (size_px[0] + 2 * margin_x, size_px[1] + 2 * margin_y)
        maps = [
            cv2.resize(nodes[..., axis].astype(np.float32), padded)[
                margin_y : margin_y + size_px[1], margin_x : margin_x + size_px[0]
            ]
            for axis in (0, 1)
        ]
        return cv2.remap(tissue, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def image_at(self, time_s: float, width_px: int | None = None) -> np.ndarray:
        """The uint8 RGB picture at any moment, between frames too, drawn `width_px` wide."""
        width = width_px or self.size_px[0]
        size_px = (width, round(width * self.size_px[1] / self.size_px[0]))
        time_s = min(max(time_s, 0.0), self.duration_s)
        scaled = self._at_size(size_px)
        image = self._tissue_at(time_s, scaled.tissue, size_px)
        for tip, port, sprite in zip(self._tips(time_s), self._ports, scaled.sprites, strict=True):
            heading = (tip - port) / np.linalg.norm(tip - port)
            x, y = self._pixels(tip + heading * _TIP_DEPTH * _SHAFT_WIDTH, size_px)
            pose = Pose((x, y), np.arctan2(heading[1], heading[0]), _SHAFT_WIDTH * size_px[1], 0.07)
            if placed := project(sprite, pose, size_px):
                image[placed[0]] = lay_over(image[placed[0]], placed[1])
        gain = 1.15 + float(self._exposure(time_s)[0])
        return cv2.multiply(image, scaled.light, scale=gain / 255)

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
        times_s = self.times_s[(self.times_s >= start_s) & (self.times_s < end_s)]
        if max_rate_hz:
            times_s = times_s[
                np.unique(np.floor(times_s * max_rate_hz + 1e-6), return_index=True)[1]
            ]
        for time_s in times_s.tolist():
            image = self.image_at(time_s, width_px)
            yield Frame(time_s, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if grey else image)


def simulate_laparoscope(
    duration_s: float, seed: int, size_px: tuple[int, int] = (960, 540), rate_hz: float = 25.0
) -> SimulatedLaparoscope:
    """Deforming tissue under a moving camera, in an image circle, with two instruments at work.

    The motion never repeats, and each seed has its own tissue and instruments. `.tips` and
    `.target` give the truth.
    """
    return SimulatedLaparoscope(duration_s, seed, size_px, rate_hz)
