"""decisions/clocks.csv: maps between two devices' clocks that are known already."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.errors import suggestion
from intraop.datamodel.names import name_key
from intraop.datamodel.sessions import STREAMS
from intraop.io.filenames import find_table
from intraop.io.tables import column_key, read_table

Clocks = dict[tuple[str, str], Clock]
"""By source and target stream."""
_KEYS = ["session", "stream", "other_stream"]
_MAX_DRIFT_PPM = 10_000


def clock_table(clocks: Mapping[str, Clocks]) -> pd.DataFrame:
    """A row for each segment of each session's clocks. An open end is an empty cell."""
    rows = [
        dict(zip(_KEYS, (session, *streams), strict=True)) | asdict(segment)
        for session, own in clocks.items()
        for streams, clock in own.items()
        for segment in clock.segments
    ]
    columns = [*_KEYS, *(field.name for field in fields(ClockSegment))]
    return pd.DataFrame(rows, columns=columns).replace([-np.inf, np.inf], np.nan)


def read_clocks(decisions: Path, session: str) -> Clocks:
    """One session's clocks, each in both directions; none if the file is absent."""
    path = find_table(decisions / "clocks")
    if not path:
        return {}
    table = read_table(path, [*_KEYS, "offset_s", "drift_ppm"])
    rows = pd.concat(
        [
            *(table.text(name, required=True).map(column_key) for name in _KEYS[1:]),
            *(table.numbers(name, required=True) for name in ("offset_s", "drift_ppm")),
            table.text("method").replace("", "stated"),
            table.numbers("error_s"),
            table.numbers("start_s").fillna(-np.inf),
            table.numbers("end_s").fillna(np.inf),
        ],
        axis=1,
    )[table.text("session", required=True).map(name_key) == name_key(session)]
    clocks: Clocks = {}
    for row, source, target, *values in rows.itertuples():
        segment = ClockSegment(*values)
        for name in {source, target} - set(STREAMS):
            raise table.error(row, f"there is no stream '{name}'. {suggestion(name, STREAMS)}")
        if abs(segment.drift_ppm) > _MAX_DRIFT_PPM or segment.start_s >= segment.end_s:
            raise table.error(row, "its drift or its span is impossible. Correct or remove it.")
        clock = Clock((*clocks.get((source, target), Clock(())).segments, segment))
        clocks |= {(source, target): clock, (target, source): clock.inverse()}
    return clocks
