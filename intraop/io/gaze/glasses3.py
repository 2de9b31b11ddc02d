"""Tobii Pro Glasses 3."""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import nan
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Camera, Gaze, GazeSegment
from intraop.io.gaze import samples, tobii
from intraop.io.gaze.files import Recording, nested
from intraop.io.gaze.geometry import checked_camera
from intraop.io.gaze.json_lines import decoded_blocks
from intraop.io.limits import check_duration

_START_UP_S = 2.0


# Keys that are not named here are skipped unparsed, which is most of the speed.
class _Eye(msgspec.Struct, frozen=True, gc=False):
    pupildiameter: float | None = nan


class _Gaze(msgspec.Struct, frozen=True, gc=False):
    gaze2d: tuple[float, float] | None = None
    gaze3d: tuple[float, float, float] | None = None
    eyeleft: _Eye = _Eye()
    eyeright: _Eye = _Eye()


class _GazeLine(msgspec.Struct, gc=False):
    timestamp: float
    data: _Gaze
    type: str = "gaze"


class _Motion(msgspec.Struct, gc=False):
    gyroscope: tuple[float, float, float] | None = None


class _MotionLine(msgspec.Struct, gc=False):
    timestamp: float
    data: _Motion


class _EventLine(msgspec.Struct):
    type: str
    timestamp: float
    data: dict[str, Any]


def read(found: Recording, recording: str | None) -> Gaze:
    notes: list[str] = []
    manifest = found.metadata("manifest")
    camera = _camera(nested(manifest, "scenecamera", "camera-calibration"))
    table, camera = _samples(_gaze_blocks(found, notes), camera, notes)
    start_s, end_s = samples.span(table["time_s"].to_numpy())
    if (missing_s := (_duration_s(manifest) or 0) - end_s) > _START_UP_S:
        notes.append(f"Gaze ends {missing_s:.0f} s before the recording does.")
    start_s = 0.0 if 0 < start_s < _START_UP_S else start_s
    edges, events = _events(found.files.get("events"), notes)
    return Gaze(
        table,
        (GazeSegment(start_s, end_s, found.videos.get("1")),),
        "Tobii Pro Glasses 3",
        camera,
        _gyroscope(found.files.get("imu"), notes),
        edges,
        events,
        notes=tuple(notes),
    )


def check(found: Recording, recording: str | None) -> float | None:
    first = next(_gaze_blocks(found, []), np.empty((8, 0)))
    samples.tidy(dict(zip(samples.COLUMNS[:5], first, strict=False)), [])
    duration_s = _duration_s(found.metadata("manifest"))
    check_duration(duration_s or 0)
    return duration_s


def _duration_s(manifest: dict[str, Any]) -> float | None:
    duration_s = manifest.get("duration")
    return float(duration_s) if isinstance(duration_s, int | float) and duration_s > 0 else None


def _flat(rows: Iterable[tuple[float, ...]], count: int, width: int) -> np.ndarray:
    return np.fromiter(chain.from_iterable(rows), float, count * width).reshape(count, width).T


def _gaze_blocks(found: Recording, notes: list[str]) -> Iterator[np.ndarray]:
    """Rows of time, x, y, both pupils and the 3D point."""
    if "gaze" not in found.files:
        raise InputError("gazedata.gz is missing. Copy the recording's whole folder.")
    no_point, no_point_3d, count = (nan, nan), (nan, nan, nan), 0
    for lines in decoded_blocks(found.files["gaze"], _GazeLine, "gaze", notes):
        data = [line.data for line in lines if line.type == "gaze"]
        block = np.empty((8, len(data)))
        block[0] = [line.timestamp for line in lines if line.type == "gaze"]
        block[1:3] = _flat([one.gaze2d or no_point for one in data], len(data), 2)
        block[3] = [one.eyeleft.pupildiameter for one in data]
        block[4] = [one.eyeright.pupildiameter for one in data]
        block[5:] = _flat([one.gaze3d or no_point_3d for one in data], len(data), 3)
        count += len(data)
        samples.check_count(count)
        yield block


def _samples(
    blocks: Iterable[np.ndarray], camera: Camera | None, notes: list[str]
) -> tuple[pd.DataFrame, Camera | None]:
    parts, fitting = [np.empty((7, 0))], [np.empty((8, 0))]
    for block in blocks:
        angles = tobii.scene_angles(block[1], block[2], block[5:].T, camera)
        parts.append(np.vstack([block[:5], *angles.values()]))
        if camera is None:
            fitting.append(block[:, :: 1 if len(parts) < 5 else 20].copy())
    values = np.hstack(parts)
    del parts
    table = samples.tidy(dict(zip(samples.COLUMNS, values, strict=True)), notes)
    if camera is None:
        rows = np.hstack(fitting)
        camera = tobii.fitted_camera(rows[1], rows[2], rows[5:].T, notes)
    return table, camera


def _camera(calibration: Any) -> Camera | None:
    try:
        k1, k2, k3 = calibration["radial-distortion"]
        return checked_camera(
            calibration["resolution"],
            calibration["focal-length"],
            calibration["principal-point"],
            (k1, k2, *calibration["tangential-distortion"][:2], k3),
        )
    except (TypeError, KeyError, ValueError):
        return None


def _gyroscope(path: Path | None, notes: list[str]) -> pd.DataFrame:
    parts, count = [np.empty((4, 0))], 0
    for lines in decoded_blocks(path, _MotionLine, "IMU", notes) if path else ():
        time_s = [line.timestamp for line in lines if line.data.gyroscope]
        rates = filter(None, [line.data.gyroscope for line in lines])
        parts.append(np.vstack([time_s, _flat(rates, len(time_s), 3)]))
        count += len(time_s)
        samples.check_count(count)
    values = np.hstack(parts)
    return tobii.head_rotation(values[0], values[1:].T)


def _events(path: Path | None, notes: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    edges, events = [], []
    for lines in decoded_blocks(path, _EventLine, "event", notes) if path else ():
        for line in lines:
            if line.type == "syncport" and line.data.get("value") in (0, 1):
                outgoing = line.data.get("direction") == "out"
                edges.append((line.timestamp, line.data["value"], outgoing))
            elif line.type == "event":
                events.append((line.timestamp, str(line.data.get("tag", ""))))
        samples.check_count(10 * (len(edges) + len(events)))
    return samples.edge_table(edges), samples.event_table(events)
