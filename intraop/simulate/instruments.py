"""Draw laparoscopic instruments, and lay them over a picture in perspective.

A sprite shows an instrument from the side. Its units are shaft diameters: `back` runs from the
far end towards the hand, and `side` from the axis.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from intraop.simulate.tissue import blend, smooth_noise, tissue_colour

KINDS = ("grasper", "hook", "bipolar", "scissors", "clipper", "irrigator")
_AHEAD, _LENGTH, _HALF_HEIGHT = 0.25, 11.0, 2.0


@dataclass(frozen=True)
class Pose:
    end_px: tuple[float, float]
    """Where the far end is."""
    angle_rad: float
    """The way it points: 0 is right, and a quarter turn is down."""
    width_px: float
    """The shaft's diameter, were it at the far end."""
    widening: float = 0.05
    """Growth of that diameter for each pixel towards the hand."""
    foreshortening: float = 1.0


class _Painter:
    def __init__(self, rng: np.random.Generator, diameter_px: int) -> None:
        self.rng, self.diameter_px = rng, diameter_px
        self.size_px = (round(_LENGTH * diameter_px), round(2 * _HALF_HEIGHT * diameter_px))
        rows, columns = np.indices(self.size_px[::-1], dtype=np.float32) / diameter_px
        self.back, self.side = columns - _AHEAD, rows - _HALF_HEIGHT
        self.colour = np.zeros((*rows.shape, 3), np.float32)
        self.cover = np.zeros_like(rows)
        self.surroundings = tissue_colour(rng)
        self.shine = rng.uniform(-0.5, 0.5)
        self.ripple = self.noise(rng.uniform(4, 30), 8)
        self.steel = np.exp(rng.uniform(np.log(0.11), np.log(0.8)))

    def noise(self, along: float, across: float) -> np.ndarray:
        return smooth_noise(self.rng, self.size_px, (along, across))

    def _shades(self, colour: np.ndarray, gloss: float, mirror: float) -> np.ndarray:
        """The colours across a rod lit from the camera, which mirrors tissue at its edges."""
        rng, across = self.rng, np.linspace(-1, 1, 64)[:, None]
        facing = np.sqrt(1.02 - across**2)
        streaks = smooth_noise(rng, (1, 64), (0, rng.uniform(3, 12)))
        body = colour * (1 - rng.uniform(0.2, 0.7) * (1 - facing)) * np.exp(0.55 * mirror * streaks)
        mirrored = (mirror * rng.uniform(0.2, 0.9) + 0.12) * (1 - 0.85 * facing)
        body += (self.surroundings * rng.uniform(0.3, 0.9) - body) * mirrored
        if mirror > 0.5 and rng.random() < 0.5:  # a bevel catches the light
            body += rng.uniform(0.1, 0.7) * np.exp(-(((across - rng.uniform(-1, 1)) / 0.1) ** 2))
        breadth = rng.uniform(0.06, 0.3) if mirror > 0.5 else rng.uniform(0.2, 0.7)
        return body + gloss * np.exp(-(((across - self.shine) / breadth) ** 2))

    def rod(
        self,
        back: list[float],
        radius: list[float],
        colour: np.ndarray | None = None,
        *,
        hinge: float = 0.0,
        opening: float = 0.0,
        offset: float = 0.0,
        bend: float = 0.0,
        window: bool = False,
        teeth: bool = False,
    ) -> None:
        """A part with `radius` at each of `back`: polished steel, unless it has a colour."""
        rng = self.rng
        first, last = (np.array([back[0] - 0.3, back[-1] + 0.3]) + _AHEAD) * self.diameter_px
        near = np.s_[:, max(0, int(first)) : int(last)]
        along = self.back[near]
        reach = (hinge - along).clip(0)
        side = self.side[near] - offset - opening * reach - bend * reach * reach
        half = np.interp(along[0], back, radius).astype(np.float32)
        ends = np.minimum(along - back[0], back[-1] - along) + 0.12 * (1 - (side / 0.5) ** 2).clip(
            0
        )
        inside = np.minimum(half - np.abs(side), ends)
        if window:
            slot = np.minimum(along - back[0] - 0.15, 0.65 * hinge - along)
            inside = np.minimum(inside, -np.minimum(0.5 * half - np.abs(side), slot))
        cover = (inside * self.diameter_px + 0.5).clip(0, 1)
        if colour is None:
            warm = np.array([1.08, 1, 0.86]) ** rng.uniform(-0.5, 2.2)
            steel = warm * self.steel * rng.uniform(0.7, 1.3)
            shades, waviness = (
                self._shades(steel, rng.uniform(0, 1) ** 2, 1.0),
                rng.uniform(0, 0.18),
            )
        else:
            shades, waviness = self._shades(colour, rng.uniform(0, 0.5) ** 2, 0.1), 0.02
        across = (side / half + waviness * self.ripple[near]).clip(-1, 1)
        paint = shades.astype(np.float32)[(31.5 + 31.5 * across).astype(np.intp)]
        if teeth:
            paint *= (
                1 + rng.uniform(0.1, 0.3) * np.sin(along * rng.uniform(25, 50)) * (reach > 0.4)
            )[..., None]
        self.colour[near] = blend(self.colour[near], paint, cover)
        self.cover[near] += (1 - self.cover[near]) * cover

    def mark(self, back: float, side: float, length: float, breadth: float, grey: float) -> None:
        """An oval on the surface: a pin, a hole, a slot, a glint or, if broad, a ring."""
        along, across = (self.back[:1] - back) / length, (self.side[:, :1] - side) / breadth
        cover = np.exp(-16 * along**4) * np.exp(-16 * across**4) * self.rng.uniform(0.4, 1)
        self.colour = blend(self.colour, np.full(3, grey), cover)

    def jaws(self, length: float, radius: float, *, point: float, window: bool) -> None:
        rng = self.rng
        opening = rng.uniform(0.1, min(0.5, 1.4 / length)) if rng.random() < 0.4 else 0.0
        bend, apart = rng.normal(0, 0.015), radius * rng.choice([0.0, 0.7])
        for sign in (-1, 1):
            self.rod(
                [0.1, 0.3, length, length + 0.3],
                [0.7 * point, point, radius, radius],
                hinge=length,
                opening=sign * opening,
                offset=sign * apart,
                bend=bend,
                window=window,
                teeth=rng.random() < 0.3,
            )

    def fittings(self, start: float, end: float) -> None:
        rng = self.rng
        for _ in range(rng.integers(2, 10)):
            shape = [(0.15, 0.15), (rng.uniform(0.3, 1.2), 0.1), (0.05, 1.6)][rng.integers(3)]
            grey = self.steel * (
                rng.uniform(1.3, 3) if rng.random() < 0.35 else rng.uniform(0, 0.4)
            )
            self.mark(rng.uniform(start, end), rng.normal(0, 0.15), *shape, grey)

    def sprite(self) -> np.ndarray:
        rng = self.rng
        grain = self.noise(90, 40)
        colour = self.colour * (1 + rng.uniform(0, 0.07) * grain + 0.05 * self.ripple)[..., None]
        dirt = self.noise(30, 12) + 0.4 * grain - rng.uniform(0.2, 2.5) - 0.35 * self.back
        stain = np.array([0.3, 0.07, 0.04]) if rng.random() < 0.6 else self.surroundings
        colour = blend(colour, stain, dirt.clip(0, 0.8))
        glints = (grain + self.noise(20, 10) - rng.uniform(1.8, 3.5) - 0.2 * self.back).clip(0, 1)
        colour = (colour + glints[..., None]).clip(0, 1) * self.cover[..., None]
        return cv2.convertScaleAbs(np.dstack([colour, self.cover]), alpha=255)


def draw_instrument(rng: np.random.Generator, kind: str, diameter_px: int) -> np.ndarray:
    """One of `KINDS`, as a uint8 RGBA sprite whose colours are premultiplied."""
    painter = _Painter(rng, diameter_px)
    cast = rng.normal(1, 0.025, 3)
    shaft: np.ndarray | None = cast * np.exp(rng.uniform(np.log(0.07), np.log(0.55)))
    if kind == "irrigator":
        shaft = cast * np.array([1, 0.98, 0.92]) * rng.uniform(0.3, 1.05)
        painter.rod([0.1, 0.3, _LENGTH], [0.4, 0.5, 0.5], shaft if rng.random() < 0.8 else None)
        side = rng.uniform(-0.3, 0.3)
        for hole in range(rng.integers(5)):
            painter.mark(0.4 + 0.45 * hole, side, 0.16, 0.22, rng.uniform(0.05, 0.3))
        return painter.sprite()
    if kind == "hook":
        wire = rng.uniform(0.2, 1.0)
        neck = wire + rng.uniform(0.9, 2.2)
        painter.rod([0.1, wire + 0.2], [0.08, 0.09], hinge=wire, bend=rng.normal(0, 0.4))
        ceramic = cast * np.array([1, 0.97, 0.9]) * rng.uniform(0.55, 1.3)
        painter.rod([wire, (wire + neck) / 2, neck], [0.15, rng.uniform(0.2, 0.4), 0.48], ceramic)
    else:
        jaw = rng.uniform(1.6, 3.8) if kind == "grasper" else rng.uniform(1.1, 2.4)
        radius = rng.uniform(0.22, 0.42) if kind == "grasper" else rng.uniform(0.17, 0.28)
        point = 0.08 if kind == "scissors" else radius * rng.uniform(0.5, 1)
        window = kind in ("grasper", "bipolar") and rng.random() < 0.5
        painter.jaws(jaw, radius, point=point, window=window)
        neck = jaw + rng.uniform(0.7, 2.2)
        painter.rod([jaw - 0.1, jaw + 0.4, neck], [0.36, 0.47, 0.48])
        painter.fittings(0.7 * jaw, neck)
        if kind == "bipolar":
            blue = np.array([0.32, 0.38, 0.65]) * rng.uniform(0.3, 1.6) * rng.normal(1, 0.1, 3)
            opening = rng.uniform(0, 0.3)
            for sign in (-1, 1):
                back = [jaw - rng.uniform(0.2, 0.7), jaw + 0.7]
                painter.rod(
                    back,
                    [0.16, 0.27],
                    blue,
                    hinge=jaw + 0.7,
                    opening=sign * opening,
                    offset=sign * 0.18,
                )
        if rng.random() < (0.15 if kind == "grasper" else 0.5):
            shaft = None
    painter.rod([neck, _LENGTH], [0.5, 0.5], shaft)
    if rng.random() < 0.3:
        painter.fittings(neck, neck + 2)
    return painter.sprite()


def project(
    sprite: np.ndarray, pose: Pose, size_px: tuple[int, int]
) -> tuple[tuple[slice, slice], np.ndarray] | None:
    """The part of a picture that the instrument may cover, and its RGBA there."""
    diameter_px = sprite.shape[0] / (2 * _HALF_HEIGHT)
    cos, sin = float(np.cos(pose.angle_rad)), float(np.sin(pose.angle_rad))
    far = float(np.hypot(*size_px))
    jaws = 4 * pose.width_px * pose.foreshortening
    behind = np.array([-_AHEAD * pose.width_px, jaws, far])
    half = np.array([_HALF_HEIGHT, 1.0, 0.6]) * (pose.width_px + pose.widening * behind)
    outline = np.column_stack([np.r_[behind, behind[::-1]], np.r_[half, -half[::-1]]])
    corners = (pose.end_px + outline @ [[-cos, -sin], [sin, -cos]]).astype(np.float32)
    picture = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (np.array(size_px) - 1)
    area, shared = cv2.intersectConvexConvex(cv2.convexHull(corners), picture.astype(np.float32))
    if area < 1:
        return None
    left, top = shared[:, 0].min(0).clip(0).astype(int)
    right, bottom = np.minimum(shared[:, 0].max(0).astype(int) + 2, size_px)
    x = np.arange(left, right, dtype=np.float32) - np.float32(pose.end_px[0])
    y = np.arange(top, bottom, dtype=np.float32)[:, None] - np.float32(pose.end_px[1])
    back, side = -cos * x - sin * y, sin * x - cos * y
    width = np.maximum(
        float(pose.width_px) + float(pose.widening) * back, 0.2 * float(pose.width_px)
    )
    scale = diameter_px / width
    columns = back * scale / float(pose.foreshortening) + _AHEAD * diameter_px
    rows = side * scale + _HALF_HEIGHT * diameter_px
    seen = cv2.remap(sprite, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.s_[top:bottom, left:right], seen


def lay_over(image: np.ndarray, rgba: np.ndarray) -> np.ndarray:
    """Premultiplied uint8 RGBA over uint8 RGB."""
    clear = cv2.cvtColor(255 - cv2.extractChannel(rgba, 3), cv2.COLOR_GRAY2RGB)
    return cv2.add(
        cv2.multiply(image, clear, scale=1 / 255), cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    )
