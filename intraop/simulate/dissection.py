"""A drawn dissection whose hotspot is known, on tissue that shows where work will happen."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from intraop.datamodel.video import Frame
from intraop.io.images import write_mask
from intraop.io.video_writer import write_video
from intraop.simulate.instruments import Pose, draw_instrument, lay_over, project
from intraop.simulate.tissue import paint_tissue

# Lengths are in picture heights from the centre, and points are complex: x + iy.
_CANVAS = (3.0, 2.1)
_SHAFT_WIDTH = 0.07
_CUE_RADIUS = 0.055
_BUMP_WIDTH = 0.2
_NODE_PX = 8
# Seconds into a manoeuvre. The instrument is out of view between manoeuvres.
_ENTERS_S, _ARRIVES_S, _WITHDRAWAL_S = 1.2, 5.0, 0.8
_CAMERA_STARTS_S, _CAMERA_TAKES_S = 2.5, 1.2


class SimulatedDissection:
    """A `FrameSource` of manoeuvres, each at a new site on deforming tissue.

    A green glow, as of a fluorescent dye, marks each site from the start. The camera then turns
    to it, and the instrument comes and circles it. A grasper holds the tissue aside, and only
    moves with it. `tissue` is an RGB picture to deform in place of the drawn one, and
    `deformation` is how far tissue is pulled, in picture heights.
    """

    def __init__(
        self,
        duration_s: float,
        seed: int,
        size_px: tuple[int, int] = (854, 480),
        rate_hz: float = 25.0,
        *,
        manoeuvre_s: float = 15.0,
        tissue: np.ndarray | None = None,
        retractor: bool = True,
        cue: bool = True,
        deformation: float = 0.05,
    ) -> None:
        self.duration_s, self.size_px, self.manoeuvre_s = duration_s, size_px, manoeuvre_s
        self.times_s = np.arange(round(duration_s * rate_hz)) / rate_hz
        self._cue, self._retractor, self._deformation = cue, retractor, deformation
        # Painting draws on its own stream, so that every size shows the same motion.
        rng, paint = np.random.default_rng(seed).spawn(2)
        height = size_px[1]
        canvas_px = (round(_CANVAS[0] * height), round(_CANVAS[1] * height))
        if tissue is None:
            self._canvas = paint_tissue(paint, canvas_px, 0.8 * height)
        else:
            scaled = cv2.resize(tissue, (canvas_px[0] * 2 // 3, round(1.2 * height)))
            down, across = np.subtract(canvas_px[::-1], scaled.shape[:2]) // 2
            self._canvas = np.pad(scaled, ((down, down), (across, across), (0, 0)), "reflect")
        diameter_px = round(1.2 * _SHAFT_WIDTH * height)
        self._sprites = [draw_instrument(paint, kind, diameter_px) for kind in ("hook", "grasper")]
        self._bends = [_far_end(sprite) / diameter_px for sprite in self._sprites]
        self._ports = np.array([1.6, -1.6]) + 1j * rng.uniform(-0.6, 0.6, 2)
        self._rates = rng.uniform(0.4, 1.5, (2, 16))
        self._phases = rng.uniform(0, 2 * np.pi, (2, 16))
        self._bumps = rng.uniform(-0.8, 0.8, 6) + 1j * rng.uniform(-0.5, 0.5, 6)
        sites, pans = [], [0j]
        for _ in range(int(duration_s / manoeuvre_s) + 2):
            # Of two sites, the one nearer the canvas's middle keeps the camera on the canvas.
            turns = np.exp(2j * np.pi * rng.random(2)) * rng.uniform(0.6, 1)
            sites.append(min(pans[-1] + 0.5 * turns.real + 0.3j * turns.imag, key=abs))
            pans.append(pans[-1] + 0.5 * (sites[-1] - pans[-1]))
        self._sites, self._pans = np.array(sites), np.array(pans)
        y, x = np.ogrid[:height, : size_px[0]]
        radius = np.hypot(x - (size_px[0] - 1) / 2, y - (height - 1) / 2) / (0.85 * height)
        light = (1 - 0.35 * radius**2) * ((1 - radius) * 150).clip(0, 1)
        self._light = cv2.merge([(255 * light).astype(np.uint8)] * 3)

    @cached_property
    def hotspot(self) -> pd.DataFrame:
        """The track of the site that is being worked on, or is about to be."""
        return self._track(self._in_picture(self._site(self.times_s), self.times_s))

    @cached_property
    def camera_moves(self) -> pd.DataFrame:
        """`time_s` at which each move begins, and its `direction`."""
        shift = np.diff(self._pans)
        across = np.where(shift.real > 0, "right", "left")
        down = np.where(shift.imag > 0, "down", "up")
        moves = pd.DataFrame(
            {
                "time_s": np.arange(len(shift)) * self.manoeuvre_s + _CAMERA_STARTS_S,
                "direction": np.where(abs(shift.real) > abs(shift.imag), across, down),
            }
        )
        return moves[moves["time_s"] < self.duration_s - _CAMERA_TAKES_S]

    def gaze(self, delay_s: float = 0.3, noise_px: float = 4.0) -> pd.DataFrame:
        """The track of eyes that follow a site at once, but find a new one only after `delay_s`."""
        sites = self._site((self.times_s - delay_s).clip(0))
        track = self._track(self._in_picture(sites, self.times_s))
        track[["x_px", "y_px"]] += np.random.default_rng(0).normal(0, noise_px, (len(track), 2))
        return track

    def _track(self, points: np.ndarray) -> pd.DataFrame:
        pixels = self._pixels(points)
        return pd.DataFrame({"time_s": self.times_s, "x_px": pixels.real, "y_px": pixels.imag})

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        width, height = self.size_px
        return points * height + complex(width - 1, height - 1) / 2

    def _site(self, time_s: np.ndarray) -> np.ndarray:
        return self._sites[(time_s // self.manoeuvre_s).astype(int)]

    def _sway(self, channel: int, time_s: np.ndarray) -> np.ndarray:
        x, y = (np.sin(self._rates[k, channel] * time_s + self._phases[k, channel]) for k in (0, 1))
        return x + 1j * y

    def _on_tissue(self, points: np.ndarray, time_s: np.ndarray) -> np.ndarray:
        """The tissue that is seen at these points of the picture."""
        number, into_s = (time_s // self.manoeuvre_s).astype(int), time_s % self.manoeuvre_s
        turned = _eased((into_s - _CAMERA_STARTS_S) / _CAMERA_TAKES_S)
        pan = self._pans[number] * (1 - turned) + self._pans[number + 1] * turned
        place = points * np.exp(0.05 * self._sway(0, time_s / 2)) + pan
        place = place + 0.015 * self._sway(1, time_s) + 0.002 * self._sway(2, 9 * time_s)
        at_site = 2 * _eased(np.minimum(into_s, self.manoeuvre_s - into_s) / 2)
        pulls = [(self._site(time_s), at_site), *((bump, 1) for bump in self._bumps)]
        for channel, (centre, strength) in enumerate(pulls, 3):
            reach = np.exp(-0.5 * np.abs((place - centre) / _BUMP_WIDTH) ** 2)
            place = place + 0.6 * self._deformation * strength * reach * self._sway(channel, time_s)
        return place

    def _in_picture(self, tissue: np.ndarray, time_s: np.ndarray) -> np.ndarray:
        points = np.zeros_like(tissue)
        for _ in range(20):
            points = points + 0.8 * (tissue - self._on_tissue(points, time_s))
        return points

    @cached_property
    def _tips(self) -> np.ndarray:
        """Frames x instruments, in the picture."""
        time_s = self.times_s
        into_s = time_s % self.manoeuvre_s
        stroke = np.exp(4.1j * time_s) * (0.025 + 0.01 * np.sin(2.3 * time_s))
        work = self._in_picture(self._site(time_s) + stroke, time_s)
        outside = self._ports[0] * 0.62
        near = np.minimum(
            0.35 * _eased((into_s - _ENTERS_S) / 0.6)
            + 0.65 * _eased((into_s - _ENTERS_S) / (_ARRIVES_S - _ENTERS_S)) ** 2,
            _eased((self.manoeuvre_s - into_s) / _WITHDRAWAL_S),
        )
        tips = [outside + (work - outside) * near]
        if self._retractor:
            moved = _eased(into_s / _ENTERS_S)
            earlier = self._site((time_s - self.manoeuvre_s).clip(0))
            held = earlier * (1 - moved) + self._site(time_s) * moved - 0.3
            tips.append(self._in_picture(held, time_s))
        return np.column_stack(tips)

    def draw(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A frame's RGB picture and its mask: 1 on the instrument at work, 2 on the grasper."""
        width, height = self.size_px
        time_s = self.times_s[number : number + 1]
        cells = (width // _NODE_PX + 3, height // _NODE_PX + 3)
        x, y = ((np.arange(count) - 0.5) * _NODE_PX - 0.5 for count in cells)
        place = self._on_tissue((x + 1j * y[:, None] - self._pixels(np.zeros(1))) / height, time_s)

        def enlarged(nodes: np.ndarray) -> np.ndarray:
            full = cv2.resize(nodes.astype(np.float32), None, fx=_NODE_PX, fy=_NODE_PX)
            return full[_NODE_PX : _NODE_PX + height, _NODE_PX : _NODE_PX + width]

        rows, columns = self._canvas.shape[:2]
        maps = enlarged(place.real * height + columns / 2), enlarged(place.imag * height + rows / 2)
        image = cv2.remap(self._canvas, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        if self._cue:
            inside = (2 - 2 * np.abs(place - self._site(time_s)) / _CUE_RADIUS).clip(0, 1)
            cover = enlarged(0.75 * inside * _eased(time_s % self.manoeuvre_s / 0.2))
            glow = cv2.add(image // 3, (20.0, 170.0, 90.0, 0.0))
            image = cv2.blendLinear(glow, image, cover, 1 - cover)
        mask = np.zeros((height, width), np.uint8)
        for index, tip in reversed(list(enumerate(self._tips[number]))):
            heading = (tip - self._ports[index]) / abs(tip - self._ports[index])
            end = complex(self._pixels(tip + self._bends[index] * _SHAFT_WIDTH * heading))
            pose = Pose((end.real, end.imag), np.angle(heading), _SHAFT_WIDTH * height)
            if placed := project(self._sprites[index], pose, self.size_px):
                image[placed[0]] = lay_over(image[placed[0]], placed[1])
                mask[placed[0]][placed[1][..., 3] > 100] = index + 1
        mask[self._light[..., 0] == 0] = 0
        return cv2.multiply(image, self._light, scale=1.1 / 255), mask

    def write(self, video: Path, masks: Path | None = None) -> None:
        """Write the video, and to `masks` a picture for each frame that is 255 on instruments."""

        def frames() -> Iterator[Frame]:
            for number, time_s in enumerate(self.times_s.tolist()):
                image, mask = self.draw(number)
                if masks:
                    write_mask(masks / f"{number:06d}.png", (mask > 0) * np.uint8(255))
                yield Frame(time_s, image)

        write_video(video, frames())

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
        numbers = np.flatnonzero((self.times_s >= start_s) & (self.times_s < end_s))
        if max_rate_hz:
            slots = np.floor(self.times_s[numbers] * max_rate_hz + 1e-6)
            numbers = numbers[np.unique(slots, return_index=True)[1]]
        for number in numbers.tolist():
            image = self.draw(number)[0]
            if width_px:
                size_px = (width_px, round(width_px * self.size_px[1] / self.size_px[0]))
                image = cv2.resize(image, size_px, interpolation=cv2.INTER_AREA)
            time_s = float(self.times_s[number])
            yield Frame(time_s, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if grey else image)


def _eased(share: np.ndarray) -> np.ndarray:
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def _far_end(sprite: np.ndarray) -> complex:
    """How far to the side of its axis a sprite ends: a hook's wire is bent."""
    rows, columns = np.nonzero(sprite[..., 3] > 100)
    return 1j * (rows[columns <= columns.min() + 1].mean() - sprite.shape[0] / 2)
