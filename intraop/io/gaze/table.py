"""A table of gaze: a plain one, or else an export of Pro Lab."""

from dataclasses import replace

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze
from intraop.io.gaze import prolab, samples
from intraop.io.gaze.exports import QUICK_BYTES, ends_in_half_line, open_export
from intraop.io.gaze.files import Recording
from intraop.io.long_tables import read_long_table
from intraop.io.tables import Table, read_table
from intraop.io.times import seconds, time_headers

_ALIASES = {
    "time_s": time_headers("time", "t", "timestamp"),
    "x": ["gaze_x", "x_norm"],
    "y": ["gaze_y", "y_norm"],
    **{
        f"pupil_{eye}_mm": [
            name + unit
            for name in (f"pupil_{eye}", f"{eye}_pupil", f"pupil_diameter_{eye}")
            for unit in ("", "_mm")
        ]
        for eye in ("left", "right")
    },
}


def read(found: Recording, recording: str | None) -> Gaze:
    if export := open_export(found.path, prolab.TIME):
        return prolab.read_prolab(export, recording)
    return _plain_gaze(read_long_table(found.path, ["time_s"], _ALIASES))


def check(found: Recording, recording: str | None) -> float | None:
    is_small = found.path.stat().st_size <= QUICK_BYTES / (
        10 if found.path.suffix == ".xlsx" else 1
    )
    if is_small:
        return read(found, recording).segments[-1].end_s
    if export := open_export(found.path, prolab.TIME):
        prolab.check_prolab(export, recording)
    elif found.path.suffix.lower() != ".xlsx":
        _plain_gaze(read_table(found.path, ["time_s"], _ALIASES, max_rows=1000))
    return None


def _plain_gaze(table: Table) -> Gaze:
    notes = []
    if ends_in_half_line(table.path, table.separator, len(table.cells.columns)):
        table = replace(table, cells=table.cells[:-1])
        notes.append("The gaze file ends in half a line, which was left out.")
    has_point = "x" in table and "y" in table
    if not has_point and (
        "x" in table or "y" in table or not any(p in table for p in samples.PUPILS)
    ):
        raise InputError(
            "a gaze table needs the columns time_s, x and y (fractions of the image), and may "
            "have pupil_left_mm and pupil_right_mm. Add or rename them."
        )
    columns = {name: table.numbers(name) for name in samples.COLUMNS[1:] if name in table}
    rows = samples.tidy({"time_s": seconds(table, "time_s"), **columns}, notes)
    if (typical := rows[["x", "y"]].abs().median().max()) > 2:
        raise InputError(
            f"its typical x or y is {typical:.4g}, and they must be fractions of the image, "
            "from 0 to 1. Divide pixels by the image's width and height."
        )
    return Gaze(rows, samples.unbroken(rows), "an eye tracker", notes=tuple(notes))
