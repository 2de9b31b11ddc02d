"""Tracks: a point in the video over time, from mapped gaze or from any predictor."""

from pathlib import Path

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.video import TRACK_COLUMNS
from intraop.io.limits import check_duration
from intraop.io.long_tables import read_long_table
from intraop.io.times import seconds, time_headers

_ALIASES = {
    "time_s": time_headers("time", "t"),
    "x_px": ["x", "x_pixels"],
    "y_px": ["y", "y_pixels"],
}


def read_track(path: Path | str) -> pd.DataFrame:
    """`time_s, x_px, y_px`, with `px_per_deg` and `status` if the file has them.

    Times rise strictly. A row without a time, or an exact repeat, is dropped. A point that lacks
    either coordinate is NaN in both.
    """
    table = read_long_table(path, TRACK_COLUMNS, _ALIASES, texts=["status"])
    # `intraop align` times a split video in session time too, but tracks meet in video time.
    time_s = seconds(table, "video_time_s" if "video_time_s" in table else "time_s")
    track = pd.DataFrame({"time_s": time_s})
    for name in ("x_px", "y_px"):
        track[name] = table.numbers(name)
    track.loc[track.x_px.isna() | track.y_px.isna(), ["x_px", "y_px"]] = float("nan")
    if "px_per_deg" in table:
        track["px_per_deg"] = table.numbers("px_per_deg")
        if (flat := track.px_per_deg <= 0).any():
            raise table.error(flat.idxmax(), "'px_per_deg' must be above 0, or empty.")
    if "status" in table:
        track["status"] = table.text("status").str.lower()
    track = track.dropna(subset="time_s")
    if not (track.time_s.diff().iloc[1:] > 0).all():
        track = track.drop_duplicates().sort_values("time_s", kind="stable")
    if track.empty:
        raise InputError("the track has no row with a time. Check the file.", path)
    check_duration(track.time_s.iloc[-1] - track.time_s.iloc[0], table.path)
    if (repeated := track.time_s.duplicated()).any():
        row = repeated.idxmax()
        reason = f"there is already another point at {track.time_s[row]:g} s."
        raise table.error(row, f"{reason} A track has one row per time.")
    points = track[["x_px", "y_px"]].dropna()
    bare = table.headers["x_px"] == "x"
    if bare and len(points) and (points.abs().median() <= 1).all():
        raise InputError(
            "'x' and 'y' look like fractions of the image. A track needs video pixels, "
            "in 'x_px' and 'y_px'; `intraop align` maps gaze to them.",
            path,
        )
    return track.reset_index(drop=True)
