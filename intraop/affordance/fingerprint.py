"""Recognise a recording by its pictures, after it is renamed, re-encoded, scaled or trimmed.

A fingerprint holds 256-bit perceptual hashes of how the picture changes in one second, so that a
shared title screen or training phantom does not join two recordings. They are taken at one moment
every 20 s, and at every frame of three stretches of 20 s. If either video lies within the other,
one of its stretches holds one of the other's moments. About a tenth of a long video is decoded.
"""

import base64
import hashlib
from collections import deque
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from intraop.datamodel.errors import InputError
from intraop.datamodel.video import FrameSource

_STEP_S = 20.0
_STRETCHES = 3
_CHANGE_S = 1.0
_WIDTH_PX = 160
_MIN_MOMENTS = 10
_SAME_BITS, _SURE_BITS = 48, 24
"""Unrelated changes differ in about 128 bits. Under three matches count only if one is sure."""
_NEAR_S = 0.1
_MIN_CHANGE = 0.7
"""In grey levels. The signs of a smaller change are the encoder's noise."""
_ENTRY = np.dtype([("time_s", "<f4"), ("bits", "<u8", 4)])


def fingerprint(video: FrameSource) -> str:
    """Text that depends on the pictures alone, and holds no name, path or date."""
    # Short videos give more moments, as their excerpts are shorter still.
    step_s = min(_STEP_S, video.duration_s / _MIN_MOMENTS)
    part_s, length_s = video.duration_s / _STRETCHES, _STEP_S + 1
    if part_s <= length_s:
        stretches = list(_changes(video, 0, np.inf))
        moments = stretches[:: max(1, len(stretches) // _MIN_MOMENTS)]
    else:
        stretches = [
            change
            for start_s in np.arange(_STRETCHES) * part_s + (part_s - length_s) / 2
            for change in _changes(video, start_s, start_s + length_s)
        ]
        moments = [
            change
            for start_s in np.arange(0, video.duration_s, step_s)
            for change in islice(_changes(video, start_s, start_s + step_s), 1)
        ]
    # A video in which too little changes is still known by its exact pictures.
    frames = video.frames(video.duration_s / 2, width_px=_WIDTH_PX, grey=True)
    exact = hashlib.sha256(b"".join(frame.image.tobytes() for frame in islice(frames, 5)))
    parts = (exact.digest(), _entries(moments), _entries(stretches))
    return ".".join(base64.b64encode(part).decode() for part in parts)


def same_recording(first: str, second: str) -> bool:
    """Whether two fingerprints are of one recording, or of it and an excerpt."""
    try:
        (moments, stretches), (other_moments, other_stretches) = (
            [np.frombuffer(base64.b64decode(part), _ENTRY) for part in text.split(".")[1:]]
            for text in (first, second)
        )
    except ValueError as error:
        reason = "a video's fingerprint, in the labels or the model, is damaged. Make them again."
        raise InputError(reason) from error
    return (
        first == second
        or _lines_up(moments, other_stretches)
        or _lines_up(other_moments, stretches)
    )


def _lines_up(moments: np.ndarray, stretches: np.ndarray) -> bool:
    """Whether, at some shift in time, most of the moments that fall in a stretch match there."""
    differing = np.bitwise_count(moments["bits"][:, None] ^ stretches["bits"]).sum(axis=2)
    shifts_s = stretches["time_s"] - moments["time_s"][:, None]
    for shift_s in np.unique(shifts_s[differing <= _SAME_BITS].round(1)):
        opposite = np.abs(shifts_s - shift_s) < _NEAR_S
        bits = np.where(opposite, differing, 256).min(axis=1)[opposite.any(axis=1)]
        matches = np.count_nonzero(bits <= _SAME_BITS)
        if matches > len(bits) / 2 and (matches >= 3 or bits.min() <= _SURE_BITS):
            return True
    return False


def _changes(
    video: FrameSource, start_s: float, end_s: float
) -> Iterator[tuple[float, np.ndarray]]:
    """Each frame's time, and how its coarse cosine transform has changed a second later."""
    waiting: deque[tuple[float, np.ndarray]] = deque()
    for frame in video.frames(start_s, end_s + _CHANGE_S, width_px=_WIDTH_PX, grey=True):
        small = cv2.resize(frame.image.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
        waves = cv2.dct(small)[:16, :16]
        while waiting and frame.time_s - waiting[0][0] > _CHANGE_S - 0.01:
            time_s, earlier = waiting.popleft()
            yield time_s, waves - earlier
        waiting.append((frame.time_s, waves))


def _entries(changes: list[tuple[float, np.ndarray]]) -> bytes:
    clear = [
        (time_s, np.packbits(change > 0).view("<u8"))
        for time_s, change in changes
        if np.median(np.abs(change)) > _MIN_CHANGE
    ]
    return np.array(clear, _ENTRY).tobytes()
