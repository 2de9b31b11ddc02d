"""Data exports of Tobii Pro Lab, from glasses or a screen-based tracker."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Camera, Gaze
from intraop.datamodel.names import name_key
from intraop.io.choices import GAZE_CHOICE, pick
from intraop.io.gaze import samples, tobii
from intraop.io.gaze.exports import Export
from intraop.io.gaze.geometry import ray_angles, with_confirmed_gyroscope

TIME = "recording timestamp"
_EYES = ("left", "right")
_UNITS_S = {"s": 1.0, "ms": 1e-3, "μs": 1e-6, "us": 1e-6, "?s": 1e-6}
_MM_PER_PX = (0.03, 2.0)
_DISTANCE_SAMPLES = 301
_GYRO = ["gyro_x", "gyro_y", "gyro_z"]
_TEXTS = {
    "sensor": "sensor",
    "event": "event",
    "recording": "recording name",
    "participant": "participant name",
    "valid_left": "validity left",
    "valid_right": "validity right",
}


class _Rows(NamedTuple):
    eyes: pd.DataFrame
    turns: pd.DataFrame
    events: pd.DataFrame
    has_motion_sensor: bool


def read_prolab(export: Export, wanted: str | None) -> Gaze:
    eyes, turns, marks, has_motion_sensor = _recording(export, wanted, glance=False)
    if marks.event.eq("RecordingStart").sum() > 1 and export.find("recording name") is None:
        raise InputError("it holds several recordings. Export it with 'Recording name'.")
    if eyes.empty:
        raise InputError("no row's 'Sensor' is 'Eye Tracker'. Export it again with gaze data.")
    notes: list[str] = []
    unit_s = _unit_s(export, eyes.time)
    columns = {"time_s": eyes.time * unit_s} | {f"pupil_{e}_mm": eyes[f"pupil_{e}"] for e in _EYES}
    on_screen = export.find("recording resolution width") is not None or eyes.left_z.notna().any()
    in_scene = export.find("gaze point x", "mcspx") is not None and not on_screen
    wearable = bool(has_motion_sensor or in_scene or eyes.point_z.notna().any())
    size_px = _size_px(eyes, wearable)
    x, y = (eyes[["x", "y"]].to_numpy() / size_px).T
    camera: Camera | None = None
    if wearable:
        points_mm = eyes[["point_x", "point_y", "point_z"]].to_numpy()
        angles = tobii.scene_angles(x, y, points_mm, None)
        camera = tobii.fitted_camera(x, y, points_mm, notes, size_px)
    else:
        angles = _screen_angles(eyes)
    table = samples.tidy({**columns, "x": x, "y": y, **angles}, notes)
    events = list(zip(marks.time * unit_s, marks.event, strict=True))
    gaze = Gaze(
        table,
        samples.unbroken(table),
        "Tobii Pro glasses" if wearable else "a screen-based Tobii eye tracker",
        camera,
        sync_edges=samples.edge_table(
            (at_s, name.endswith("High"), "Out" in name)
            for at_s, name in events
            if name.startswith("SyncPort") and np.isfinite(at_s)
        ),
        events=samples.event_table(one for one in events if not one[1].startswith("SyncPort")),
        notes=tuple(notes),
    )
    gyroscope = tobii.head_rotation(turns.time.to_numpy() * unit_s, turns[_GYRO].to_numpy())
    return with_confirmed_gyroscope(gaze, gyroscope)


def check_prolab(export: Export, wanted: str | None) -> None:
    """A recording that is picked may lie anywhere in the file, so only the columns are checked."""
    _places(export)
    if not wanted:
        _recording(export, None, glance=True)


def _places(export: Export) -> dict[str, int | None]:
    find = export.find
    places = {"time": find(TIME)}
    for axis in "xy":
        places[axis] = find(f"gaze point {axis}", "dacspx", "mcspx", "px", "", "mcsnorm")
    for axis in "xyz":
        places |= {
            f"point_{axis}": find(f"gaze point 3d {axis}"),
            f"gyro_{axis}": find(f"gyro {axis}"),
        }
    for side in ("width", "height"):
        stated = (find(f"recording {kind} {side}") for kind in ("media", "resolution"))
        places[side] = next((place for place in stated if place is not None), None)
    for eye in _EYES:
        places[f"pupil_{eye}"] = find(f"pupil diameter {eye}")
        places |= {f"{eye}_{a}": find(f"eye position {eye} {a}", "dacsmm", "") for a in "xyz"}
        for axis in "xy":
            name = f"gaze point {eye} {axis}"
            # Without suffixes the name comes three times: in pixels, in mm, then normalised.
            bare = [place for place, column in enumerate(export.header) if column == (name, "")]
            in_mm = find(name, "dacsmm")
            places[f"{eye}_{axis}_px"] = find(name, "dacspx", "")
            places[f"{eye}_{axis}_mm"] = bare[1] if in_mm is None and len(bare) > 1 else in_mm
    if None in (places["x"], places["y"]) and all(places[f"pupil_{e}"] is None for e in _EYES):
        raise InputError(
            "this Pro Lab export has no 'Gaze point X' and 'Gaze point Y' columns, and no pupil "
            "diameters. Export it again with them selected."
        )
    return places


def _recording(export: Export, wanted: str | None, glance: bool) -> _Rows:
    """The rows of the recording that is picked. Those of the others are not kept."""
    texts = {key: export.find(name) for key, name in _TEXTS.items()}
    names: dict[tuple[str, str], list[str]] = {}
    parts = []
    for block in export.blocks(_places(export), texts, glance=glance):
        for key, rows in block[block.time.notna()].groupby(["participant", "recording"]):
            aliases = names.setdefault(key, ["/".join(filter(None, key)), *key])
            if name_key(wanted) in map(name_key, aliases) if wanted else len(names) == 1:
                parts.append(_by_kind(rows, has_sensor=texts["sensor"] is not None))
    if not names:
        raise InputError("the table has a header and no rows. Export it again.")
    pick(names, wanted, GAZE_CHOICE, export.path)
    *tables, has_motion_sensor = zip(*parts, strict=True)
    eyes, turns, events = (pd.concat(blocks, ignore_index=True) for blocks in tables)
    return _Rows(eyes, turns, events, any(has_motion_sensor))


def _by_kind(rows: pd.DataFrame, has_sensor: bool) -> _Rows:
    """Samples, gyroscope readings and events are interleaved, and can share a time."""
    sensor = rows.sensor.map({name: name_key(name) for name in rows.sensor.unique()})
    is_turn, is_event = rows.gyro_x.notna(), rows.event != ""
    eyes = rows[sensor == "eye tracker" if has_sensor else ~(is_turn | is_event)]
    for eye in _EYES:
        eyes.loc[eyes[f"valid_{eye}"].isin(["Invalid", "invalid"]), f"pupil_{eye}"] = np.nan
    return _Rows(
        eyes.drop(columns=[*_TEXTS, *_GYRO]),
        rows.loc[is_turn, ["time", *_GYRO]],
        rows.loc[is_event, ["time", "event"]],
        is_turn.any() or sensor.isin(["gyroscope", "accelerometer"]).any(),
    )


def _unit_s(export: Export, stamps: pd.Series) -> float:
    stated = next(unit for name, unit in export.header if name == TIME)
    if stated in _UNITS_S:
        return _UNITS_S[stated]
    # Trackers step by 0.5 to 40 ms, so a step tells ms from µs by a wide margin.
    steps = np.diff(np.unique(stamps))
    return 1e-6 if len(steps) and np.median(steps) > 200 else 1e-3


def _size_px(eyes: pd.DataFrame, wearable: bool) -> tuple[int, int]:
    if not eyes.x.abs().quantile(0.9) > 2 and not (eyes.x.dropna() % 1 == 0).all():
        return 1, 1  # normalised already
    width, height = eyes.width.median(), eyes.height.median()
    if width < 100 or height < 100:
        raise InputError(
            f"its image measures {width:g} x {height:g} pixels. A spreadsheet may have added "
            "thousands separators. Export it again."
        )
    if width > 0 and height > 0:
        return int(width), int(height)
    if wearable or eyes.x.isna().all():
        return tobii.SCENE_SIZE_PX
    raise InputError(
        "its gaze is in pixels of a screen whose size it does not give. Export it again with "
        "'Recording resolution width' and 'Recording resolution height'."
    )


def _screen_angles(eyes: pd.DataFrame) -> dict[str, np.ndarray]:
    """Angles from the eyes' usual place, at their distance of the moment.

    Their position in each sample would add its noise, and the head's sway, to the eyes' speed.
    """
    eye_mm = [pd.Series([eyes[f"{e}_{a}"].median() for e in _EYES]).mean() for a in "xy"]
    distance_mm = eyes[["left_z", "right_z"]].mean(axis=1).abs()
    smooth_mm = distance_mm.rolling(_DISTANCE_SAMPLES, min_periods=1, center=True).median()
    distance_mm = smooth_mm.fillna(distance_mm.median()).to_numpy()
    on_screen_mm = []
    for axis in "xy":
        px, mm = (pd.concat([eyes[f"{e}_{axis}_{unit}"] for e in _EYES]) for unit in ("px", "mm"))
        if px.isna().all():
            px = pd.concat([eyes[axis]] * 2)
        mm_per_px = (mm / px.where(px > 100)).median()
        if not _MM_PER_PX[0] < mm_per_px < _MM_PER_PX[1]:
            return {}
        on_screen_mm.append(eyes[axis].to_numpy() * mm_per_px)
    return ray_angles(on_screen_mm[0] - eye_mm[0], eye_mm[1] - on_screen_mm[1], distance_mm)
