"""The table of videos and tracks that a preference survey is built from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intraop.datamodel.errors import InputError
from intraop.io.sessions import typed_path
from intraop.io.tables import read_table
from intraop.io.times import seconds, time_headers

_ALIASES = {"start_s": time_headers("start"), "end_s": time_headers("end")}


@dataclass(frozen=True)
class SurveyVideo:
    video: Path
    start_s: float
    end_s: float
    """Clips are taken between these times."""
    tracks: dict[str, Path]
    """By method, in the order of the columns."""


def read_survey_videos(path: Path | str) -> list[SurveyVideo]:
    """`video`, optional `start_s` and `end_s`, and a column of track files for each method."""
    table = read_table(path, ["video"], _ALIASES)
    methods = [name for name in table.cells if name not in ("video", *_ALIASES)]
    if not methods or table.cells.empty:
        raise InputError(
            "it needs a row for each video, and beside 'video' a column of track files for each "
            "method, such as 'hotspot' and 'tips'.",
            path,
        )
    starts_s, ends_s = seconds(table, "start_s").fillna(0), seconds(table, "end_s").fillna(np.inf)
    rows = []
    for row in table.cells.index:
        if not 0 <= starts_s[row] < ends_s[row]:
            raise table.error(row, "'start_s' must be 0 or more, and before 'end_s'.")
        paths = {}
        for name in ("video", *methods):
            file = typed_path(typed := table.text(name)[row], table.path.parent)
            if file is None or not file.exists():
                advice = (
                    "Every column but 'start_s' and 'end_s' holds paths, from the table's folder."
                )
                raise table.error(row, f"'{name}' is '{typed}', which is no file. {advice}")
            paths[name] = file
        rows.append(SurveyVideo(paths.pop("video"), starts_s[row], ends_s[row], paths))
    return rows
