"""Anyone's table of metrics, for `intraop compare`."""

from pathlib import Path

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.io.tables import read_table

_ALIASES = {"pair": ["pair_id"], "session": ["session_id"]}


def read_metrics(path: Path | str) -> pd.DataFrame:
    """`condition, phase, metric, value`, with `pair, session, order, surgeon, unit, note` if there.

    Labels that differ only in letter case or spacing are one label. Without a column `phase` there
    is one phase, `all`.
    """
    table = read_table(path, ["condition", "metric", "value"], _ALIASES)
    if table.cells.empty:
        raise InputError("the table has a header but no rows. Check the file.", path)
    optional = ("session", "pair", "order", "surgeon")
    columns = {
        **{name: table.labels(name) for name in optional if name in table},
        "condition": table.labels("condition"),
        "phase": table.labels("phase", required=True) if "phase" in table else "all",
        "metric": table.labels("metric", required=True),
        "value": table.numbers("value"),
        **{name: table.text(name) for name in ("unit", "note") if name in table},
    }
    return pd.DataFrame(columns).reset_index(drop=True)
