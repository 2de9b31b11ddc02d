"""The gaze stream of an XDF file."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze
from intraop.io import xdf
from intraop.io.choices import GAZE_CHOICE
from intraop.io.gaze import samples
from intraop.io.gaze.files import Recording
from intraop.io.gaze.pupil_labs import SCENE_SIZES_PX, core_gaze
from intraop.io.tables import column_key

_GAZE_TYPES = {"gaze", "eyetracking", "eye tracking", "eyetracker", "et"}
_CORE = ["confidence", "norm_pos_x", "norm_pos_y", *(f"gaze_point_3d_{axis}" for axis in "xyz")]
# What is left of a label once the eye is taken out.
_POINT = r"(gaze_?)?((point|pos|position|2d|screen|norm_pos)_?)?{axis}(_norm|_px)?"
_ROLES = {
    "x": _POINT.format(axis="x") + "|gaze_point_on_display_area_0",
    "y": _POINT.format(axis="y") + "|gaze_point_on_display_area_1",
    "pupil": r"pupil(_?(diameter|size))?(_mm)?|diameter(\d_3d)?",
    "azimuth_deg": "azimuth(_deg)?",
    "elevation_deg": "elevation(_deg)?",
}
_TYPES = {"screenx": "x", "screeny": "y", "diameter": "pupil", "pupildiameter": "pupil"}


def read(found: Recording, recording: str | None) -> Gaze:
    stream, streams = _stream(found.path, recording)
    loaded = xdf.load(found.path, stream, streams)
    samples.check_count(len(loaded.time_s))
    values = np.concatenate(loaded.chunks)[: len(loaded.time_s)]
    roles, notes = _roles(stream), []

    def column(role: str, eye: str) -> np.ndarray:
        place = roles.get((role, eye))
        return np.full(len(values), np.nan) if place is None else values[:, place].astype(float)

    zero_s = float(loaded.time_s.min())
    labels = [column_key(channel.get("label", "")) for channel in stream.channels]
    if {"norm_pos_x", "norm_pos_y"} <= set(labels):
        rows = pd.DataFrame({n: values[:, labels.index(n)] for n in _CORE if n in labels})
        rows = rows.reindex(columns=_CORE).astype(float)
        columns = core_gaze(rows, *rows[_CORE[3:]].to_numpy().T)
    else:
        eyes = ["both"] if ("x", "both") in roles else ["left", "right"]
        x, y = _in_fractions(mean_point([(column("x", e), column("y", e)) for e in eyes]), stream)
        columns = {"x": x, "y": y} | {name: column(name, "both") for name in samples.ANGLES}
    for eye in ("left", "right"):
        columns[f"pupil_{eye}_mm"] = column("pupil", eye)
    if ("pupil", "both") in roles and not {("pupil", "left"), ("pupil", "right")} & set(roles):
        columns["pupil_left_mm"] = column("pupil", "both")
        notes.append("The stream has one pupil diameter, which was taken as the left eye's.")
    table = samples.tidy({"time_s": loaded.time_s - zero_s, **columns}, notes)
    return Gaze(
        table,
        samples.unbroken(table),
        "an eye tracker on Lab Streaming Layer",
        events=samples.event_table((at_s - zero_s, name) for at_s, name in loaded.markers),
        shared_zero_s=zero_s,
        notes=tuple(notes),
    )


def check(found: Recording, recording: str | None) -> float | None:
    if found.path.stat().st_size <= xdf.QUICK_BYTES:
        return read(found, recording).segments[-1].end_s
    _stream(found.path, recording)
    return None


def gaze_streams(streams: list[xdf.Stream]) -> list[xdf.Stream]:
    return [one for one in streams if one.kind in _GAZE_TYPES and not one.is_text]


def _stream(path: Path, wanted: str | None) -> tuple[xdf.Stream, list[xdf.Stream]]:
    streams = xdf.list_streams(path)
    signals = [one for one in streams if not one.is_text] if wanted else gaze_streams(streams)
    stream = xdf.choose(signals, wanted, "gaze", GAZE_CHOICE, path)
    if not {role for role, _ in _roles(stream)} & {"x", "pupil"}:
        raise InputError(
            "the channels of its gaze stream are not described. Label them x, y, pupil_left and "
            "pupil_right, or give them the types ScreenX, ScreenY and Diameter."
        )
    return stream, streams


def _roles(stream: xdf.Stream) -> dict[tuple[str, str], int]:
    """The place of each (role, eye), from the channels' labels or else their types."""
    roles: dict[tuple[str, str], int] = {}
    for place, channel in enumerate(stream.channels):
        label = column_key(channel.get("label", ""))
        side = re.search("left|right", f"{channel.get('eye', '').lower()} {label}")
        bare = re.sub("(eye_?)?(left|right)(_?eye)?", "", label).replace("__", "_").strip("_")
        role = next((r for r, pattern in _ROLES.items() if re.fullmatch(pattern, bare)), None)
        role = role or _TYPES.get(channel.get("type", "").lower())
        if role and not (role == "pupil" and channel.get("unit", "").lower().startswith("p")):
            roles.setdefault((role, side[0] if side else "both"), place)
    return roles


def mean_point(eyes: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    points = np.array(eyes)
    seen = np.isfinite(points).all(axis=1) & ~np.isin(points, [0, -1]).all(axis=1)
    total = np.where(seen[:, None], points, 0).sum(axis=0)
    return total / np.where(seen.any(axis=0), seen.sum(axis=0), np.nan)


def _in_fractions(point: np.ndarray, stream: xdf.Stream) -> np.ndarray:
    if np.isnan(point).all() or np.nanmedian(np.abs(point)) <= 2:
        return point
    for model, size_px in SCENE_SIZES_PX.items():
        if model.lower() in f"{stream.model} {stream.name}".lower():
            return point / np.array(size_px)[:, None]
    raise InputError(
        "its gaze stream is in pixels of an image whose size it does not give. Stream fractions "
        "of the image, or convert the stream to a plain table."
    )
