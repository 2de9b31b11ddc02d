"""Augmented batches of labelled scenes for the grasp network."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from intraop.affordance.anchors import MAX_WARP_RAD, anchor_of, warp_adhesion
from intraop.affordance.grasping import squeezed
from intraop.datamodel.anchors import REGIONS, GraspScene
from intraop.training.anchor_network import CELL_PX, GRID, INPUT_PX, Truth

BATCH_SIZE = 16
_CONTRASTED_CELLS = 16
_SIZE_PX = (INPUT_PX, INPUT_PX)
_CENTRES_PX = (np.indices((GRID, GRID))[::-1].reshape(2, -1).T + 0.5) * CELL_PX - 0.5


class Batches:
    """An endless stream of batches. The anchors are read only if `with_anchors`."""

    def __init__(
        self, scenes: Sequence[GraspScene], seed: int, *, with_anchors: bool, warp: bool
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._warp = warp and with_anchors
        self._scenes = []
        for scene in scenes:
            scale = np.divide(_SIZE_PX, scene.size_px)
            scene = replace(scene, anchor=anchor_of(scene) if with_anchors else None)
            image = squeezed(scene.image, _SIZE_PX)
            self._scenes.append(_moved(scene, image, np.diag(scale), (scale - 1) / 2))

    def draw(self, device: torch.device) -> tuple[Tensor, Tensor, Truth]:
        """Images, dissection points in cells, and the truth."""
        numbers = self._rng.integers(len(self._scenes), size=BATCH_SIZE)
        examples = [self._example(self._augmented(self._scenes[number])) for number in numbers]
        images, dissection, *truth = (
            torch.from_numpy(np.array(values)).to(device) for values in zip(*examples, strict=True)
        )
        return images, dissection, Truth(*truth)

    def _augmented(self, scene: GraspScene) -> GraspScene:
        """Mirrored, turned a little, zoomed and shifted, but never upside down: gravity matters."""
        rng = self._rng
        if self._warp:
            scene = warp_adhesion(scene, rng.uniform(-MAX_WARP_RAD, MAX_WARP_RAD))
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-20, 20), rng.uniform(0.9, 1.1))
        linear = turn[:, :2] * (rng.choice([-1, 1]), 1)
        centre_px = np.divide(_SIZE_PX, 2)
        shift_px = centre_px - linear @ centre_px + rng.uniform(-0.1, 0.1, 2) * INPUT_PX
        points_px = np.array([scene.dissection_px, scene.grasp_px]) @ linear.T
        shift_px = np.clip(shift_px, -points_px.min(axis=0), INPUT_PX - points_px.max(axis=0))
        # A mirrored border would show a second, false attachment.
        image = cv2.warpAffine(scene.image, np.column_stack([linear, shift_px]), _SIZE_PX)
        image = cv2.transform(image, np.diag(rng.uniform(0.8, 1.2) * rng.normal(1, 0.04, 3)))
        return _moved(scene, image, linear, shift_px)

    def _example(self, scene: GraspScene) -> tuple[np.ndarray | int, ...]:
        anchor = scene.anchor
        origin_px = anchor.origin if anchor else (0, 0)
        points_px = np.array([scene.dissection_px, scene.grasp_px, origin_px], np.float32)
        given = (scene.image, *(points_px + 0.5) / CELL_PX)
        if anchor is None or anchor.case is None:
            return *given, 0, 0, 0, 0
        # An anchor describes its surroundings, not the whole picture.
        nearest = np.argsort(np.hypot(*(_CENTRES_PX - anchor.origin).T))[: GRID**2 // 3]
        cells = self._rng.choice(nearest, _CONTRASTED_CELLS, replace=False)
        regions = np.array([REGIONS.index(name) for name in anchor.regions(_CENTRES_PX[cells])])
        return *given, anchor.vectors.astype(np.float32), anchor.case - 1, cells, regions


def _moved(
    scene: GraspScene, image: np.ndarray, linear: np.ndarray, shift_px: np.ndarray
) -> GraspScene:
    return replace(
        scene,
        image=image,
        size_px=_SIZE_PX,
        dissection_px=tuple(linear @ scene.dissection_px + shift_px),
        grasp_px=tuple(linear @ scene.grasp_px + shift_px),
        anchor=scene.anchor and scene.anchor.transformed(linear, shift_px),
    )
