"""Sharpen the detector's masks with SAM2 (Ravi et al., 2024)."""

import cv2
import numpy as np
import torch
from transformers import Sam2Model

from intraop.affordance.accuracy import intersection_over_union
from intraop.affordance.geometry import mask_points, measure
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import Instrument
from intraop.vision.circle import PictureArea

SAM2_MODEL = "facebook/sam2.1-hiera-tiny"
_ROLES = [2, 3, 1, 1, 1]
"""SAM2's labels for a box's two corners, and for three points on the object."""
_MIN_CONFIDENCE, _MIN_AGREEMENT = 0.3, 0.3
"""The prompting mask is kept if SAM2 expects a lower IoU of its own, or has less with that one."""
_MEAN, _DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class Sam2Refiner:
    """`refiner(image, instruments, area)` gives the same instruments, measured on SAM2's masks.

    `model` is a name on the Hugging Face Hub, downloaded once, or a folder. Only safetensors
    weights are read, and no image leaves the machine.
    """

    def __init__(self, model: str = SAM2_MODEL) -> None:
        try:
            network = Sam2Model.from_pretrained(model, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise InputError(
                "SAM2's weights could not be loaded. Connect to the internet once, or name a "
                "folder that holds them with --sam2-model.",
                model,
            ) from error
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._network = network.to(self._device).eval()
        self._side_px = network.config.prompt_encoder_config.image_size  # type: ignore[union-attr]

    def __call__(
        self, image: np.ndarray, instruments: list[Instrument], area: PictureArea
    ) -> list[Instrument]:
        if not instruments:
            return []
        left, top, right, bottom = area.scaled(image.shape[1::-1]).box_px
        picture = cv2.resize(image[top:bottom, left:right], (self._side_px, self._side_px))
        pixels = torch.from_numpy((picture - _MEAN) / _DEVIATION).permute(2, 0, 1)[None]
        prompts = np.array([[_prompt(found, area) for found in instruments]]) * self._side_px
        points = torch.tensor(prompts, dtype=torch.float32, device=self._device)
        with torch.inference_mode():
            output = self._network(
                pixel_values=pixels.to(self._device),
                input_points=points,
                input_labels=torch.tensor([[_ROLES] * len(instruments)], device=self._device),
                multimask_output=False,
            )
        logits = output.pred_masks[0, :, 0].cpu().numpy()
        confidences = output.iou_scores.flatten().tolist()
        return [
            _refined(found, logit, area) if confidence >= _MIN_CONFIDENCE else found
            for found, logit, confidence in zip(instruments, logits, confidences, strict=True)
        ]


def _prompt(instrument: Instrument, area: PictureArea) -> np.ndarray:
    """Two corners of a box round the mask and the tip, then the deepest point of each third.

    All are shares of the picture.
    """
    mask = instrument.mask.view(np.uint8)
    size = np.array(mask.shape[::-1])
    left, top, width, height = cv2.boundingRect(mask)
    first, last = np.reshape(area.box_px, (2, 2))
    tip = (np.array([instrument.x_px, instrument.y_px]) - first) / (last - first)
    corners = np.array([[left, top], [left + width, top + height]]) / size
    places = np.argwhere(mask)[:, ::-1] + 0.5
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1][instrument.mask]
    thirds = np.array_split(np.argsort(mask_points(mask, area)[0] @ instrument.direction), 3)
    deepest = places[[third[depth[third].argmax()] for third in thirds]]
    box = np.minimum(corners[0], tip - 0.03), np.maximum(corners[1], tip + 0.03)
    return np.array([*box, *deepest / size]).clip(0, 1)


def _refined(instrument: Instrument, logit: np.ndarray, area: PictureArea) -> Instrument:
    mask = cv2.blur(logit, (3, 3)) > 0
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    # A stray speck would be taken for the tip.
    mask = mask & (
        sizes[:, cv2.CC_STAT_AREA].take(pieces.astype(int)) >= 0.05 * np.count_nonzero(mask)
    )
    before = cv2.resize(instrument.mask.view(np.uint8), mask.shape[::-1]) > 0
    if intersection_over_union(mask, before) < _MIN_AGREEMENT:
        return instrument
    return measure(mask, area, instrument.score, instrument.direction)
