"""The tidy table that study-level statistics take: one row per session, phase and metric."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.names import name_key

LABELS = ("session", "pair", "condition", "phase", "metric", "unit", "note")
DECLARE_UNPAIRED = (
    "If the operations are not paired, say so with `paired = false` under [design] in study.toml, "
    "or --unpaired for `intraop compare`."
)


def text(column: pd.Series) -> pd.Series:
    """Labels as text, empty where missing."""
    return column.astype(object).where(column.notna(), "").astype(str).astype(object)


def tidy(metrics: pd.DataFrame, required: Sequence[str] = ()) -> pd.DataFrame:
    """A copy that has every label as text, and `value` as floats that are NaN unless finite."""
    for column in ("metric", "phase", "value", *required):
        if column not in metrics:
            raise InputError(f"the table has no column '{column}'. Add it.")
    table = metrics.reset_index(drop=True)
    try:
        values = table["value"].astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the column 'value' must hold numbers ({error}).") from error
    labels = {name: text(table[name]) if name in table else "" for name in LABELS}
    return table.assign(**labels, value=values.where(np.isfinite(values)))


def in_order(labels: pd.Series) -> list[str]:
    """The labels that are not empty, in order of first appearance."""
    return [label for label in labels.unique() if label]


def find_label(typed: object, known: Sequence[str], what: str) -> str:
    """The known label that was meant, whatever its letter case."""
    matches = [label for label in known if name_key(label) == name_key(typed)]
    if not matches:
        raise InputError(f"there is no {what} '{typed}'. {suggestion(str(typed), known)}")
    return str(typed) if str(typed) in matches else matches[0]


def conditions(table: pd.DataFrame, reference: str) -> list[str]:
    """The reference as the table spells it, then the other conditions; none if it stands alone."""
    known = in_order(table["condition"])
    if len(known) < 2:
        return []
    first = find_label(reference, known, "condition to be the reference")
    return [first, *(name for name in known if name != first)]


def with_subjects(table: pd.DataFrame, paired: bool) -> pd.DataFrame:
    """Add `subject`, the independent unit that a row belongs to, having checked the design."""
    labelled = table[table["condition"] != ""]
    if paired:
        pairs = labelled.loc[labelled["pair"] != "", ["pair", "condition"]].drop_duplicates()
        if not pairs["pair"].duplicated().any():
            raise InputError(
                "no pair has operations in two conditions. Give the operations of a pair the same "
                f"name in the column 'pair'. {DECLARE_UNPAIRED}"
            )
        subject = table["pair"]
    else:
        subject = table["session"].where(table["session"] != "", table["pair"])
        subject = subject.where(subject != "", "row " + table.index.astype(str))
    table = table.assign(subject=subject)
    placed = table[(table["condition"] != "") & (subject != "")]
    repeated = placed[placed.duplicated(["subject", "condition", "metric", "phase"])]
    if len(repeated):
        row = repeated.iloc[0]
        raise InputError(
            f"{'pair ' if paired else ''}'{row['subject']}' has more than one row of "
            f"'{row['metric']}' in phase '{row['phase']}' under condition '{row['condition']}'. "
            "Keep one, or give each operation's pair a name of its own."
        )
    return table
