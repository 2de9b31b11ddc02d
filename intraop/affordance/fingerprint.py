"""Recognise a recording by its pictures, after it is renamed, re-encoded, scaled or trimmed.

A fingerprint holds 256-bit perceptual hashes of two kinds: one frame every 20 s, and every frame
of three stretches of 20 s. If either video lies within the other, one of its stretches holds one
of the other's single frames. Only a few per cent of a long video are decoded.
"""

import base64
from collections.abc import Iterable
from itertools import islice

import cv2
import numpy as np

from intraop.datamodel.video import Frame, FrameSource

_STEP_S = 20.0
_STRETCHES = 3
_WIDTH_PX = 160
_HASH_BYTES = 32
_SAME_BITS = 44
"""Unrelated pictures differ in about 128 bits, and re-encoded ones in under 20."""
_REPEAT_BITS = 10
_MIN_DETAIL = 1.0


def fingerprint(video: FrameSource) -> str:
    """Text that depends on the pictures alone, and holds no name, path or date."""

    def frames(start_s: float, length_s: float) -> Iterable[Frame]:
        return video.frames(start_s, start_s + length_s, width_px=_WIDTH_PX, grey=True)

    # Short videos give more single frames, as their excerpts are shorter still.
    step_s = min(_STEP_S, video.duration_s / 10)
    singles = [
        bits
        for start_s in np.arange(step_s / 2, video.duration_s, step_s)
        for frame in islice(frames(start_s, step_s), 1)
        if (bits := _hash(frame.image)) is not None
    ]
    moving = []
    part_s = video.duration_s / _STRETCHES
    length_s = min(part_s, _STEP_S + 1)
    for start_s in np.arange(_STRETCHES) * part_s + (part_s - length_s) / 2:
        kept: list[np.ndarray] = []
        for frame in frames(start_s, length_s):
            bits = _hash(frame.image)
            if bits is not None and (not kept or _distances(bits, kept[-1]) > _REPEAT_BITS):
                kept.append(bits)
        # A still picture, such as a recorder's title, is the same in other operations.
        moving += kept if len(kept) > 2 else []
    return ".".join(
        base64.b64encode(np.array(part).tobytes()).decode() for part in (singles, moving)
    )


def same_recording(first: str, second: str) -> bool:
    """Whether two fingerprints are of videos that share pictures."""
    (singles, moving), (other_singles, other_moving) = (
        [np.frombuffer(base64.b64decode(p), np.uint8).reshape(-1, _HASH_BYTES) for p in parts]
        for parts in (first.split("."), second.split("."))
    )
    return first == second or any(
        len(run) and _distances(bits, run).min() <= _SAME_BITS
        for few, run in ((singles, other_moving), (other_singles, moving))
        for bits in few
    )


def _hash(grey: np.ndarray) -> np.ndarray | None:
    """The signs of a coarse cosine transform of the frame's middle. None if that is blank."""
    height, width = grey.shape
    middle = grey[height // 8 : -(height // 8) or None, width // 4 : -(width // 4)]
    small = cv2.resize(middle.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
    waves = cv2.dct(small)[1:17, 1:17]
    return np.packbits(waves > 0) if np.median(np.abs(waves)) > _MIN_DETAIL else None


def _distances(bits: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits.view(np.uint64) ^ others.view(np.uint64)).sum(axis=-1)
