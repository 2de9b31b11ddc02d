"""Data exports of Tobii Pro Lab, from glasses or a screen-based tracker."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Camera, Gaze
from intraop.datamodel.names import name_key
from intraop.io.choices import GAZE_CHOICE, pick
from intraop.io.gaze import samples, tobii
from intraop.io.gaze.exports import Export, joined
from intraop.io.gaze.geometry import ray_angles, with_confirmed_gyroscope

TIME = "recording timestamp"
_EYES = ("left", "right")
_UNITS_S = {"s": 1.0, "ms": 1e-3, "μs": 1e-6, "us": 1e-6, "?s": 1e-6}
_MM_PER_PX = (0.03, 2.0)
_DISTANCE_SAMPLES = 301
_TEXTS = {
    "sensor": "sensor",
    "event": "event",
    "recording": "recording name",
    "participant": "participant name",
    "valid_left": "validity left",
    "valid_right": "validity right",
}


def read_prolab(export: Export, wanted: str | None) -> Gaze:
    rows, wearable = _rows(export, wanted, glance=False)
    notes: list[str] = []
    if rows.event.eq("RecordingStart").sum() > 1 and rows.recording.eq("").all():
        raise InputError("it holds several recordings. Export it with 'Recording name'.")
    eyes = rows[rows.is_sample]
    if eyes.empty:
        raise InputError("no row's 'Sensor' is 'Eye Tracker'. Export it again with gaze data.")
    time_s = rows.time * _unit_s(export, eyes.time)
    columns = {"time_s": time_s[rows.is_sample].to_numpy()}
    for eye in _EYES:
        columns[f"pupil_{eye}_mm"] = eyes[f"pupil_{eye}"].where(eyes[f"valid_{eye}"]).to_numpy()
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
    happened = rows.event != ""
    events = list(zip(time_s[happened], rows.event[happened], strict=True))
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
    rates = rows[["gyro_x", "gyro_y", "gyro_z"]].to_numpy()
    return with_confirmed_gyroscope(gaze, tobii.head_rotation(time_s.to_numpy(), rates))


def check_prolab(export: Export, wanted: str | None) -> None:
    """A recording that is picked may lie anywhere in the file, so only the columns are checked."""
    _places(export)
    if not wanted:
        _rows(export, None, glance=True)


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


def _rows(export: Export, wanted: str | None, glance: bool) -> tuple[pd.DataFrame, bool]:
    """The picked recording's rows, and whether it comes from glasses."""
    places = _places(export)
    names: dict[tuple[str, str], list[str]] = {}
    sensors: set[str] = set()

    def picked() -> Iterator[pd.DataFrame]:
        texts = {key: export.find(name) for key, name in _TEXTS.items()}
        for block in export.blocks(places, texts, glance=glance):
            for key, rows in block[block.time.notna()].groupby(["participant", "recording"]):
                aliases = names.setdefault(key, ["/".join(filter(None, key)), *key])
                if name_key(wanted) in map(name_key, aliases) if wanted else len(names) == 1:
                    sensor = rows.sensor.map(
                        {name: name_key(name) for name in rows.sensor.unique()}
                    )
                    sensors.update(sensor.unique())
                    unnamed = (texts["sensor"] is None) & (rows.event == "") & rows.gyro_x.isna()
                    yield rows.assign(
                        is_sample=(sensor == "eye tracker") | unnamed,
                        **{
                            f"valid_{e}": rows[f"valid_{e}"].str.lower() != "invalid" for e in _EYES
                        },
                    ).drop(columns=["sensor", "participant"])

    parts = list(picked())
    if names:
        pick(names, wanted, GAZE_CHOICE, export.path)
    rows = joined(iter(parts))
    in_scene = places["x"] is not None and export.header[places["x"]][1] == "mcspx"
    has_motion = bool({"gyroscope", "accelerometer"} & sensors) or rows.gyro_x.notna().any()
    on_screen = export.find("recording resolution width") is not None or rows.left_z.notna().any()
    return rows, bool(rows.point_z.notna().any() or has_motion or (in_scene and not on_screen))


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
