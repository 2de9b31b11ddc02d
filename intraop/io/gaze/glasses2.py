"""Tobii Pro Glasses 2: every segment, on one time axis whose zero is the first scene video's."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Camera, Gaze, GazeSegment
from intraop.io.gaze import samples, tobii
from intraop.io.gaze.files import Recording
from intraop.io.gaze.geometry import checked_camera
from intraop.io.gaze.json_lines import decoded_blocks, unpacked_blocks
from intraop.io.limits import check_duration

_CAMERA_RECORD = struct.pack("<2hi", 300, 0, 100)
_WIDTHS = {"gp": 3, "gp3": 4, "left": 2, "right": 2, "gy": 4, "vts": 2, "sig": 3}
_WALL_CLOCK_ERROR_S = 3.0


class _Line(msgspec.Struct, gc=False):
    ts: float
    s: int = 0
    gp: tuple[float, float] | None = None
    gp3: tuple[float, float, float] | None = None
    pd: float | None = None
    eye: str = ""
    gy: tuple[float, float, float] | None = None
    vts: float | None = None
    sig: int | None = None
    dir: str = ""
    type: str | None = None
    tag: Any = ""


@dataclass(frozen=True)
class _Segment:
    number: str
    rows: dict[str, np.ndarray]
    """For each kind of line, the device's microseconds and the values."""
    events: list[tuple[float, str]]
    began: datetime | None

    @property
    def first_us(self) -> float:
        return self.rows["gp"][:, 0].min()

    @property
    def video_zero_us(self) -> float:
        stamps = self.rows["vts"]
        return float(np.median(stamps[:, 0] - stamps[:, 1]) if len(stamps) else self.first_us)


def read(found: Recording, recording: str | None) -> Gaze:
    notes: list[str] = []
    numbers = _segment_numbers(found)
    segments = [one for n in numbers if len((one := _segment(found, n, notes)).rows["gp"])]
    if not segments:
        raise InputError("it holds no gaze samples. Check that the recording is complete.")
    stated = found.metadata("manifest").get("rec_segments")
    if len(segments) < (expected := stated if isinstance(stated, int) else len(numbers)):
        notes.append(f"Only {len(segments)} of the recording's {expected} segments hold gaze.")
    origins_us = list(_origins_us(segments, notes))
    pairs = list(zip(segments, origins_us, strict=True))

    def joined(kind: str) -> np.ndarray:
        rows = np.vstack([one.rows[kind] for one in segments])
        rows[:, 0] = np.concatenate([one.rows[kind][:, 0] - zero for one, zero in pairs]) / 1e6
        return rows

    cameras = (_camera(found.files.get(f"{number}/camera")) for number in numbers)
    lines = {kind: joined(kind) for kind in ("gp", "gp3", "left", "right")}
    table, camera = _samples(lines, next(filter(None, cameras), None), notes)
    turning = joined("gy")
    return Gaze(
        table,
        tuple(_gaze_segment(one, zero_us, found, notes) for one, zero_us in pairs),
        "Tobii Pro Glasses 2",
        camera,
        tobii.head_rotation(turning[:, 0], turning[:, 1:]),
        samples.edge_table(map(tuple, joined("sig"))),
        samples.event_table(((ts - zero) / 1e6, e) for one, zero in pairs for ts, e in one.events),
        notes=tuple(notes),
    )


def check(found: Recording, recording: str | None) -> float | None:
    """The duration leaves out the pauses, so it is given only for a single segment."""
    numbers = _segment_numbers(found)
    if not any(len(_segment(found, number, [], blocks=1).rows["gp"]) for number in numbers):
        raise InputError("it holds no gaze samples. Check that the recording is complete.")
    length_us = found.metadata(f"{numbers[0]}/segment").get("seg_length_us")
    if len(numbers) > 1 or not isinstance(length_us, int):
        return None
    check_duration(length_us / 1e6)
    return length_us / 1e6


def _segment_numbers(found: Recording) -> list[str]:
    numbers = [part.split("/")[0] for part in found.files if part.endswith("/live")]
    if not numbers:
        raise InputError("livedata.json.gz is missing. Copy the recording's whole folder.")
    return numbers


def _segment(
    found: Recording, number: str, notes: list[str], blocks: int | None = None
) -> _Segment:
    parts = {kind: [np.empty((0, width))] for kind, width in _WIDTHS.items()}
    events: list[tuple[float, str]] = []
    count = 0
    for lines in islice(
        decoded_blocks(found.files[f"{number}/live"], _Line, "gaze", notes), blocks
    ):
        for kind, rows in _sorted_lines(lines, events).items():
            parts[kind].append(np.array(rows, dtype=float).reshape(-1, _WIDTHS[kind]))
        count += len(lines)
        samples.check_count(count // 10)
    began = None
    with suppress(ValueError):
        began = datetime.fromisoformat(str(found.metadata(f"{number}/segment").get("seg_t_start")))
    return _Segment(number, {kind: np.vstack(rows) for kind, rows in parts.items()}, events, began)


def _sorted_lines(
    lines: Iterable[_Line], events: list[tuple[float, str]]
) -> dict[str, list[float]]:
    """The lines' numbers by kind. A line whose status is not 0 carries zeros, not values."""
    rows: dict[str, list[float]] = defaultdict(list)
    for line in lines:
        if line.gp:
            rows["gp"] += (line.ts, np.nan, np.nan) if line.s else (line.ts, *line.gp)
        elif line.s:
            continue
        elif line.eye:
            if line.pd and line.eye in ("left", "right"):
                rows[line.eye] += (line.ts, line.pd)
        elif line.gp3:
            rows["gp3"] += (line.ts, *line.gp3)
        elif line.gy:
            rows["gy"] += (line.ts, *line.gy)
        elif line.vts is not None:
            rows["vts"] += (line.ts, line.vts)
        elif line.sig in (0, 1):
            rows["sig"] += (line.ts, line.sig, line.dir == "out")
        elif line.type is not None:
            events.append((line.ts, f"{line.type} {line.tag or ''}".strip()))
    return rows


def _origins_us(segments: list[_Segment], notes: list[str]) -> Iterator[float]:
    """The device time, in each segment, that stands for the recording's time zero."""
    origin_us = segments[0].video_zero_us
    yield origin_us
    for before, one in pairwise(segments):
        last_us = before.rows["gp"][:, 0].max()
        dated_us = None
        if before.began and one.began:
            dated_us = before.first_us + 1e6 * (one.began.timestamp() - before.began.timestamp())
        if one.first_us <= last_us:
            if dated_us is None or dated_us < last_us - 1e6 * _WALL_CLOCK_ERROR_S:
                raise InputError(
                    f"segment {one.number} starts before segment {before.number} ends, by the "
                    "device's clock and by their dates. Are they from different recordings?"
                )
            origin_us += one.first_us - max(dated_us, last_us + 1e5)
            notes.append(
                f"The device's clock restarted before segment {one.number}, so the pause before "
                "it is known only to about a second."
            )
        yield origin_us


def _gaze_segment(one: _Segment, zero_us: float, found: Recording, notes: list[str]) -> GazeSegment:
    video = found.videos.get(one.number)
    if video and not len(one.rows["vts"]):
        notes.append(f"Segment {one.number} has no video time stamps, so its video is not used.")
        video = None
    start_s, end_s = samples.span((np.unique(one.rows["gp"][:, 0]) - zero_us) / 1e6)
    return GazeSegment(start_s, end_s, video, (one.video_zero_us - zero_us) / 1e6)


def _samples(
    lines: dict[str, np.ndarray], camera: Camera | None, notes: list[str]
) -> tuple[pd.DataFrame, Camera | None]:
    """A sample's lines share their time, and any of them can be missing or repeated."""
    time_s = np.unique(np.concatenate([rows[:, 0] for rows in lines.values()]))
    columns = {}
    for kind, rows in lines.items():
        rows = rows[~np.isnan(rows[:, 1])]
        columns[kind] = np.full((len(time_s), rows.shape[1] - 1), np.nan)
        columns[kind][np.searchsorted(time_s, rows[:, 0])] = rows[:, 1:]
    x, y = columns["gp"].T
    angles = tobii.scene_angles(x, y, columns["gp3"], camera)
    pupils = {f"pupil_{eye}_mm": columns[eye][:, 0] for eye in ("left", "right")}
    table = samples.tidy({"time_s": time_s, "x": x, "y": y, **pupils, **angles}, notes)
    return table, camera or tobii.fitted_camera(x, y, columns["gp3"], notes)


def _camera(path: Path | None) -> Camera | None:
    """The scene camera's record, near the start of et.tslv.gz."""
    opening = b""
    with suppress(InputError):
        opening = b"".join(islice(unpacked_blocks(path, "calibration", []), 4)) if path else b""
    start = opening.find(_CAMERA_RECORD) + len(_CAMERA_RECORD)
    if start < len(_CAMERA_RECORD) or len(opening) < start + 100:
        return None
    fx, fy, _, cx, cy, k1, k2, k3, p1, p2, _, *size = struct.unpack_from(
        "<52x11f2h", opening, start
    )
    return checked_camera(size, (fx, fy), (cx, cy), (k1, k2, p1, p2, k3))
