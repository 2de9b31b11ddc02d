"""Gaze, pupils, the gyroscope and the sync port as BIDS physio files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal import igzip

from intraop.datamodel.clocks import Clock
from intraop.datamodel.gaze import Gaze
from intraop.io.bids.layout import TASK, named, write_json
from intraop.io.gaze.files import GYROSCOPE, SYNC_PORT
from intraop.io.gaze.samples import PUPILS

_TIME = {"timestamp": ("s", "The eye tracker's own time. It runs on through pauses.")}
_EYES = _TIME | {
    "x_coordinate": ("fraction", "Gaze, from the image's left edge (0) to its right (1)."),
    "y_coordinate": ("fraction", "Gaze, from the image's top edge (0) to its bottom (1)."),
    "pupil_size": ("mm", "The mean diameter of the pupils, if every recorded one is seen."),
    "pupil_left_mm": ("mm", "The left pupil's diameter."),
    "pupil_right_mm": ("mm", "The right pupil's diameter."),
    "azimuth_deg": ("deg", "Gaze direction relative to the head or screen. Right is positive."),
    "elevation_deg": ("deg", "Gaze direction relative to the head or screen. Up is positive."),
}
_HEAD = _TIME | {
    "yaw_deg_s": ("deg/s", "Head rotation. Turning right is positive."),
    "pitch_deg_s": ("deg/s", "Head rotation. Tilting up is positive."),
    "roll_deg_s": ("deg/s", "Head rotation. Rolling towards the right ear is positive."),
}
_EDGES = {
    "onset": ("s", "When the sync port's level changed, as a timestamp of the eye tracker."),
    "level": ("n/a", "The new level, 0 or 1."),
    "outgoing": ("n/a", "1 if the eye tracker sent the change, 0 if it received it."),
}
_NAMES = {"time_s": "timestamp", "x": "x_coordinate", "y": "y_coordinate"}


def write_gaze(gaze: Gaze, stem: Path, to_onset: Clock, zero_s: float = 0.0) -> Path:
    """Write the recording with `zero_s` taken off its times, and return its eye-tracking file.

    `to_onset` is one line from the recording's time to the onsets of the events beside it.
    """
    (line,) = to_onset.segments

    def timing(time_s: pd.Series) -> dict[str, Any]:
        steps_s = np.diff(time_s) if len(time_s) > 1 else np.ones(1)
        step_s = steps_s[steps_s < 1.6 * np.median(steps_s)].mean()
        start_s = line.offset_s + line.rate * time_s.iloc[0]
        return {"TaskName": TASK, "SamplingFrequency": 1 / step_s / line.rate, "StartTime": start_s}

    def timed(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(time_s=table["time_s"] - zero_s).rename(columns=_NAMES)

    pupils_mm = gaze.samples[PUPILS].dropna(axis=1, how="all")
    eyes = timed(gaze.samples).assign(pupil_size=pupils_mm.mean(axis=1, skipna=False))
    about = timing(gaze.samples["time_s"]) | {
        "PhysioType": "eyetrack",
        "RecordedEye": "cyclopean",
        "SampleCoordinateSystem": "custom",
        "SampleCoordinateSystemDescription": "Fractions of the scene camera's image or the screen.",
        "TimestampDriftPpm": line.drift_ppm,
        "RecordingParts": [
            {"Start": part.start_s - zero_s, "End": part.end_s - zero_s} for part in gaze.segments
        ],
    }
    path = _write(eyes, _EYES, about, named(stem, "recording-eye1_physio"))
    if len(gaze.gyroscope):
        about = timing(gaze.gyroscope["time_s"]) | {"PhysioType": "generic"}
        _write(timed(gaze.gyroscope), _HEAD, about, named(stem, GYROSCOPE))
    if len(gaze.sync_edges):
        edges = timed(gaze.sync_edges).rename(columns={"timestamp": "onset"})
        about = {"TaskName": TASK, "Description": "The sync port.", "OnsetSource": "timestamp"}
        _write(edges, _EDGES, about, named(stem, SYNC_PORT))
    return path


def _write(
    table: pd.DataFrame, columns: Mapping[str, tuple[str, str]], about: dict[str, Any], stem: Path
) -> Path:
    described = {name: {"Description": t, "Units": unit} for name, (unit, t) in columns.items()}
    write_json(about | {"Columns": list(columns)} | described, stem.with_suffix(".json"))
    path = stem.with_suffix(".tsv.gz")
    # Left alone, gzip's header would hold the date.
    with path.open("wb") as file, igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as packed:
        table[list(columns)].to_csv(
            packed, sep="\t", na_rep="n/a", header=False, index=False, lineterminator="\n"
        )
    return path
