"""One video file through PyAV: its true times, and its frames as arrays."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from intraop.datamodel.errors import InputError
from intraop.io import shared_decoding
from intraop.io.read_ahead import read_ahead

MAX_FRAME_PIXELS = 8192 * 4320
MAX_DURATION_S = 48 * 3600
# Sums of times are rounded, so a frame this near a requested time counts as at it.
_SLACK_S = 1e-7
_LUMA_FIRST = frozenset({"yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "nv12"})
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
# Decoding runs this far ahead, so that no core rests while a reader pauses to think.
_AHEAD_FRAMES = 64
_AHEAD_BYTES = 32_000_000
_MAX_DECODER_THREADS = 6
_UNREADABLE = (
    "no picture can be read from this file. If the recorder was switched off while writing it, "
    "repair it first; otherwise check that it is a video and was copied whole."
)


@dataclass(frozen=True)
class VideoFile:
    path: Path
    size_px: tuple[int, int]
    first_frame_s: float
    """The first frame's presentation time."""
    duration_s: float
    rate_hz: float
    interlaced: bool
    lost_tail_s: float
    """How much less the file holds than its header promises."""

    def images(
        self,
        start_s: float,
        end_s: float,
        width_px: int | None,
        grey: bool,
        max_rate_hz: float | None,
    ) -> Iterator[tuple[float, np.ndarray]]:
        """Seconds since this file's first frame, and the picture. Damaged frames are left out."""
        width, height = self.size_px
        size_px = (width_px, max(1, round(height * width_px / width))) if width_px else self.size_px
        end_s = min(end_s, self.duration_s)
        # Slots start a quarter of a frame early, so that jitter cannot put two frames in one.
        early_s = 0.25 / self.rate_hz
        is_long = end_s - max(start_s, 0) >= shared_decoding.LONG_READ_S
        shared = is_long and shared_decoding.join(self.path, start_s, self._timed_frames)
        frames, converting = shared or (self._timed_frames(start_s), nullcontext())

        def wanted() -> Generator[tuple[float, np.ndarray], None, None]:
            reformatter = VideoReformatter()
            latest_s = latest_slot = -math.inf
            with closing(frames):
                for time_s, frame in frames:
                    if time_s >= end_s - _SLACK_S:
                        return
                    slot = math.floor((time_s + early_s) * max_rate_hz) if max_rate_hz else time_s
                    if time_s < start_s - _SLACK_S or time_s <= latest_s or slot <= latest_slot:
                        continue
                    latest_s, latest_slot = time_s, slot
                    with converting:
                        image = _image(frame, reformatter, size_px, grey)
                    yield time_s, image

        ahead = np.clip(_AHEAD_BYTES // (math.prod(size_px) * (1 if grey else 3)), 1, _AHEAD_FRAMES)
        return read_ahead(wanted(), ahead) if is_long and not shared else wanted()

    def _timed_frames(self, start_s: float) -> shared_decoding.Frames:
        with _opened(self.path) as (container, stream):
            stream.thread_type = "AUTO"
            stream.thread_count = min(cv2.getNumThreads(), _MAX_DECODER_THREADS)
            # Deinterlacing looks at the frame before, wherever the read starts.
            lead_s = 2 / self.rate_hz if self.interlaced else 0.0
            frames = self._decoded_from(container, stream, start_s - lead_s)
            for frame in _first_fields(frames, stream) if self.interlaced else frames:
                yield frame.time - self.first_frame_s, frame

    def _decoded_from(self, container: Any, stream: Any, start_s: float) -> Iterator[Any]:
        """Frames from `start_s` or before. In files with no index, a seek can land late."""
        if start_s <= 0:
            return _decoded(container, stream)
        for back_s in (0.0, 2.0, 20.0, start_s + 1):
            _seek(container, stream, self.first_frame_s + start_s - back_s)
            frames = _decoded(container, stream)
            first = next(frames, None)
            if first and (first.time <= self.first_frame_s + start_s or back_s > start_s):
                return chain([first], frames)
        return iter(())


def probe(path: Path) -> VideoFile:
    """Read a file's first frame and last packets, as headers can be wrong about both."""
    with _opened(path) as (container, stream):
        if stream.width * stream.height > MAX_FRAME_PIXELS:
            raise InputError(
                f"its frames are {stream.width} x {stream.height} pixels, over the limit of "
                "8192 x 4320. Scale the video down.",
                path,
            )
        first = next(_decoded(container, stream), None)
        if first is None:
            raise InputError(_UNREADABLE, path)
        if stream.duration:
            promised_s = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        else:
            promised_s = (container.duration or 0) / av.time_base
        rate_hz = float(stream.average_rate or stream.guessed_rate or 0)
        end_s = _end_s(container, stream, first.time, promised_s, rate_hz)
        if not 0 < end_s - first.time <= MAX_DURATION_S:
            raise InputError(
                f"its frame times span {(end_s - first.time) / 3600:.1f} hours, where the limit "
                "is 0 to 48. Split the video, or save it again with sound frame times.",
                path,
            )
        return VideoFile(
            path=path,
            size_px=(first.width, first.height),
            first_frame_s=first.time,
            duration_s=end_s - first.time,
            rate_hz=rate_hz or 1 / (end_s - first.time),
            interlaced=bool(first.interlaced_frame),
            lost_tail_s=promised_s - end_s if promised_s - end_s > 0.5 else 0.0,
        )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    if not path.is_file():
        raise InputError("there is no such video. Check the path.", path)
    try:
        # A playlist saved under a video's name must not make FFmpeg reach the network.
        container = av.open(
            str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="ignore"
        )
    except PermissionError:
        raise
    except av.FFmpegError as error:
        raise InputError(_UNREADABLE, path) from error
    with container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise InputError(_UNREADABLE, path)
        yield container, stream


def _seek(container: Any, stream: Any, time_s: float) -> None:
    with suppress(av.FFmpegError):  # callers check where they landed
        container.seek(round(max(time_s, 0) / stream.time_base), stream=stream)


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    with suppress(av.InvalidDataError, av.EOFError):  # the file ends in mid-packet
        yield from (packet for packet in container.demux(stream) if packet.size)


def _decoded(container: Any, stream: Any) -> Iterator[Any]:
    for packet in chain(_packets(container, stream), [None]):
        try:
            frames = stream.codec_context.decode(packet)
        except av.FFmpegError:
            continue
        for frame in frames:
            frame.pts, frame.time_base = frame.best_effort_timestamp, stream.time_base
            if frame.pts is not None and not frame.is_corrupt:
                yield frame


def _first_fields(frames: Iterator[Any], stream: Any) -> Iterator[Any]:
    """Whole frames made from the field that was exposed at each frame's own time."""
    graph = av.filter.Graph()
    source = graph.add_buffer(template=stream)
    graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
    for frame in chain(frames, [None]):
        graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.vpull()


def _end_s(container: Any, stream: Any, first_s: float, promised_s: float, rate_hz: float) -> float:
    """When the last whole frame ends. A damaged tail is cut short or filled with zeros."""
    back_s = 0.5
    while True:
        _seek(container, stream, promised_s - back_s)
        ends_s = [
            float(stamp * stream.time_base)
            + (float((packet.duration or 0) * stream.time_base) or 1 / (rate_hz or math.inf))
            for packet in _packets(container, stream)
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None
            and not (packet.is_corrupt or packet.is_discard)
            and np.frombuffer(packet, np.uint8)[:64].any()
        ]
        if ends_s or back_s > promised_s - first_s:
            return max(ends_s, default=first_s)
        back_s *= 4


def _image(
    frame: Any, reformatter: VideoReformatter, size_px: tuple[int, int], grey: bool
) -> np.ndarray:
    form = "gray" if grey else "rgb24"
    if grey and frame.format.name in _LUMA_FIRST:  # scaled in place, with no conversion or copy
        plane = frame.planes[0]
        luma = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
        luma = _scaled(luma[: frame.height, : frame.width], size_px)
        if frame.color_range == _FULL_RANGE:
            return luma.copy()
        return cv2.addWeighted(luma, 255 / 219, luma, 0, -16 * 255 / 219)
    scaled = reformatter.reformat(frame, *size_px, format=form, interpolation="AREA")
    return np.ascontiguousarray(scaled.to_ndarray())


def _scaled(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """OpenCV halves an image several times faster than it averages by any other factor."""
    width, height = size_px
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        half_px = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half_px, interpolation=cv2.INTER_AREA)
    if image.shape[:2] == (height, width):
        return image
    how = cv2.INTER_AREA if image.shape[1] >= 2 * width else cv2.INTER_LINEAR
    return cv2.resize(image, size_px, interpolation=how)
