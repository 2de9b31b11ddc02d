"""Tables of the camera's moves: AutoLaparo's motion labels, or times and directions."""

from pathlib import Path

import pandas as pd

from intraop.datamodel.errors import InputError, suggestion
from intraop.io.tables import column_key, read_table
from intraop.io.times import seconds, time_headers

_MOTIONS = ("static", "up", "down", "left", "right", "zoom_in", "zoom_out")
"""In the order of AutoLaparo's numbers."""
_PANS = _MOTIONS[1:5]
_AUTOLAPARO_ONSET_S = 5.0
_ALIASES = {
    "direction": ["label", "motion", "motion_label", "move"],
    "clip": ["clip_name", "clip_id", "video"],
    "time_s": time_headers("time", "start", "onset"),
}


def read_camera_moves(path: Path | str) -> pd.DataFrame:
    """`clip, time_s, direction` for each pan; rests and zooms are left out.

    With a `clip` column, times are optional and default to AutoLaparo's 5 s. Without one, the
    moves are those of one video and `clip` is empty.
    """
    table = read_table(path, ["direction"], _ALIASES)
    if "clip" not in table and "time_s" not in table:
        raise InputError("the table needs a column 'time_s', or 'clip' for 10 s clips.", path)
    names = {name: name for name in _MOTIONS} | {str(n): name for n, name in enumerate(_MOTIONS)}
    typed = table.text("direction", required=True)
    directions = typed.str.replace(r"^(\d)[.,]0+$", r"\1", regex=True).map(column_key).map(names)
    if directions.isna().any():
        row = directions.isna().idxmax()
        raise table.error(row, f"'{typed[row]}' is no motion. {suggestion(typed[row], _MOTIONS)}")
    moves = pd.DataFrame(
        {
            "clip": table.text("clip", required="clip" in table),
            "time_s": seconds(table, "time_s", True) if "time_s" in table else _AUTOLAPARO_ONSET_S,
            "direction": directions,
        }
    ).drop_duplicates()
    if (repeated := moves.duplicated(["clip", "time_s"])).any():
        raise table.error(repeated.idxmax(), "an earlier row gives this move another direction.")
    if not directions.isin(_PANS).any():
        raise InputError("the table lists no move up, down, left or right.", path)
    return moves[moves["direction"].isin(_PANS)].reset_index(drop=True)
