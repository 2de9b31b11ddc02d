"""Lag profiles and distances across sessions. Conditions are never pooled.

With auto-framing the prediction drives what the surgeon sees, so its lag means something else.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from intraop.datamodel.candidates import ASSISTANT, CENTRE
from intraop.datamodel.errors import InputError
from intraop.stats.multiplicity import holm
from intraop.stats.ranks import wilcoxon

_GROUP = ["condition", "phase", "candidate"]
_TEST_COLUMNS = [
    *_GROUP,
    *["measure", "comparator", "n_sessions", "median_candidate", "median_comparator"],
    *["median_advantage", "statistic", "p"],
]


def mean_profiles(profiles: pd.DataFrame) -> pd.DataFrame:
    """The mean profile of each condition, phase and candidate, with every session weighing alike.

    Columns: `condition, phase, candidate, lag_s, recurrence_rate, sem, low, high, n_sessions`,
    where `low` and `high` are the mean ± 1.96 SEM (NaN for one session).
    """
    rates = _labelled(profiles).groupby([*_GROUP, "lag_s"], sort=False)["recurrence_rate"]
    means = rates.agg(recurrence_rate="mean", sem="sem", n_sessions="count").reset_index()
    means["low"] = means["recurrence_rate"] - 1.96 * means["sem"]
    means["high"] = means["recurrence_rate"] + 1.96 * means["sem"]
    return means[[*_GROUP, "lag_s", "recurrence_rate", "sem", "low", "high", "n_sessions"]]


def lag_tests(summary: pd.DataFrame, distances: pd.DataFrame) -> pd.DataFrame:
    """Exact two-sided Wilcoxon tests over sessions, under one Holm correction per condition.

    In each phase, each prediction's centroid lag is tested against the assistant's, and its
    distance from gaze against the assistant's and the centre's. `measure` is `centroid_lag_s` or
    `distance_px`. `median_advantage` is the median of comparator less candidate, so it is positive
    when the prediction is earlier or nearer. Sessions that lack either value are left out.
    """
    rows = [
        (*keys, *_tested(values.dropna().to_numpy(dtype=float)))
        for keys, values in (*_lag_pairs(summary), *_distance_pairs(distances))
    ]
    tests = pd.DataFrame(rows, columns=_TEST_COLUMNS)
    tests["p_holm"] = tests.groupby("condition")["p"].transform(holm).astype(float)
    order = tests.groupby(_GROUP, sort=False).ngroup()
    return tests.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    if "condition" not in table:
        raise InputError("the table has no 'condition'. Add it, empty if the study has only one.")
    return table.assign(condition=table["condition"].astype(object).fillna(""))


def _predictions(table: pd.DataFrame) -> pd.DataFrame:
    return table[~table["candidate"].isin([ASSISTANT, CENTRE])]


def _lag_pairs(summary: pd.DataFrame) -> Iterator[tuple[tuple, pd.DataFrame]]:
    if summary.empty:
        return
    summary = _labelled(summary)
    assistant = summary.loc[
        summary["candidate"] == ASSISTANT, ["session", "phase", "centroid_lag_s"]
    ]
    both = _predictions(summary).merge(assistant, on=["session", "phase"], suffixes=("", "_other"))
    for keys, rows in both.groupby(_GROUP, sort=False):
        yield (*keys, "centroid_lag_s", ASSISTANT), rows[["centroid_lag_s", "centroid_lag_s_other"]]


def _distance_pairs(distances: pd.DataFrame) -> Iterator[tuple[tuple, pd.DataFrame]]:
    if distances.empty:
        return
    groups = _predictions(_labelled(distances)).groupby([*_GROUP, "comparator"], sort=False)
    for (*keys, comparator), rows in groups:
        yield (*keys, "distance_px", comparator), rows[["candidate_px", "comparator_px"]]


def _tested(pairs: np.ndarray) -> tuple:
    own, other = pairs.T
    medians = np.median([own, other, other - own], axis=1) if len(pairs) else [np.nan] * 3
    test = wilcoxon(other, own)
    return len(pairs), *medians, test.statistic, test.p
