"""Points that annotators and methods placed on images, and the gaze around those images."""

from pathlib import Path

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.io.tables import Table, read_table
from intraop.io.times import seconds, time_headers

_ALIASES = {
    "image": ["image_id", "frame"],
    "annotator": ["annotator_id", "rater"],
    "x_px": ["x", "x_pixels"],
    "y_px": ["y", "y_pixels"],
    "time_s": time_headers("time"),
}


def read_annotations(path: Path | str) -> pd.DataFrame:
    """`image, annotator, group, x_px, y_px`, with the image's `time_s` and `video` if there."""
    table = read_table(path, ["image", "annotator", "group", "x_px", "y_px"], _ALIASES)
    return _points(table, ["image", "annotator", "group"])


def read_method_points(path: Path | str) -> pd.DataFrame:
    """`image, method, x_px, y_px`."""
    table = read_table(path, ["image", "method", "x_px", "y_px"], _ALIASES)
    return _points(table, ["image", "method"])


def read_image_gaze(path: Path | str) -> pd.DataFrame:
    """`time_s, x_px, y_px` of gaze on the video, with `image` or `video` if there."""
    table = read_table(path, ["time_s", "x_px", "y_px"], _ALIASES)
    return _points(table, [name for name in ("image", "video", "time_s") if name in table])


def _points(table: Table, keys: list[str]) -> pd.DataFrame:
    """One point for each combination of `keys`. A point left empty is NaN."""
    if table.cells.empty:
        raise InputError("the table has a header but no rows. Check the file.", table.path)
    points = pd.DataFrame({name: table.numbers(name) for name in ("x_px", "y_px")})
    for row in points.index[points["x_px"].isna() != points["y_px"].isna()]:
        raise table.error(row, "the point has only one coordinate. Give both, or neither.")
    if points.notna().any(axis=None) and points.abs().max(axis=1).median() <= 1:
        raise InputError("the points look like fractions of the image. Give pixels.", table.path)
    for name in dict.fromkeys([*keys, "video", "time_s"]):
        if name == "time_s" and name in table:
            points[name] = seconds(table, name, required=name in keys)
        elif name in table:
            points[name] = table.labels(name, required=name in keys)
    for row in points.index[points.duplicated(keys)]:
        which = ", ".join(f"{name} '{table.cells.at[row, name]}'" for name in keys)
        raise table.error(row, f"there is already a point for {which}. Keep one.")
    return points.reset_index(drop=True)
