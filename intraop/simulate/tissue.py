"""Paint the inside of an abdomen: organs, fat, vessels, blood and wet highlights."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class _Kind:
    """How one kind of tissue looks. All but the colours run from 0 to 1."""

    colours: tuple[tuple[int, int, int], ...]
    vessels: float
    lumps: float
    mottling: float


_LIVER = _Kind(
    ((125, 58, 48), (105, 55, 58), (160, 72, 50), (80, 38, 38), (200, 105, 100)), 0.05, 0.03, 0.1
)
_FAT = _Kind(
    ((225, 165, 80), (205, 150, 95), (240, 195, 130), (200, 120, 40), (170, 140, 70)), 0.6, 1.0, 0.3
)
_BLADDER = _Kind(
    ((175, 150, 160), (150, 140, 140), (205, 175, 165), (125, 110, 125), (160, 160, 140)),
    1.0,
    0.2,
    0.4,
)
_BOWEL = _Kind(((220, 140, 130), (190, 115, 110), (235, 175, 150), (150, 90, 95)), 0.8, 0.3, 0.25)
_BED = _Kind(
    ((185, 150, 120), (150, 60, 45), (150, 130, 110), (110, 35, 25), (205, 170, 160)), 0.7, 0.7, 1.0
)
_KINDS = (_LIVER, _FAT, _BLADDER, _BOWEL, _BED)
_STAINS = ((120, 12, 10), (70, 10, 10), (35, 22, 18), (230, 205, 190), (190, 150, 50))


def smooth_noise(
    rng: np.random.Generator, size_px: tuple[int, int], cells: tuple[float, float]
) -> np.ndarray:
    """Smooth float32 noise, of SD near 1, with `cells` independent values across and down."""
    coarse = rng.standard_normal((int(cells[1]) + 2, int(cells[0]) + 2), dtype=np.float32)
    return cv2.resize(coarse, size_px, interpolation=cv2.INTER_CUBIC)


def tissue_colour(rng: np.random.Generator) -> np.ndarray:
    """The RGB colour, from 0 to 1, of some tissue."""
    return _colour(rng, _KINDS[rng.integers(len(_KINDS))])


def paint_tissue(rng: np.random.Generator, size_px: tuple[int, int], view_px: float) -> np.ndarray:
    """An evenly lit uint8 RGB canvas, for a camera that sees `view_px` of its height."""
    width, height = size_px

    def noise(grain: float, stretch: float = 1.0) -> np.ndarray:
        step = max(grain * view_px, 1.5)
        return smooth_noise(rng, size_px, (width / step / stretch, height / step))

    views = width * height / (1.4 * view_px**2)
    layers, relief = _organs(rng, size_px, view_px, round(views * rng.uniform(5, 14)))
    colour = np.ascontiguousarray(layers[..., :3])
    vessels, lumps, mottling = (np.ascontiguousarray(layers[..., k]) for k in (3, 4, 5))

    fine, medium, coarse = noise(0.008), noise(0.025), noise(0.08)
    for stain in _STAINS:
        patches = noise(rng.uniform(0.04, 0.2), rng.uniform(0.4, 2.5)) + 0.4 * medium + 0.25 * fine
        cover = (patches + 1.5 * mottling - rng.uniform(1.7, 3.2)) * rng.uniform(0.2, 0.9)
        colour = blend(colour, np.array(stain) / 255, cover.clip(0, 0.9))
    red = np.array([0.5, 0.1, 0.14]) * rng.uniform(0.7, 1.3, 3)
    strength = vessels * np.float32(rng.uniform(0.3, 0.9) / 255)
    colour = blend(colour, red, _vessels(rng, size_px, view_px, views) * strength)

    lobes = np.abs(noise(rng.uniform(0.05, 0.12), rng.uniform(0.5, 2)))
    relief += 0.012 * lumps * lobes + 0.003 * coarse + 0.002 * mottling * medium
    relief += (0.00015 + 0.0005 * mottling) * fine * rng.uniform(0.3, 1.5)
    across, down = (
        cv2.Sobel(relief, cv2.CV_32F, dx, 1 - dx, scale=view_px / 8) + rng.normal(0, 0.25)
        for dx in (1, 0)
    )
    slope = across * across + down * down
    ambient = rng.uniform(0.45, 0.8)
    light = (ambient + (1.05 - ambient) / np.sqrt(1 + slope)) * (
        1 + 0.06 * coarse + 0.025 * fine + mottling * (0.1 * medium + 0.08 * fine)
    )
    light *= 1 - 0.15 * lumps * np.exp(-4 * lobes)
    wet = (noise(0.2) + rng.uniform(-0.8, 0.6)).clip(0, 1)
    gloss = wet * (
        rng.uniform(0.5, 2) * np.exp(-slope * rng.uniform(60, 300)) + 0.1 / (1 + 9 * slope)
    )
    lit = cv2.add(
        cv2.multiply(colour, cv2.merge([light] * 3)), cv2.merge([gloss, gloss, 1.08 * gloss])
    )
    return cv2.convertScaleAbs(lit, alpha=255)


def blend(image: np.ndarray, colour: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """A colour, or an image of the same size, laid over `image` with opacity `cover`."""
    if colour.ndim == 1:
        colour = cv2.repeat(colour.astype(image.dtype)[None, None], *image.shape[:2])
    cover = cover.astype(np.float32, copy=False)
    return cv2.blendLinear(colour, image, cover, 1 - cover)


def _colour(rng: np.random.Generator, kind: _Kind) -> np.ndarray:
    mixture = rng.dirichlet(np.full(len(kind.colours), 0.4))
    return mixture @ np.array(kind.colours) / 255 * rng.normal(1, 0.04, 3)


def _organs(
    rng: np.random.Generator, size_px: tuple[int, int], view_px: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping lobes and strands: their colour and traits (six channels), and their relief."""
    # Shapes hold no fine detail, so a large canvas paints them small.
    shrink = min(1.0, 200 / view_px)
    width, height, view = round(size_px[0] * shrink), round(size_px[1] * shrink), view_px * shrink

    def traits(kind: _Kind) -> np.ndarray:
        colour = _colour(rng, kind) * rng.uniform(0.6, 1.15)
        return np.array([*colour, kind.vessels, kind.lumps, kind.mottling], np.float32)

    layers = np.tile(traits(_LIVER)[:, None, None], (1, height, width))
    relief = np.zeros((height, width), np.float32)
    grid_y, grid_x = np.mgrid[:height, :width].astype(np.float32) / np.float32(view)
    for grid in (grid_x, grid_y):
        for grain, depth in ((0.35, 0.05), (0.08, 0.007)):
            cells = (width / view / grain, height / view / grain)
            grid += depth * smooth_noise(rng, (width, height), cells)
    for order in np.linspace(0, 1, count).tolist():
        kind = _KINDS[rng.choice(5, p=[0.5, 0.15, 0.05, 0.2, 0.1] if order < 0.4 else None)]
        long = rng.uniform(0.3, 0.8) * (1 - 0.45 * order)
        short = long * rng.uniform(*((0.45, 0.9) if kind is _LIVER or order < 0.4 else (0.1, 0.6)))
        x, y, turn = rng.uniform(0, width), rng.uniform(0, height), rng.uniform(0, np.pi)
        cos, sin = float(np.cos(turn)), float(np.sin(turn))
        reach_x = (np.hypot(long * cos, short * sin) + 0.2) * view
        reach_y = (np.hypot(long * sin, short * cos) + 0.2) * view
        near = np.s_[
            max(0, int(y - reach_y)) : int(y + reach_y), max(0, int(x - reach_x)) : int(x + reach_x)
        ]
        right, below = grid_x[near] - x / view, grid_y[near] - y / view
        along, across = (right * cos + below * sin) / long, (below * cos - right * sin) / short
        radius = np.sqrt(along * along + across * across)
        inside = (1 - radius) * short
        sharp = rng.random() < 0.55
        cover = (inside / (0.008 if sharp else rng.uniform(0.03, 0.12))).clip(0, 1)
        shadow = (1 + inside / rng.uniform(0.04, 0.18)).clip(0, 1)
        layers[(slice(3), *near)] *= 1 - (rng.uniform(0, 0.7) if sharp else 0) * shadow * shadow
        surface = traits(kind)[:, None, None] * np.ones_like(cover)
        other = (traits(kind) - traits(kind))[:3, None, None]
        surface[:3] += 0.3 * other * along.clip(-1, 1)
        if kind in (_BED, _BLADDER):
            fibres = rng.standard_normal((64, 6), dtype=np.float32)
            places = (2.5 + 2 * along, 32 + across * (short * rng.uniform(25, 70)))
            surface[:3] *= 1 + rng.uniform(0, 0.14) * cv2.remap(fibres, *places, cv2.INTER_LINEAR)
        part = layers[(slice(None), *near)]
        part += (surface - part) * cover
        dome = 0.7 * short * np.sqrt((1.05 - radius * radius).clip(0))
        relief[near] += (dome - 0.8 * relief[near]) * cover
    rounded = cv2.GaussianBlur(relief, (0, 0), 0.008 * view)
    return (
        cv2.resize(np.ascontiguousarray(layers.clip(0).transpose(1, 2, 0)), size_px),
        cv2.resize(rounded, size_px, interpolation=cv2.INTER_CUBIC),
    )


def _vessels(
    rng: np.random.Generator, size_px: tuple[int, int], view_px: float, views: float
) -> np.ndarray:
    """Branching lines, as uint8 opacity."""
    lines = np.zeros(size_px[::-1], np.uint8)
    count = round(views * rng.uniform(8, 30))
    starts = rng.uniform(0, size_px, (count, 2))
    heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, rng.uniform(0.3, 2), count)
    for step, thickness, opacity in ((0.025, 0.004, 255), (0.013, 0.002, 170), (0.008, 0.001, 110)):
        turns = heading[:, None] + rng.normal(0, 0.35, (len(starts), 14)).cumsum(1)
        moves = np.stack([np.cos(turns), np.sin(turns)], -1) * step * view_px
        paths = starts[:, None] + moves.cumsum(1)
        thick = max(1, round(thickness * view_px))
        cv2.polylines(
            lines, list((paths * 8).astype(np.int32)), False, opacity, thick, cv2.LINE_AA, 3
        )
        forks = rng.integers(14, size=2)
        starts = paths[:, forks].reshape(-1, 2)
        heading = turns[:, forks].ravel() + rng.normal(0, 0.9, len(starts))
    return lines
