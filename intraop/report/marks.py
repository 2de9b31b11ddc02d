"""What the figures of statistics share."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from intraop.datamodel.names import name_key
from intraop.report.style import colour, plain

STARS_KEY = "* p < 0.05, ** p < 0.01, *** p < 0.001"


def stars(p: float) -> str:
    """Empty for a p that is missing or not below 0.05."""
    return "*" * sum(bool(p < level) for level in (0.05, 0.01, 0.001))


def labels(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as text, empty where it or a value is missing."""
    if column not in table:
        return pd.Series("", table.index)
    return table[column].astype(object).fillna("").astype(str)


def condition_colours(conditions: pd.Series, reference: str | None) -> dict[str, str]:
    """The conditions, reference first. Its colour is kept for it even where it is absent."""
    names = list(conditions.unique())
    first = [name for name in names if name_key(name) == name_key(reference)]
    ordered = enumerate(dict.fromkeys(first + names), start=int(bool(reference) and not first))
    return {name: colour(number) for number, name in ordered}


def label_columns(axis: Axes, names: Sequence[str], width_in: float) -> None:
    """Name the places 0, 1, ... along x, slanted if they would otherwise touch."""
    crowded = max(map(len, names), default=0) * len(names) > 12 * width_in
    slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_xticks(range(len(names)), [plain(name) for name in names], **slant)  # type: ignore[arg-type]
    axis.set_xlim(-0.6, len(names) - 0.4)
