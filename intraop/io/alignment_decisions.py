"""What users mark for a wearer: decisions/monitor_corners.csv and known_points.csv."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.alignment import CORNER_COLUMNS
from intraop.datamodel.errors import suggestion
from intraop.datamodel.names import name_key
from intraop.io.tables import Table, column_key, read_table
from intraop.io.times import seconds

GAZE_STREAMS = ("gaze", "assistant_gaze")
_MAX_MONITORS = 8

Marked = dict[tuple[str, str], pd.DataFrame]
"""The rows of each (session, stream) that has any."""


def read_monitor_corners(path: Path | str, sessions: Sequence[str]) -> Marked:
    """`time_s`, `monitor` and the picture's four corners in the scene frame of that time."""
    if not Path(path).exists():
        return {}
    table, rows = _read(path, ["monitor", *CORNER_COLUMNS])
    for row, monitor in rows["monitor"].items():
        if monitor not in range(1, _MAX_MONITORS + 1):
            raise table.error(
                row, f"'monitor' is {monitor:g}. Number monitors 1, 2, ... from the left."
            )
        corners = rows.loc[row, CORNER_COLUMNS].to_numpy(float).reshape(4, 2)
        across, down = (np.roll(corners, -1, axis=0) - corners).T
        turns = across * np.roll(down, -1) - down * np.roll(across, -1)
        if turns.min() < 100 or across[0] <= 0:
            raise table.error(
                row,
                "these corners do not go round a screen. Give top left, top right, bottom right "
                "and bottom left, in pixels of the scene video from its top left.",
            )
    return _by_wearer(table, rows, sessions)


def read_known_points(path: Path | str, sessions: Sequence[str]) -> Marked:
    """`time_s`, and the `x_px, y_px` in the laparoscope's video that the wearer looked at then."""
    if not Path(path).exists():
        return {}
    return _by_wearer(*_read(path, ["x_px", "y_px"]), sessions)


def _read(path: Path | str, columns: list[str]) -> tuple[Table, pd.DataFrame]:
    aliases = {name: [name.removesuffix("_px")] for name in columns} | {"time_s": ["time"]}
    table = read_table(path, ["session", "stream", "time_s", *columns], aliases)
    values = {name: table.numbers(name, required=True) for name in columns}
    return table, pd.DataFrame({"time_s": seconds(table, "time_s", required=True), **values})


def _by_wearer(table: Table, rows: pd.DataFrame, sessions: Sequence[str]) -> Marked:
    known = {name_key(session): session for session in sessions}
    streams = table.text("stream", required=True).map(column_key)
    chosen: dict[tuple[str, str], list[int]] = {}
    for row, session in table.text("session", required=True).items():
        if name_key(session) not in known:
            advice = suggestion(session, sessions)
            raise table.error(row, f"session '{session}' is not in sessions.csv. {advice}")
        if streams[row] not in GAZE_STREAMS:
            advice = suggestion(streams[row], GAZE_STREAMS)
            raise table.error(row, f"'{streams[row]}' is not a pair of glasses. {advice}")
        chosen.setdefault((known[name_key(session)], streams[row]), []).append(row)
    return {
        key: rows.loc[kept].sort_values("time_s", ignore_index=True) for key, kept in chosen.items()
    }
