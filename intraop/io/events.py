"""Events that a user noted, such as spoken instructions."""

from pathlib import Path

import pandas as pd

from intraop.io.tables import read_table
from intraop.io.times import boris_offset_s, seconds, time_headers

_ALIASES = {
    "time_s": time_headers("time", "onset", "start", "timestamp"),
    "event": ["events", "event_name", "label", "behavior", "behaviour", "trial_type", "marker"],
}


def read_events(path: Path | str) -> pd.DataFrame:
    """`time_s, event` in time order. Names that differ only in case take the first spelling."""
    table = read_table(path, ["time_s", "event"], _ALIASES)
    names = table.labels("event", required=True)
    time_s = seconds(table, "time_s", required=True, about="event '" + names + "'")
    events = pd.DataFrame({"time_s": time_s - boris_offset_s(table), "event": names})
    # BORIS writes a second row when a state ends.
    ends = pd.concat([table.text("status"), table.text("behavior_type")], axis=1)
    events = events[~(ends == "STOP").any(axis=1)]
    return events.sort_values("time_s", kind="stable").reset_index(drop=True)
