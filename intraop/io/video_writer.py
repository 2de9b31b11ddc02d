"""Writing frames as an H.264 video that keeps their times."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import cv2
import numpy as np

from intraop.datamodel.errors import InputError
from intraop.datamodel.video import Frame
from intraop.io.atomic import replacing

_TIME_BASE = Fraction(1, 90_000)


def write_video(
    path: Path | str,
    frames: Iterable[Frame],
    *,
    crf: int = 20,
    preset: str = "veryfast",
    key_frame_every: int = 50,
) -> None:
    """Write atomically, with each frame's `time_s` (rising, from 0 or later) as its time.

    `crf` and `preset` are x264's: a lower `crf` is better and larger, and `ultrafast` is the
    quickest preset. An odd last row or column is dropped, as H.264 needs even sizes.
    """
    frames = iter(frames)
    opening = list(islice(frames, 2))
    if not opening:
        raise InputError("there are no frames to write.", path)
    height, width = (size // 2 * 2 for size in opening[0].image.shape[:2])
    step_s = opening[-1].time_s - opening[0].time_s or 1.0
    with replacing(path) as partial, av.open(str(partial.absolute()), "w") as container:
        stream = container.add_stream(
            "libx264",
            rate=Fraction(1 / step_s).limit_denominator(1001),
            options={"crf": str(crf), "preset": preset, "g": str(key_frame_every), "bf": "0"},
        )
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.time_base = stream.codec_context.time_base = _TIME_BASE
        for frame in chain(opening, frames):
            image = frame.image[:height, :width]
            if image.ndim == 2:
                image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
            planes: np.ndarray = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
            picture = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
            picture.pts, picture.time_base = round(frame.time_s / _TIME_BASE), _TIME_BASE
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
