"""Pupil Labs' CSV exports: Pupil Cloud and Neon Player (Neon, Invisible), Pupil Player (Core)."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze, GazeSegment
from intraop.io.choices import GAZE_CHOICE, pick
from intraop.io.gaze import samples
from intraop.io.gaze.exports import QUICK_BYTES, Export, joined, open_export
from intraop.io.gaze.files import Recording
from intraop.io.gaze.geometry import (
    camera_angles,
    checked_camera,
    ray_angles,
    with_confirmed_gyroscope,
)

MIN_CONFIDENCE = 0.6
SCENE_SIZES_PX = {"Neon": (1600, 1200), "Invisible": (1088, 1080)}
_TIMES = ["timestamp", "gaze_timestamp", "pupil_timestamp", "timestamps"]


def read(found: Recording, recording: str | None) -> Gaze:
    export = _gaze_export(found)
    is_core = export.find("norm_pos_x") is not None
    return _read_core(found, export) if is_core else _read_cloud(found, export, recording)


def check(found: Recording, recording: str | None) -> float | None:
    if found.files["gaze"].stat().st_size <= QUICK_BYTES:
        return read(found, recording).segments[-1].end_s
    _gaze_export(found)
    duration_ns = found.metadata("info").get("duration")
    return duration_ns / 1e9 if isinstance(duration_ns, int) else None


def _gaze_export(found: Recording) -> Export:
    export = open_export(found.files["gaze"], *_TIMES)
    if export is None or (export.find("gaze y") is None and export.find("norm_pos_y") is None):
        raise InputError("this Pupil Labs export lacks its time or gaze columns. Export it again.")
    return export


def _columns(export: Export, numbers: list[str], texts: list[str]) -> pd.DataFrame:
    """These columns, and `time` in the file's unit."""
    time = next(place for place in map(export.find, _TIMES) if place is not None)
    places = {"time": time} | {name: export.find(name) for name in numbers}
    return joined(export.blocks(places, {name: export.find(name) for name in texts}))


def _side_table(found: Recording, part: str, numbers: list[str], texts: list[str]) -> pd.DataFrame:
    """One of the optional files, empty if it is not there."""
    export = open_export(found.files[part], *_TIMES) if part in found.files else None
    if export:
        with suppress(pd.errors.EmptyDataError):
            return _columns(export, numbers, texts)
    return pd.DataFrame(columns=["time", *numbers, *texts], dtype=float)


def _segment(found: Recording, table: pd.DataFrame, first_frame_s: float) -> tuple[GazeSegment]:
    video = found.videos.get("1") if np.isfinite(first_frame_s) else None
    span = samples.span(table["time_s"].to_numpy())
    return (GazeSegment(*span, video, float(np.nan_to_num(first_frame_s))),)


def _read_cloud(found: Recording, export: Export, wanted: str | None) -> Gaze:
    notes: list[str] = []
    numbers = ["gaze x", "gaze y", "worn", "blink id", "azimuth", "elevation"]
    rows = _columns(export, numbers, ["recording id"]).dropna(subset="time")
    if len(ids := rows["recording id"].unique()) > 1:
        chosen = pick({one: [one] for one in ids}, wanted, GAZE_CHOICE, export.path)
        rows = rows[rows["recording id"] == chosen]
    events = _side_table(found, "events", [], ["name"])
    frames = _side_table(found, "frames", [], [])
    info = found.metadata("info")
    begins = events.time[events["name"] == "recording.begin"]
    starts_ns = [info.get("start_time"), begins.min(), frames.time.min(), rows.time.min()]
    zero_ns = next((ns for ns in starts_ns if isinstance(ns, int | float) and ns > 0), 0)

    def times_s(table: pd.DataFrame) -> np.ndarray:
        return (table.time.to_numpy() - float(zero_ns)) / 1e9

    lens = found.metadata("camera")
    model = _model(info, lens, rows)
    camera = None
    with suppress(KeyError, TypeError, ValueError):
        (fx, _, cx), (_, fy, cy), _ = lens["camera_matrix"]
        distortion = lens.get("distortion_coefficients") or lens["dist_coefs"]
        camera = checked_camera(SCENE_SIZES_PX[model], (fx, fy), (cx, cy), distortion)
    # These trackers go on guessing while the eyes are shut or the glasses are off.
    seen = np.where(rows["blink id"].isna() & (rows.worn != 0), 1.0, np.nan)
    x, y = (rows[["gaze x", "gaze y"]].to_numpy() / SCENE_SIZES_PX[model]).T * seen
    angles = {"azimuth_deg": rows.azimuth, "elevation_deg": rows.elevation}
    if camera and rows.azimuth.isna().all():
        angles = camera_angles(x, y, camera)
    columns = {"time_s": times_s(rows), "x": x, "y": y, **angles}
    eyes = _side_table(found, "eyes", ["pupil diameter left", "pupil diameter right"], [])
    for eye in ("left", "right"):
        pupil_mm = eyes[f"pupil diameter {eye}"].to_numpy()
        columns[f"pupil_{eye}_mm"] = seen * samples.at_times(times_s(rows), times_s(eyes), pupil_mm)
    table = samples.tidy(columns, notes)
    gaze = Gaze(
        table,
        _segment(found, table, (frames.time.min() - float(zero_ns)) / 1e9),
        f"Pupil Labs {model}",
        camera,
        events=samples.event_table(zip(times_s(events), events["name"], strict=True)),
        notes=tuple(notes),
    )
    imu = _side_table(found, "imu", ["gyro x", "gyro y", "gyro z"], [])
    about_x, about_y, about_z = imu[["gyro x", "gyro y", "gyro z"]].to_numpy().T
    # Neon's axes point right, forward and up; Invisible's right, down and forward.
    yaw, roll = (-about_z, about_y) if model == "Neon" else (about_y, about_z)
    return with_confirmed_gyroscope(gaze, samples.gyroscope_table(times_s(imu), yaw, about_x, roll))


def _model(info: dict, lens: dict, rows: pd.DataFrame) -> str:
    """Which glasses these were, since the export does not give the image's size."""
    if "module_serial_number" in info or "glasses_serial_number" in info:
        return "Neon" if "module_serial_number" in info else "Invisible"
    both = rows[["azimuth", "gaze x"]].dropna()
    if "camera_matrix" in lens:
        middle_px = lens["camera_matrix"][0][2]
    elif len(both):
        middle_px = (both["gaze x"] - 14 * both.azimuth).median()  # both have about 14 px a degree
    else:
        raise InputError("info.json and scene_camera.json are missing. Copy the whole export.")
    return min(SCENE_SIZES_PX, key=lambda name: abs(SCENE_SIZES_PX[name][0] / 2 - middle_px))


def _read_core(found: Recording, export: Export) -> Gaze:
    notes: list[str] = []
    point = [f"gaze_point_3d_{axis}" for axis in "xyz"]
    rows = _columns(export, ["confidence", "norm_pos_x", "norm_pos_y", *point], [])
    frames = _side_table(found, "frames", [], [])
    zero_s = (frames if len(frames) else rows).time.min()
    time_s = rows.time.to_numpy() - zero_s
    columns = {"time_s": time_s, **core_gaze(rows, *rows[point].to_numpy().T)}
    pupils = _side_table(found, "pupils", ["eye_id", "confidence", "diameter_3d"], ["method"])
    pupils = pupils[~pupils.method.astype(str).str.startswith("2d")]
    for number, eye in enumerate(("right", "left")):
        one = pupils[pupils.eye_id == number]
        pupil_mm = one.diameter_3d.where(~(one.confidence < MIN_CONFIDENCE)).to_numpy()
        columns[f"pupil_{eye}_mm"] = samples.at_times(
            time_s, one.time.to_numpy() - zero_s, pupil_mm
        )
    table = samples.tidy(columns, notes)
    marks = _side_table(found, "annotations", [], ["label"])
    segments = _segment(found, table, frames.time.min() - zero_s)
    gaze = Gaze(table, segments, "Pupil Labs Core", notes=tuple(notes))
    return replace(
        gaze, events=samples.event_table(zip(marks.time - zero_s, marks.label, strict=True))
    )


def core_gaze(
    rows: pd.DataFrame, right: np.ndarray, down: np.ndarray, forward: np.ndarray
) -> dict[str, np.ndarray]:
    """Pupil Core counts y from the bottom, and reports gaze however little it saw of the eye."""
    x, y = rows.norm_pos_x.to_numpy(), rows.norm_pos_y.to_numpy()
    lost = (rows.confidence < MIN_CONFIDENCE).to_numpy() | ((x == 0) & (y == 0))
    # Diverging eyes put the 3D point behind the camera, on the same line.
    side = np.sign(forward)
    angles = ray_angles(side * right, -side * down, side * forward)
    return {"x": np.where(lost, np.nan, x), "y": 1 - y, **angles}
