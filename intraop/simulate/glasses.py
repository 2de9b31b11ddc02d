"""Writing any `Gaze` as Tobii Pro Glasses 3 or Glasses 2 would have recorded it."""

import json
import struct
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from isal import igzip

from intraop.datamodel.gaze import Camera, Gaze, GazeSegment
from intraop.simulate.eyes import GLASSES2_CAMERA, GLASSES3_CAMERA

_CREATED = datetime(2025, 1, 1, 12, tzinfo=UTC)
_DISTANCE_MM = 1500.0
_EYES_MM = {"left": [31.0, -10.0, -25.0], "right": [-31.0, -10.0, -25.0]}
# Tobii's axes point left, up and forward; the camera's right, down and forward.
_ROTATION = np.diag([-1.0, -1.0, 1.0])
_GLASSES2_ORIGIN_US = 480_000_000
_GLASSES2_VIDEO_STAMP_S = 0.64


def write_glasses3(gaze: Gaze, folder: Path | str) -> Path:
    """Write a Glasses 3 recording, and return the path where its scene video belongs.

    The format has one segment, and the video's presentation time is the recording's time.
    """
    if len(gaze.segments) != 1 or gaze.segments[0].scene_zero_s != 0:
        raise ValueError("Glasses 3 record one segment, whose scene_zero_s is 0.")
    folder = Path(folder)
    camera = gaze.camera or GLASSES3_CAMERA
    samples = gaze.samples
    seen = samples["x"].notna().to_numpy()
    points_mm = _gaze_points(samples, camera)
    data = _filled('"gaze2d":[%.5f,%.5f],"gaze3d":[%.2f,%.2f,%.2f]', samples[["x", "y"]], points_mm)
    for eye, origin_mm in _EYES_MM.items():
        pupil_mm = samples[f"pupil_{eye}_mm"]
        template = f'"gazeorigin":{_json(origin_mm)},"gazedirection":[%.4f,%.4f,%.4f]'
        found = _filled(
            f',"eye{eye}":{{{template},"pupildiameter":%.3f}}',
            _directions(points_mm, origin_mm),
            pupil_mm,
        )
        data += np.where(pupil_mm.notna(), found, f',"eye{eye}":{{}}')
    _write_lines(folder / "gazedata.gz", _stamped("gaze", samples, np.where(seen, data, "")))

    turning = '"accelerometer":[0.0,9.81,0.0],"gyroscope":[%.3f,%.3f,%.3f]'
    rates = _filled(turning, _tobii_rates(gaze.gyroscope))
    _write_lines(folder / "imudata.gz", _stamped("imu", gaze.gyroscope, rates))

    edges = _edges(gaze.sync_edges, '"direction":"{}","value":{}')
    tags = [f'"tag":{_json(tag)},"object":{{}}' for tag in gaze.events["event"]]
    lines = _stamped("syncport", gaze.sync_edges, edges) + _stamped("event", gaze.events, tags)
    order = np.argsort(np.r_[gaze.sync_edges["time_s"], gaze.events["time_s"]], kind="stable")
    _write_lines(folder / "eventdata.gz", (lines[place] for place in order))

    radial, tangential = _distortion(camera)
    calibration = {
        "position": [0.0, 0.0, 0.0],
        "focal-length": camera.focal_px,
        "rotation": _ROTATION.tolist(),
        "skew": 0.0,
        "principal-point": camera.centre_px,
        "radial-distortion": radial,
        "tangential-distortion": tangential,
        "resolution": camera.size_px,
    }
    recording = {
        "uuid": "00000000-0000-4000-8000-000000000000",
        "name": "simulated",
        "meta-folder": "meta",
        "version": 2,
        "duration": gaze.segments[0].end_s,
        "created": f"{_CREATED:%Y-%m-%dT%H:%M:%SZ}",
        "timezone": "UTC",
        "scenecamera": {
            "file": "scenevideo.mp4",
            "snapshots": [],
            "camera-calibration": calibration,
            "gaze-overlay": False,
        },
        "eyecameras": None,
        "gaze": {"file": "gazedata.gz", "samples": len(seen), "valid-samples": int(seen.sum())},
        "events": {"file": "eventdata.gz"},
        "imu": {"file": "imudata.gz"},
    }
    (folder / "recording.g3").write_text(_json(recording))
    return folder / "scenevideo.mp4"


def write_glasses2(gaze: Gaze, folder: Path | str) -> list[Path]:
    """Write a Glasses 2 recording, and return the path where each segment's video belongs.

    A reader counts time from the zero of the first video, so give that segment `scene_zero_s=0`
    to read the same times back.
    """
    folder = Path(folder)
    camera = gaze.camera or GLASSES2_CAMERA
    videos = []
    for number, segment in enumerate(gaze.segments, start=1):
        part = folder / "segments" / str(number)
        _write_lines(part / "livedata.json.gz", _live_lines(gaze, segment, camera))
        (part / "et.tslv.gz").write_bytes(igzip.compress(_camera_records(camera), mtime=0))
        length_s = segment.end_s - segment.start_s
        description = {
            "seg_id": number,
            "seg_length": int(length_s),
            "seg_length_us": round(length_s * 1e6),
            "seg_t_start": _wall_time(segment.start_s),
            "seg_t_stop": _wall_time(segment.end_s),
            "seg_end_reason": "api",
        }
        (part / "segment.json").write_text(_json(description))
        videos.append(part / "fullstream.mp4")
    recording = {
        "rec_id": "simulat",
        "rec_state": "done",
        "rec_segments": len(gaze.segments),
        "rec_length": int(gaze.recorded.total_s),
        "rec_created": _wall_time(0),
        "rec_et_samples": len(gaze.samples),
        "rec_et_valid_samples": int(gaze.samples["x"].count()),
    }
    (folder / "recording.json").write_text(_json(recording))
    return videos


def _live_lines(gaze: Gaze, segment: GazeSegment, camera: Camera) -> list[str]:
    def inside(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["time_s"].between(segment.start_s, segment.end_s, inclusive="left")]

    def device_us(time_s: pd.Series | np.ndarray) -> np.ndarray:
        return _GLASSES2_ORIGIN_US + np.rint(np.asarray(time_s, dtype=float) * 1e6).astype(int)

    stamps: list[np.ndarray] = []
    lines: list[str] = []

    def add(time_s: pd.Series | np.ndarray, bodies: Iterable[str]) -> None:
        stamps.append(device_us(time_s))
        pairs = zip(stamps[-1].tolist(), bodies, strict=True)
        lines.extend(f'{{"ts":{ts},{body}}}' for ts, body in pairs)

    samples = inside(gaze.samples)

    def add_samples(template: str, values: np.ndarray) -> None:
        lost = np.isnan(values).any(axis=1)
        zeroed = np.where(lost[:, None], 0.0, values)
        add(samples["time_s"], _filled(f'"s":%d,"gidx":%d,{template}', lost, samples.index, zeroed))

    points_mm = _gaze_points(samples, camera)
    for eye, origin_mm in _EYES_MM.items():
        pupil_mm = samples[[f"pupil_{eye}_mm"]].to_numpy()
        seen = np.where(np.isnan(pupil_mm), np.nan, 1.0)
        side = f',"eye":"{eye}"'
        add_samples('"pc":[%.2f,%.2f,%.2f]' + side, seen * origin_mm)
        add_samples('"pd":%.2f' + side, pupil_mm)
        add_samples('"gd":[%.4f,%.4f,%.4f]' + side, seen * _directions(points_mm, origin_mm))
    add_samples('"l":82000,"gp":[%.4f,%.4f]', samples[["x", "y"]].to_numpy())
    add_samples('"gp3":[%.2f,%.2f,%.2f]', points_mm)

    gyroscope, edges, events = map(inside, (gaze.gyroscope, gaze.sync_edges, gaze.events))
    add(gyroscope["time_s"], _filled('"s":0,"gy":[%.3f,%.3f,%.3f]', _tobii_rates(gyroscope)))
    add(edges["time_s"], _edges(edges, '"s":0,"dir":"{}","sig":{}'))
    add(events["time_s"], (f'"s":0,"type":{_json(tag)},"tag":""' for tag in events["event"]))
    video_s = np.arange(0, segment.end_s - segment.scene_zero_s, _GLASSES2_VIDEO_STAMP_S)
    video_s = video_s[segment.scene_zero_s + video_s >= segment.start_s]
    add(segment.scene_zero_s + video_s, _filled('"s":0,"vts":%d', np.rint(video_s * 1e6)))
    return [lines[place] for place in np.argsort(np.concatenate(stamps), kind="stable")]


def _camera_records(camera: Camera) -> bytes:
    radial, tangential = _distortion(camera)
    numbers = [0, 0, 0, *_ROTATION.ravel(), *camera.focal_px, 0, *camera.centre_px]
    payload = struct.pack("<2b2x23f2h", 4, 0, *numbers, *radial, *tangential, 0, *camera.size_px)
    opening = struct.pack("<2hi", 0x5354, 0, 5) + b"TSLV1\xff\xff\xff"
    return opening + struct.pack("<2hi", 300, 0, len(payload)) + payload


def _distortion(camera: Camera) -> tuple[list[float], list[float]]:
    k1, k2, p1, p2, k3 = (*camera.distortion, 0.0, 0.0, 0.0, 0.0, 0.0)[:5]
    return [k1, k2, k3], [p1, p2]


def _gaze_points(samples: pd.DataFrame, camera: Camera) -> np.ndarray:
    """Points in Tobii's axes that the camera shows at `x, y`."""
    plane = (samples[["x", "y"]].to_numpy() * camera.size_px - camera.centre_px) / camera.focal_px
    if len(plane):
        distortion = np.array(camera.distortion or np.zeros(5))
        plane = cv2.undistortPoints(plane[:, None], np.eye(3), distortion)[:, 0]
    return _DISTANCE_MM * np.column_stack([plane, np.ones(len(plane))]) @ _ROTATION


def _directions(points_mm: np.ndarray, origin_mm: list[float]) -> np.ndarray:
    lines_mm = points_mm - origin_mm
    return lines_mm / np.linalg.norm(lines_mm, axis=1, keepdims=True)


def _tobii_rates(gyroscope: pd.DataFrame) -> np.ndarray:
    return gyroscope[["pitch_deg_s", "yaw_deg_s", "roll_deg_s"]].to_numpy() * [-1, -1, 1]


def _edges(edges: pd.DataFrame, template: str) -> list[str]:
    pairs = zip(edges["outgoing"], edges["level"], strict=True)
    return [template.format("out" if outgoing else "in", int(level)) for outgoing, level in pairs]


def _filled(template: str, *columns: np.ndarray | pd.Series | pd.DataFrame) -> np.ndarray:
    rows = zip(*np.column_stack(columns).T.tolist(), strict=True)
    return np.array([template % row for row in rows], dtype=object)


def _stamped(kind: str, table: pd.DataFrame, data: Iterable[str]) -> list[str]:
    return [
        f'{{"type":"{kind}","timestamp":{time_s:.6f},"data":{{{fields}}}}}'
        for time_s, fields in zip(table["time_s"].tolist(), data, strict=True)
    ]


def _wall_time(time_s: float) -> str:
    return f"{_CREATED + timedelta(seconds=time_s):%Y-%m-%dT%H:%M:%S%z}"


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda number: number.tolist())


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(igzip.compress("\n".join([*lines, ""]).encode(), compresslevel=1, mtime=0))
