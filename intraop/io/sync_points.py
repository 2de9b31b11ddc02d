"""decisions/sync_points.csv: moments that the user found on two devices' own clocks."""

from collections.abc import Sequence
from pathlib import Path

from intraop.datamodel.errors import suggestion
from intraop.datamodel.names import name_key
from intraop.datamodel.sessions import STREAMS, SyncPoint
from intraop.io.row_errors import parse_every_row
from intraop.io.tables import Table, column_key, read_table
from intraop.io.times import seconds

COLUMNS = ["session", "stream", "time_s", "other_stream", "other_time_s"]


def read_sync_points(path: Path, sessions: Sequence[str]) -> dict[str, list[SyncPoint]]:
    """The points of each session. A row that names no known session is refused."""
    table = read_table(path, COLUMNS, {"time_s": ["time"], "other_time_s": ["other_time"]})
    return parse_every_row(table, lambda rows: _points(rows, sessions))


def _points(table: Table, sessions: Sequence[str]) -> dict[str, list[SyncPoint]]:
    points: dict[str, list[SyncPoint]] = {session: [] for session in sessions}
    known = {name_key(session): session for session in sessions}
    for row, session, stream, time_s, other, other_time_s in zip(
        table.cells.index,
        table.text("session", required=True),
        table.text("stream", required=True).map(column_key),
        seconds(table, "time_s", required=True),
        table.text("other_stream", required=True).map(column_key),
        seconds(table, "other_time_s", required=True),
        strict=True,
    ):
        if name_key(session) not in known:
            advice = suggestion(session, sessions)
            raise table.error(row, f"session '{session}' is not in sessions.csv. {advice}")
        for name in (stream, other):
            if name not in STREAMS:
                raise table.error(row, f"there is no stream '{name}'. {suggestion(name, STREAMS)}")
        if stream == other:
            raise table.error(row, f"both streams are '{stream}'. Name two different devices.")
        points[known[name_key(session)]].append(SyncPoint(stream, time_s, other, other_time_s))
    return points
