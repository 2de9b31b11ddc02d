"""Tobii Pro Glasses 3."""

from collections.abc import Iterator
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
from intraop.io.gaze.json_lines import decoded_blocks, number_blocks
from intraop.io.limits import check_duration

_START_UP_S = 2.0


# Keys that are not named here are skipped unparsed, which is much of the speed.
class _Eye(msgspec.Struct, frozen=True, gc=False):
    pupildiameter: float = nan


class _Gaze(msgspec.Struct, frozen=True, gc=False):
    gaze2d: tuple[float, float] = (nan, nan)
    eyeleft: _Eye = _Eye()
    eyeright: _Eye = _Eye()


class _Gaze3d(_Gaze, frozen=True, gc=False):
    gaze3d: tuple[float, float, float] = (nan, nan, nan)


class _GazeLine(msgspec.Struct, tag="gaze", gc=False):
    timestamp: float
    data: _Gaze


class _Gaze3dLine(_GazeLine, tag="gaze", gc=False):
    data: _Gaze3d


class _Motion(msgspec.Struct, gc=False):
    gyroscope: tuple[float, float, float] = (nan, nan, nan)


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
    check_duration(_duration_s(manifest) or 0)
    camera = _camera(nested(manifest, "scenecamera", "camera-calibration"))
    table, camera = _samples(found, camera, notes)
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
    first = next(_gaze_blocks(found, [], with_3d=False), np.empty((5, 0)))
    samples.tidy(dict(zip(samples.COLUMNS[:5], first, strict=False)), [])
    duration_s = _duration_s(found.metadata("manifest"))
    check_duration(duration_s or 0)
    return duration_s


def _duration_s(manifest: dict[str, Any]) -> float | None:
    duration_s = manifest.get("duration")
    return float(duration_s) if isinstance(duration_s, int | float) and duration_s > 0 else None


def _gaze_blocks(found: Recording, notes: list[str], with_3d: bool) -> Iterator[np.ndarray]:
    """Rows of time, x, y and both pupils, and then the 3D point if it is asked for."""
    if "gaze" not in found.files:
        raise InputError("gazedata.gz is missing. Copy the recording's whole folder.")
    blank = _Gaze3dLine(nan, _Gaze3d()) if with_3d else _GazeLine(nan, _Gaze())
    return number_blocks(found.files["gaze"], blank, "gaze", notes)


def _samples(
    found: Recording, camera: Camera | None, notes: list[str]
) -> tuple[pd.DataFrame, Camera | None]:
    blocks = _gaze_blocks(found, notes, with_3d=camera is None)
    values = np.hstack([np.empty((5 if camera else 8, 0)), *blocks])
    x, y, points_mm = values[1], values[2], values[5:].T
    columns = dict(zip(samples.COLUMNS[:5], values, strict=False))
    table = samples.tidy(columns | tobii.scene_angles(x, y, points_mm, camera), notes)
    return table, camera or tobii.fitted_camera(x, y, points_mm, notes)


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
    blocks = number_blocks(path, _MotionLine(nan, _Motion()), "IMU", notes) if path else ()
    values = np.hstack([np.empty((4, 0)), *(one[:, ~np.isnan(one[1])] for one in blocks)])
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
