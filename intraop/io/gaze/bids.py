"""Eye tracking in BIDS physio files: intraop's own export, or a file for each eye."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze, GazeSegment
from intraop.io.bids.layout import parts, sidecar
from intraop.io.gaze import samples
from intraop.io.gaze.files import GYROSCOPE, SYNC_PORT, Recording, nested
from intraop.io.gaze.geometry import ray_angles
from intraop.io.gaze.xdf import mean_point
from intraop.io.limits import MAX_GAZE_SAMPLES, unpacked_limit

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
_GLANCE_ROWS = 1000
_LEAST_ROW_BYTES = 6


def read(found: Recording, recording: str | None, max_rows: int | None = None) -> Gaze:
    about = sidecar(found.path, "physio.json")
    if about.get("PhysioType") != "eyetrack":
        raise InputError("its sidecar does not give the PhysioType 'eyetrack'. Name another file.")
    if "RecordingParts" not in about:
        return _from_eyes(found, max_rows)
    names = {"timestamp": "time_s", "x_coordinate": "x", "y_coordinate": "y"}
    rows = _rows(found.path, max_rows).rename(columns=names)
    notes: list[str] = []
    segments = tuple(GazeSegment(p["Start"], p["End"]) for p in about["RecordingParts"])
    gaze = Gaze(samples.tidy(dict(rows), notes), segments, "an eye tracker", notes=tuple(notes))
    if file := found.files.get(GYROSCOPE):
        head = _rows(file, max_rows)[["timestamp", *gaze.gyroscope.columns[1:]]]
        gaze = replace(gaze, gyroscope=samples.gyroscope_table(*head.to_numpy().T))
    if file := found.files.get(SYNC_PORT):
        edges = _rows(file, max_rows)[["onset", "level", "outgoing"]]
        gaze = replace(gaze, sync_edges=samples.edge_table(edges.itertuples(index=False)))
    return gaze


def check(found: Recording, recording: str | None) -> float | None:
    read(found, recording, _GLANCE_ROWS)
    return None


def onset_clock(path: Path) -> Clock:
    """From the time that `read` gives to the onsets of the events beside the file."""
    about = sidecar(path, "physio.json")
    first_s = _rows(path, 1)["timestamp"].iloc[0] if "RecordingParts" in about else 0.0
    line = ClockSegment(0.0, float(about.get("TimestampDriftPpm", 0)), "bids")
    return Clock((replace(line, offset_s=float(about["StartTime"] - line.rate * first_s)),))


def _rows(path: Path, max_rows: int | None) -> pd.DataFrame:
    columns = sidecar(path, parts(path)[1].replace(".tsv.gz", ".json")).get("Columns")
    if not columns:
        raise InputError("no sidecar lists its Columns. Copy its .json file too.", path)
    most = min(MAX_GAZE_SAMPLES, unpacked_limit(path.stat().st_size) // _LEAST_ROW_BYTES)
    rows = pd.read_csv(path, sep="\t", header=None, nrows=max_rows or most + 1)
    if len(rows) > most:
        raise InputError(f"it has over {most} samples, which is the limit. Split it.", path)
    if rows.shape[1] != len(columns):
        found = f"it has {rows.shape[1]} columns, and its sidecar lists {len(columns)}"
        raise InputError(f"{found}. Correct the sidecar's Columns.", path)
    return rows.set_axis(columns, axis=1)


def _from_eyes(found: Recording, max_rows: int | None) -> Gaze:
    """Time zero is the first sample. Gaze is the cyclopean eye's, or else the eyes' mean."""
    files = [file for part, file in found.files.items() if part.endswith("_physio")]
    abouts = {file: sidecar(file, "physio.json") for file in files}
    screen = sidecar(found.path, "events.json").get("StimulusPresentation")
    notes: list[str] = []
    columns: dict[str, np.ndarray] = {}
    points = {}
    for file, about in abouts.items():
        if about.get("PhysioType") != "eyetrack":
            continue
        rows, eye = _rows(file, max_rows), about["RecordedEye"]
        time_s = np.arange(len(rows)) / about["SamplingFrequency"]
        if seconds := _SECONDS.get(str(nested(about, "timestamp", "Units"))):
            time_s = (rows["timestamp"] - rows["timestamp"].iloc[0]).to_numpy() * seconds
        if about["StartTime"] != abouts[found.path]["StartTime"] or not np.array_equal(
            columns.setdefault("time_s", time_s), time_s
        ):
            raise InputError("its eyes' files have different times. Convert them to one table.")
        points[eye] = _fractions(rows, about, screen, notes)
        if "pupil_size" in rows and nested(about, "pupil_size", "Units") == "mm":
            side = "right" if eye == "right" else "left"
            if eye != "cyclopean" or f"pupil_{side}_mm" not in columns:
                columns[f"pupil_{side}_mm"] = rows["pupil_size"].to_numpy(float)
        elif "pupil_size" in rows:
            notes.append("Pupil sizes were left out, since they are not in mm.")
    x, y = points.get("cyclopean") or mean_point(list(points.values()))
    size_m, distance_m = nested(screen, "ScreenSize"), nested(screen, "ScreenDistance")
    if isinstance(size_m, list) and isinstance(distance_m, int | float):
        columns |= ray_angles((x - 0.5) * size_m[0], (0.5 - y) * size_m[1], distance_m)
    table = samples.tidy(columns | {"x": x, "y": y}, notes)
    return Gaze(table, samples.unbroken(table), "an eye tracker", notes=tuple(notes))


def _fractions(
    rows: pd.DataFrame, about: dict[str, Any], screen: Any, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    size_px, origin = nested(screen, "ScreenResolution"), nested(screen, "ScreenOrigin")
    in_pixels = nested(about, "x_coordinate", "Units") in ("pixel", "pixels", "px")
    if not (in_pixels and isinstance(size_px, list) and origin == ["top", "left"]):
        notes.append(
            "Gaze points were left out: they need to be pixels from the top left of a screen "
            "whose ScreenResolution is given."
        )
        return np.full(len(rows), np.nan), np.full(len(rows), np.nan)
    x, y = (rows[["x_coordinate", "y_coordinate"]].to_numpy(float) / size_px).T
    return x, y
