"""What a study reports beside its comparisons: summaries, primary outcomes and checks."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.datamodel.settings.design import Outcome
from intraop.stats.comparison import Design, compare, comparison_table
from intraop.stats.multiplicity import holm
from intraop.stats.tidy import in_order, text, tidy


def summarise(metrics: pd.DataFrame) -> pd.DataFrame:
    """`n, mean, sd, median, q1, q3, min, max` by metric, phase and condition.

    Missing values are not counted. Quartiles are R's default (type 7).
    """
    table = tidy(metrics)
    keys = ["metric", "phase", "condition"]
    groups = table.astype({key: pd.CategoricalDtype(table[key].unique()) for key in keys})
    grouped = groups.groupby(keys, observed=True)
    values = grouped["value"]
    columns = {
        "n": values.count(),
        "mean": values.mean(),
        "sd": values.std(),
        "median": values.median(),
        "q1": values.quantile(0.25),
        "q3": values.quantile(0.75),
        "min": values.min(),
        "max": values.max(),
        "unit": grouped["unit"].first(),
    }
    return pd.DataFrame(columns).reset_index().astype(dict.fromkeys(keys, str))


def primary_outcomes(comparisons: pd.DataFrame, outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """The declared outcomes' rows of `comparisons`, with `p_holm` over all of them as one family.

    An outcome that could not be tested keeps a row, and its place in the family: losing data
    never makes the others easier to confirm.
    """
    rows = comparisons.to_dict("records")
    chosen: dict[object, dict] = {}
    for outcome in outcomes:
        found = {
            place: row
            for place, row in enumerate(rows)
            if name_key(row["metric"]) == name_key(outcome.metric)
            and (outcome.phase is None or name_key(row["phase"]) == name_key(outcome.phase))
        }
        note = "not among the comparisons: check the metric and phase under [design] primary"
        absent = {"metric": outcome.metric, "phase": outcome.phase or "", "note": note}
        chosen.update(found.items() or [(outcome, absent)])
    family = pd.DataFrame(list(chosen.values()), columns=comparisons.columns)
    p = family["p"].astype(float)
    return family.assign(p_holm=np.where(p.isna(), np.nan, holm(p.fillna(1.0))))


def leave_one_out(
    metrics: pd.DataFrame,
    reference: str,
    by: str = "surgeon",
    *,
    paired: bool = True,
    seed: int = 0,
) -> pd.DataFrame:
    """The comparisons again without each surgeon in turn, who is named in `left_out`.

    A pair goes if either of its operations was that surgeon's. The table is empty unless there are
    two or more surgeons.
    """
    if by not in metrics:
        raise InputError(f"the table has no column '{by}' to leave out by. Add it.")
    design = Design(metrics, reference, paired)
    labels, subjects = text(design.rows[by]), design.rows["subject"]
    names = in_order(labels)
    tests = [
        (name, row)
        for name in (names if len(names) > 1 else [])
        for row in design.tests(seed, without=frozenset(subjects[labels == name]))
    ]
    table = comparison_table([row for _, row in tests], paired)
    table.insert(0, "left_out", [name for name, _ in tests])
    return table


def confounds(
    table: pd.DataFrame, reference: str, *, paired: bool = True, seed: int = 0
) -> pd.DataFrame:
    """Compare the conditions on what could confound them, such as phase length and data loss.

    The columns are those of `compare` without `p_holm`, since a correction would hide an
    imbalance, and with `difference_percent`, relative to the reference's mean.
    """
    tests = compare(table, reference, paired=paired, seed=seed).table.drop(columns="p_holm")
    baseline = tests["mean_reference"].abs()
    percent = 100 * tests["difference"] / baseline.where(baseline > 0)
    tests.insert(list(tests.columns).index("ci_high") + 1, "difference_percent", percent)
    return tests
