"""How near an aligned track is to the truth."""

import numpy as np
import pandas as pd


def score_mapping(track: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """Compare row by row. Both tables have `time_s` in session time.

    `mapped` is the share of truly on-screen samples that were mapped, and `false_on` the share of
    the others that were. The errors and `right_monitor` are over the samples rightly mapped;
    `clock_ms` is the largest over all samples, and `scale_error` the 99th percentile.
    """
    if len(track) != len(truth):
        raise ValueError("The track and the truth must have the same samples.")
    shown, called = (table["status"] == "on_screen" for table in (truth, track))
    found, true = track[shown & called], truth[shown & called]
    error_deg = np.hypot(found["x_px"] - true["x_px"], found["y_px"] - true["y_px"])
    error_deg /= true["px_per_deg"]
    return {
        "mapped": called[shown].mean(),
        "median_deg": error_deg.median(),
        "p95_deg": error_deg.quantile(0.95),
        "clock_ms": 1000 * (track["time_s"] - truth["time_s"]).abs().max(),
        "right_monitor": (found["monitor"] == true["monitor"]).mean(),
        "false_on": called[~shown].sum() / max((~shown).sum(), 1),
        "scale_error": (found["px_per_deg"] / true["px_per_deg"] - 1).abs().quantile(0.99),
    }
