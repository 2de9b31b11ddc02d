"""Drawn scenes of the three anchor cases, each with a dissection point and a surgeon's grasp."""

import cv2
import numpy as np

from intraop.datamodel.anchors import Anchor, GraspScene
from intraop.simulate.tissue import blend, paint_tissue, smooth_noise

PROCEDURES = ("sigmoid", "rectum", "left-colon", "right-colon")
_SURGEONS = 6
_SCENES_PER_OPERATION = 10
_COLOURS = {
    "mounting": ((200, 135, 135), (170, 110, 115), (205, 170, 160)),
    "tissue": ((225, 170, 85), (215, 145, 105), (235, 190, 130)),
    "free": ((85, 35, 35), (55, 30, 30), (110, 55, 50)),
    "dissected": ((150, 60, 50), (140, 100, 85), (120, 45, 40)),
}


def simulate_grasps(
    count: int, seed: int, size_px: tuple[int, int] = (256, 192)
) -> list[GraspScene]:
    """Strands, triangles and planes in equal shares, ten to an operation.

    An operation has its own colours and texture, a procedure its usual direction of pull, and a
    surgeon a habit of grasping further or to one side. Grasps also scatter at random, most for a
    plane, so no model can be exact. Another seed gives other operations by the same surgeons.
    """
    rng = np.random.default_rng(seed)
    scenes = []
    for number in range(count):
        operation, place = divmod(number, _SCENES_PER_OPERATION)
        if place == 0:
            texture = paint_tissue(rng, (2 * size_px[0], 2 * size_px[1]), 1.3 * size_px[1])
            colours = {
                region: rng.dirichlet([0.7] * 3) @ mix * rng.normal(1, 0.04, 3)
                for region, mix in _COLOURS.items()
            }
            procedure, surgeon = operation % len(PROCEDURES), int(rng.integers(_SURGEONS))
        anchor, dissection_px, grasp_px, strand_px = _lay_out(
            rng, number % 3 + 1, procedure, surgeon, size_px
        )
        scenes.append(
            GraspScene(
                name=f"scene{number:05d}",
                image=_paint(rng, anchor, strand_px, texture, colours),
                size_px=size_px,
                dissection_px=tuple(dissection_px.tolist()),
                grasp_px=tuple(grasp_px.tolist()),
                anchor=anchor,
                operation=f"op{operation + 1:03d}",
                procedure=PROCEDURES[procedure],
                surgeon=f"surgeon{surgeon + 1}",
            )
        )
    return scenes


def _heading(angle_rad: float) -> np.ndarray:
    return np.array([np.cos(angle_rad), np.sin(angle_rad)])


def _lay_out(
    rng: np.random.Generator, case: int, procedure: int, surgeon: int, size_px: tuple[int, int]
) -> tuple[Anchor, np.ndarray, np.ndarray, float]:
    """The anchor, the dissection point, the grasp and a strand's length, all inside the picture.

    Points are placed along and across the drawn edges, with no use of the anchor's own warp.
    """
    side_px = float(np.sqrt(np.prod(size_px)))
    habit = 0.03 * _heading(2 * np.pi * surgeon / _SURGEONS)
    while True:
        origin_px = rng.uniform(0.15, 0.85, 2) * size_px
        pull_rad = np.pi / 2 + 0.7 * (procedure - 1.5) + rng.normal(0, 0.9)
        hand = rng.choice([-1, 1])
        along, across = _heading(pull_rad), _heading(pull_rad + hand * np.pi / 2)
        strand = rng.uniform(0.12, 0.32)
        if case == 1:
            turns_rad = (
                np.array([np.pi / 2, -np.pi / 2]) + rng.normal(0, 0.25) + rng.normal(0, 0.2, 2)
            )
            dissection = along * strand * rng.uniform(0.15, 0.6) + across * rng.normal(0, 0.008)
            reach, aside = rng.normal((strand + 0.1, 0), (0.05, 0.045))
        elif case == 2:
            opening_rad = rng.uniform(0.55, 1.4)
            turns_rad = np.array([np.pi - opening_rad + rng.normal(0, 0.2), -opening_rad])
            dissection = _heading(pull_rad + hand * turns_rad[0]) * rng.uniform(0.01, 0.22)
            dissection += rng.normal(0, 0.012, 2)
            reach, aside = rng.normal(0.3, 0.06), 0.03 + abs(rng.normal(0, 0.08))
        else:
            turns_rad = np.array([np.pi / 2, -np.pi / 2]) + rng.normal(0, 0.12, 2)
            dissection = along * rng.uniform(0, 0.06) + across * rng.normal(0, 0.008)
            reach, aside = rng.normal((0.27, 0), (0.06, 0.1))
        grasp = along * reach + across * aside + habit
        points_px = origin_px + side_px * np.array([dissection, grasp])
        if (np.abs(points_px / size_px - 0.5) < 0.45).all():
            first, second = (_heading(pull_rad + hand * turn_rad) for turn_rad in turns_rad)
            anchor = Anchor(origin_px, along, first, second, case)
            return anchor, points_px[0], points_px[1], strand * side_px


def _paint(
    rng: np.random.Generator,
    anchor: Anchor,
    strand_px: float,
    texture: np.ndarray,
    colours: dict[str, np.ndarray],
) -> np.ndarray:
    height, width = (side // 2 for side in texture.shape[:2])
    side_px = np.sqrt(width * height)

    def noise(cells: float) -> np.ndarray:
        return smooth_noise(rng, (width, height), (cells, cells * height / width))

    def surface(region: str) -> np.ndarray:
        """The region's colour, with another part of the operation's texture showing through."""
        top, left = rng.integers((height, width))
        patch = texture[top : top + height, left : left + width].astype(np.float32)
        return (colours[region] * (0.55 + 0.45 * patch / cv2.mean(patch)[:3])).astype(np.float32)

    grid_px = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    offsets_px = grid_px - anchor.origin
    radius_px = np.hypot(offsets_px[..., 0], offsets_px[..., 1])
    # Edges wander more the further they run from the origin.
    grid_px += np.dstack([0.06 * radius_px * noise(3) + 0.004 * side_px * noise(14) for _ in "xy"])
    regions = anchor.regions(grid_px)
    covers = {region: regions == region for region in ("free", "dissected", "tissue")}
    if anchor.case == 1:
        x, y = anchor.adhesion
        along, across = np.moveaxis((grid_px - anchor.origin) @ [[x, -y], [y, x]], -1, 0)
        half_width_px = side_px * rng.uniform(0.012, 0.03) + 0.08 * along
        organ = along > strand_px + across**2 / (side_px * rng.uniform(0.3, 1.2))
        covers["tissue"] = (along > 0) & (np.abs(across) < half_width_px) | organ & covers["free"]
    image = surface("mounting")
    for region, inside in covers.items():
        if inside.any():
            paint = surface(region)
            if region == "dissected":
                paint = blend(paint, np.array([40, 25, 20]), (noise(30) - 0.9).clip(0, 0.8))
            cover = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), rng.uniform(0.6, 2))
            shadow = cv2.blur(cover, (int(side_px / 14) | 1,) * 2)
            image = blend(image * (1 - 0.4 * shadow[..., None]), paint, cover)
    light = rng.uniform(0.75, 1.1) * np.exp(0.15 * noise(1))
    return cv2.convertScaleAbs(image * light[..., None])
