"""Comparisons as a journal prints them."""

import math
from typing import Any

import pandas as pd

from intraop.datamodel.questionnaires import DIMENSIONS, subscale_metric

METRIC_NAMES = {
    "tar": "Theta/alpha ratio",
    "ei": "Engagement index",
    "oa": "Occipital alpha power",
    "ipa": "Index of pupillary activity",
    "pupil_mm": "Pupil diameter",
    "screen_brightness": "Screen brightness",
    "sge": "Stationary gaze entropy",
    "gte": "Gaze transition entropy",
    "blink_rate": "Blink rate",
    "sge_video": "Stationary entropy over the video",
    "gte_video": "Transition entropy over the video",
    "assistive_dwell": "Time on the assistive monitor",
    "instructions": "Verbal instructions",
    "instruction_rate": "Instruction rate",
    "utility": "Utility",
    "surg_tlx": "SURG-TLX",
    "surg_tlx_unweighted": "SURG-TLX, unweighted",
    "phase_length_s": "Phase length",
    "eeg_lost": "EEG lost",
    "gaze_lost": "Gaze lost",
} | {
    subscale_metric(dimension, weighted=weighted): name + (", weighted" if weighted else "")
    for weighted in (False, True)
    for dimension, name in DIMENSIONS.items()
}
_SELF_EVIDENT_UNITS = {"", "ratio", "count", "points", "weighted points"}


def paper_table(tests: pd.DataFrame) -> pd.DataFrame:
    """Rows of comparisons.csv that have values, as text rounded to their metric's precision."""
    tests = tests.dropna(subset="difference")
    several = tests["condition"].nunique() > 1
    spreads = tests[["sd_condition", "sd_reference"]].max(axis=1).groupby(tests["metric"]).median()
    rows = [
        _row(test, _decimals(spreads[test["metric"]]), several) for test in tests.to_dict("records")
    ]
    return pd.DataFrame(rows, dtype=str)


def caption(tests: pd.DataFrame, family: str) -> str:
    paired = "n_condition" not in tests
    test = "sign-flip test over n pairs" if paired else "two-sample permutation test"
    return (
        "Mean (SD) under each condition, and their difference with its 95% interval. "
        f"p is the two-sided {test}; Holm's correction is over {family}."
    )


def _row(test: dict[Any, Any], decimals: int, several: bool) -> dict[str, str]:
    def fixed(column: str, places: int = decimals) -> str:
        value = test[column]
        return "" if pd.isna(value) else f"{round(value, places) + 0.0:.{places}f}"

    def mean_sd(side: str) -> str:
        sd = fixed(f"sd_{side}")
        return fixed(f"mean_{side}") + (f" ({sd})" if sd else "")

    unit = "" if test["unit"] in _SELF_EVIDENT_UNITS else f" ({test['unit']})"
    interval = f" [{fixed('ci_low')}, {fixed('ci_high')}]" if fixed("ci_low") else ""
    paired = "n_condition" not in test
    size = "dz" if paired else "d"
    row = {
        "Metric": METRIC_NAMES.get(test["metric"], test["metric"]) + unit,
        "Phase": test["phase"],
    }
    row |= {"Condition": test["condition"]} if several else {}
    row["n"] = fixed("n_pairs", 0) if paired else f"{test['n_reference']}, {test['n_condition']}"
    row[f"{test['reference']}, mean (SD)"] = mean_sd("reference")
    row[f"{'Condition' if several else test['condition']}, mean (SD)"] = mean_sd("condition")
    row |= {"Difference [95% CI]": fixed("difference") + interval, size: fixed(size, 2)}
    headings = {"p": "p", "p_holm": "Holm p"}
    return row | {heading: _p(test[name]) for name, heading in headings.items() if name in test}


def _decimals(spread: float) -> int:
    """Enough for two digits of the standard deviation."""
    return max(0, 1 - math.floor(math.log10(spread))) if spread > 1e-9 else 2


def _p(p: float) -> str:
    if pd.isna(p):
        return ""
    # Rounding must not carry a value across the usual threshold.
    return "<0.001" if p < 0.001 else f"{p:.4f}" if round(p, 3) == 0.05 else f"{p:.3f}"
