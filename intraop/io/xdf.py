"""XDF files from Lab Streaming Layer: choosing a stream, and loading it on the shared clock."""

import logging
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.io.choices import pick
from intraop.io.limits import MAX_CHANNELS, MAX_HEADER_BYTES, MAX_XDF_BYTES, check_size

QUICK_BYTES = 10_000_000
_HEADER, _SAMPLES = 2, 3


@dataclass(frozen=True)
class Stream:
    number: int
    name: str
    kind: str
    rate_hz: float
    is_text: bool
    channels: list[dict[str, str]]
    """Each channel's description: `label`, `unit`, `type`, `eye` and so on."""
    reference: str
    model: str
    has_samples: bool

    @property
    def holds_markers(self) -> bool:
        return "marker" in self.kind or (self.is_text and self.rate_hz == 0)


@dataclass(frozen=True)
class Loaded:
    time_s: np.ndarray
    """On the shared clock, with clock resets repaired and jitter kept."""
    chunks: list[np.ndarray]
    """Samples by channels. They are not joined, which would double the memory."""
    markers: list[tuple[float, str]]


def list_streams(path: Path) -> list[Stream]:
    """The streams, from their headers. Unlike pyxdf's list, it has the channels' labels."""
    check_size(path, MAX_XDF_BYTES)
    headers: dict[int, bytes] = {}
    filled = set()
    for tag, number, content in _chunks(path):
        if tag == _HEADER:
            headers[number] = content
        elif tag == _SAMPLES and any(content[1 : 1 + content[0]]):
            filled.add(number)
    return [_stream(number, xml, number in filled) for number, xml in headers.items()]


def choose(
    streams: Sequence[Stream], wanted: str | None, kind: str, how: str, path: Path
) -> Stream:
    """The stream with the name or number wanted, or else the only one that has samples."""
    if not streams:
        raise InputError(f"the XDF file has no {kind} stream. Check what was recorded.")
    filled = [one for one in streams if one.has_samples]
    names = {
        place: [f"{one.name} ({one.number})", one.name, str(one.number)]
        for place, one in enumerate(streams)
        if one.has_samples or name_key(one.name) not in (name_key(f.name) for f in filled)
        if one.has_samples or wanted
    }
    stream = streams[pick(names, wanted, how, path)] if names else streams[0]
    if not stream.has_samples:
        raise InputError(f"its {kind} stream is empty: the device sent no samples.")
    return stream


def load(path: Path, stream: Stream, streams: Sequence[Stream]) -> Loaded:
    """One stream's samples, and the markers of every marker stream."""
    import pyxdf

    chunks = []

    def keep(values: Any, stamps: np.ndarray, info: dict, number: int) -> tuple:
        if number != stream.number:
            return values, stamps, info
        chunks.append(values)
        return values[:, :0], stamps, info

    logging.getLogger("pyxdf").setLevel(logging.CRITICAL)
    marking = [one.number for one in streams if one.holds_markers and one is not stream]
    with path.open("rb") as file:
        loaded, _ = pyxdf.load_xdf(
            file, [stream.number, *marking], on_chunk=keep, dejitter_timestamps=False
        )
    markers: list[tuple[float, str]] = []
    time_s = np.empty(0)
    for one in loaded:
        if one["info"]["stream_id"] == stream.number:
            time_s = one["time_stamps"]
        else:
            names = (v if isinstance(v, str) else f"{v:g}" for v, *_ in one["time_series"])
            markers += zip(one["time_stamps"], names, strict=True)
    if len(time_s) < 2 or not np.isfinite(time_s).all():
        raise InputError("its stream has too few samples with a time. Copy the file again.")
    if (back_s := -np.diff(time_s).min()) > 1:
        raise InputError(
            f"its time stamps jump back by {back_s:.0f} s, and the file lacks the clock offsets "
            "that would repair this reset. Split the file at the jump."
        )
    return Loaded(time_s, chunks, markers)


def _chunks(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """Each chunk's tag, stream number and opening (all of a header), up to any damage."""
    with path.open("rb") as file:
        if file.read(4) != b"XDF:":
            raise InputError("this is not an XDF file. Copy it again.")
        size = path.stat().st_size
        while (width := file.read(1)) in (b"\1", b"\4", b"\x08"):
            length = int.from_bytes(file.read(width[0]), "little")
            end = file.tell() + length
            opening = file.read(6)
            if length < 2 or end > size:
                return
            if length > 6:
                tag, number = struct.unpack("<HI", opening)
                wanted = MAX_HEADER_BYTES if tag == _HEADER else 9
                yield tag, number, file.read(min(length - 6, wanted))
            file.seek(end)


def _stream(number: int, xml: bytes, has_samples: bool) -> Stream:
    info = ElementTree.fromstring(xml.decode(errors="replace"))
    count = int(info.findtext("channel_count", ""))
    described = [
        {field.tag: (field.text or "").strip() for field in channel}
        for channel in info.findall("desc/channels/channel")
    ]
    if len(described) != count:
        described = [{}] * min(count, MAX_CHANNELS + 1)
    references = [label.text or "" for label in info.findall("desc/reference/label")]
    return Stream(
        number,
        info.findtext("name", ""),
        name_key(info.findtext("type", "")),
        float(info.findtext("nominal_srate") or 0),
        info.findtext("channel_format") == "string",
        described,
        "+".join(references),
        info.findtext("desc/acquisition/model", ""),
        has_samples,
    )
