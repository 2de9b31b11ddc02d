"""Find the instruments in one picture with a small network.

A model is an ONNX file: a graph of standard operators and their weights, which holds no code. Its
metadata give `intraop.model` ("instruments"), `intraop.format` and `intraop.trained_on`. In format
1 the input `image` is the picture area squeezed to 1 x 192 x 256 x 3 (uint8 RGB). The outputs are:

- `mask` (1 x 1 x 96 x 128): the logit that a pixel lies on an instrument;
- `tip` (1 x 1 x 24 x 32): the logit of a cell's nearness to a tip;
- `offset` (1 x 2 x 24 x 32): x and y, in cells, from a cell's centre to its instrument's tip;
- `direction` (1 x 2 x 24 x 32): x and y of the way that this instrument points.
"""

import hashlib
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np

from intraop.affordance.geometry import measure
from intraop.affordance.onnx_model import open_model
from intraop.datamodel.instruments import Instrument
from intraop.vision.circle import PictureArea, find_picture_area

MODEL_FORMAT = 1
INPUT_SIZE_PX = (256, 192)
CELL_PX = 8
MASK_PIXEL_PX = 2
OUTPUTS = ("mask", "tip", "offset", "direction")

MIN_SCORE = 0.06
_MAX_INSTRUMENTS = 6
_MIN_MASK_PIXELS = 12
_MASK_LOGIT = -1.0
_AMPLE_SHARE = 0.015
"""A mask that covers less of the picture lowers the score."""
_SAME_TIP_CELLS = 2.5
_CELL_CENTRES = (np.arange(INPUT_SIZE_PX[0] // CELL_PX) + 0.5) + 1j * (
    np.arange(INPUT_SIZE_PX[1] // CELL_PX)[:, None] + 0.5
)


def shipped_model() -> bytes:
    """The model that comes with the package."""
    return (files("intraop.affordance") / "models" / "instruments.onnx").read_bytes()


def network_input(image: np.ndarray, area: PictureArea) -> np.ndarray:
    """The picture area of an image of any size, as the network takes it."""
    left, top, right, bottom = area.scaled(image.shape[1::-1]).box_px
    picture = image[top:bottom, left:right]
    # Halving by area is quick, and leaves too little shrinking for a linear resize to alias.
    while picture.shape[0] >= 1.7 * INPUT_SIZE_PX[1]:
        picture = cv2.resize(
            picture, (picture.shape[1] // 2, picture.shape[0] // 2), interpolation=cv2.INTER_AREA
        )
    return cv2.resize(picture, INPUT_SIZE_PX)


class InstrumentDetector:
    """The shipped model, or the bytes of one from `intraop train instruments`."""

    def __init__(self, model: bytes | None = None) -> None:
        self.model = shipped_model() if model is None else model
        self._session, about = open_model(self.model, "instruments", MODEL_FORMAT)
        self.trained_on: str = about.get("intraop.trained_on", "")

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self.model,)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.model).hexdigest()

    def detect(
        self, image: np.ndarray, area: PictureArea | None = None, min_score: float = MIN_SCORE
    ) -> list[Instrument]:
        """The instruments in a uint8 RGB image, best first, in the pixels of `area.size_px`.

        Without an `area`, it is found in this image.
        """
        area = area or find_picture_area(image)
        mask_logit, tip_logit, offset, direction = self._outputs(network_input(image, area))
        nearness = _logistic(tip_logit[0])
        # Points and directions are complex numbers here: x + iy, in cells.
        votes = _CELL_CENTRES + offset[0] + 1j * offset[1]
        headings = direction[0] + 1j * direction[1]
        tips = _tips(nearness, votes, headings, min_score)
        if not tips:
            return []
        owners = _owners(tips, votes, headings)
        covered = cv2.resize(mask_logit[0], nearness.shape[::-1]) > 0
        extra = _hidden_tip(covered & (owners == 0), nearness, votes, headings)
        if extra and extra.score >= min_score and not any(_same_instrument(extra, t) for t in tips):
            tips = sorted([*tips, extra], key=lambda tip: -tip.score)
            owners = _owners(tips, votes, headings)
        owners = cv2.resize(owners, mask_logit.shape[:0:-1], interpolation=cv2.INTER_NEAREST)
        owners[mask_logit[0] < _MASK_LOGIT] = 0
        left, top, right, bottom = area.box_px
        cell_px = np.array([right - left, bottom - top]) / nearness.shape[::-1]
        instruments = []
        for number, tip in enumerate(tips, 1):
            mask = owners == number
            tip_px = cell_px * (tip.place.real, tip.place.imag) + (left - 0.5, top - 0.5)
            pixels = np.count_nonzero(mask)
            if pixels < _MIN_MASK_PIXELS or area.depth_px(*tip_px) <= 0:
                continue
            # Folds of tissue make peaks too, but with a small and doubtful mask behind them.
            size = min(1.0, pixels / (_AMPLE_SHARE * mask.size)) ** 0.5
            score = float(tip.score * size * _logistic(mask_logit[0][mask]).mean())
            if score >= min_score:
                pointing = cell_px * (tip.heading.real, tip.heading.imag)
                instruments.append(
                    measure(mask, area, score, pointing / np.hypot(*pointing), tip_px)
                )
        return sorted(instruments, key=lambda instrument: -instrument.score)

    def _outputs(self, picture: np.ndarray) -> list[np.ndarray]:
        """The mean for the picture and its mirror image, on which the network errs differently."""
        plain, mirrored = (
            self._session.run(OUTPUTS, {"image": view[None]})
            for view in (picture, cv2.flip(picture, 1))
        )
        for vectors in mirrored[2:]:
            vectors[0, 0] *= -1
        return [
            (one[0] + other[0, ..., ::-1]) / 2 for one, other in zip(plain, mirrored, strict=True)
        ]


def _logistic(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit.clip(-30)))


class _Tip(NamedTuple):
    place: complex
    heading: complex
    score: float


def _tips(
    nearness: np.ndarray, votes: np.ndarray, headings: np.ndarray, min_score: float
) -> list[_Tip]:
    """The peaks of `nearness`, best first and one to an instrument."""
    peaks = (nearness >= min_score) & (nearness == cv2.dilate(nearness, np.ones((3, 3), np.uint8)))
    tips: list[_Tip] = []
    for row, column in np.argwhere(peaks)[np.argsort(-nearness[peaks])][: 2 * _MAX_INSTRUMENTS]:
        near = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        alike = (headings[near] * headings[row, column].conjugate()).real >= 0
        weights = nearness[near] ** 2 * alike
        place = complex((weights * votes[near]).sum() / weights.sum())
        heading = complex(np.exp(1j * np.angle((weights * headings[near]).sum())))
        tip = _Tip(place, heading, float(nearness[row, column]))
        if not any(_same_instrument(tip, better) for better in tips):
            tips.append(tip)
    return tips[:_MAX_INSTRUMENTS]


def _hidden_tip(
    orphans: np.ndarray, nearness: np.ndarray, votes: np.ndarray, headings: np.ndarray
) -> _Tip | None:
    """Where two tips touch they make one peak, and the second's shaft is left without a tip."""
    if np.count_nonzero(orphans) < 6:
        return None
    votes, headings = votes[orphans], headings[orphans]
    alike = np.abs(headings[:, None] - headings) < 0.5
    own = alike[alike.sum(axis=1).argmax()]
    weights = 1 / (1 + np.abs(votes - _CELL_CENTRES[orphans])[own] ** 2)
    place = complex(np.average(votes[own], weights=weights))
    heading = complex(np.exp(1j * np.angle(headings[own].sum())))
    score = nearness.flat[np.abs(_CELL_CENTRES - place).argmin()]
    return _Tip(place, heading, 0.8 * float(score))


def _same_instrument(tip: _Tip, other: _Tip) -> bool:
    """Each jaw, or the joint behind them, can make a peak of its own."""
    apart = (tip.place - other.place) / other.heading
    aligned = (tip.heading / other.heading).real > 0.8
    return aligned and abs(apart.imag) < _SAME_TIP_CELLS + 0.15 * abs(apart.real)


def _owners(tips: list[_Tip], votes: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """For each cell, the tip (from 1) that it votes for, or 0 if it agrees with none."""
    places, pointing, _ = np.array(tips).T[..., None, None]
    miss = np.abs(votes - places) / (3 + 0.5 * np.abs(_CELL_CENTRES - places))
    miss += np.abs(headings - pointing)
    return np.where(miss.min(axis=0) < 2, miss.argmin(axis=0) + 1, 0).astype(np.uint8)
