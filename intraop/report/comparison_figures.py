"""Figures of a study's comparisons: every pair by phase, and the results without each surgeon."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from intraop.report.marks import STARS_KEY, condition_colours, label_columns, labels, stars
from intraop.report.style import GREY, colour, new_figure, plain


def paired_figure(
    metrics: pd.DataFrame,
    comparisons: pd.DataFrame | None = None,
    reference: str | None = None,
    *,
    title: str | None = None,
) -> Figure:
    """One metric's rows of metrics.csv: every value by phase and condition, and their means.

    Lines join the operations of a pair, unless `comparisons` came from an unpaired design. Stars
    mark `p_holm`. A bar is the mean, over the complete pairs where there are pairs.
    """
    metric = next(iter(metrics["metric"]), "")
    rows = pd.DataFrame({name: labels(metrics, name) for name in ("phase", "condition", "pair")})
    phases, names = list(rows["phase"].unique()), condition_colours(rows["condition"], reference)
    width_in = float(np.clip(1.4 + 0.45 * len(phases) * max(len(names), 2), 4.2, 12))
    figure, ((axis,),) = new_figure(size_in=(width_in, 3.2))
    step = 0.8 / max(len(names), 1)
    offsets = {name: step * (place - (len(names) - 1) / 2) for place, name in enumerate(names)}
    rows["x"] = pd.Index(phases).get_indexer(rows["phase"]) + rows["condition"].map(offsets)
    rows["value"] = metrics["value"].astype(float)
    rows = rows.dropna(subset="value")
    tests = (
        []
        if comparisons is None
        else comparisons[comparisons["metric"] == metric].to_dict("records")
    )
    tests = [test for test in tests if test["phase"] in phases and test["condition"] in offsets]

    shown = rows["x"].to_numpy(float)
    unpaired = comparisons is not None and "n_condition" in comparisons
    if not unpaired and _join_pairs(axis, rows):
        means = rows[rows.duplicated(["phase", "pair"], keep=False) & (rows["pair"] != "")]
        if reference in names:  # with three conditions, a pair can lack just the reference
            anchored = (means["condition"] == reference).groupby([means["phase"], means["pair"]])
            means = means[anchored.transform("any")]
    else:
        # Without lines to follow, spread the points so that equal values stay visible.
        shown = shown + 0.4 * step * (np.arange(len(rows)) * 0.618 % 1 - 0.5)
        means = rows
    for name, shade in names.items():
        own = (rows["condition"] == name).to_numpy()
        style = {"color": shade, "ms": 4, "mew": 0, "alpha": 0.8}
        axis.plot(shown[own], rows["value"][own], "o", label=plain(name or "no condition"), **style)
    bars = means.groupby("x")["value"].mean()
    axis.hlines(bars, bars.index - 0.3 * step, bars.index + 0.3 * step, "black", lw=1.6, zorder=3)
    for test in tests:
        if mark := stars(test["p_holm"]):
            x = phases.index(test["phase"]) + (offsets[test["condition"]] if len(names) > 2 else 0)
            axis.text(x, 0.93, mark, ha="center", size=13, transform=axis.get_xaxis_transform())

    if rows.empty:
        axis.text(0.5, 0.5, "No values", ha="center", color=GREY, transform=axis.transAxes)
    if any(names):
        figure.legend(loc="outside upper right", ncols=4, frameon=False, fontsize=9)
    if tests:
        axis.set_xlabel(f"Bars are means. Holm-corrected: {STARS_KEY}", size=7.5, color=GREY)
    unit = next(filter(None, labels(metrics, "unit")), "")
    axis.set_ylabel(plain((title or metric) + (f" ({unit})" if unit else "")), size=9)
    axis.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.margins(y=0.12)
    label_columns(axis, phases, width_in - 0.8)
    return figure


def _join_pairs(axis: Axes, rows: pd.DataFrame) -> bool:
    """Draw a line through each pair in each phase, and say whether there was any."""
    ordered = rows[rows["pair"] != ""].sort_values(["phase", "pair", "x"])
    keys, points = ordered[["phase", "pair"]].to_numpy(), ordered[["x", "value"]].to_numpy(float)
    joined = (keys[1:] == keys[:-1]).all(axis=1) & (points[1:, 0] > points[:-1, 0])
    segments = list(np.stack([points[:-1], points[1:]], axis=1)[joined])
    axis.add_collection(LineCollection(segments, colors=GREY, linewidths=0.6, alpha=0.5, zorder=1))
    return bool(segments)


def leave_one_out_figure(left_out: pd.DataFrame, comparisons: pd.DataFrame) -> Figure:
    """Each row of `comparisons` beside the same difference without each surgeon.

    Pass the rows that matter, such as the primary outcomes or one metric. Several metrics are
    drawn as effect sizes, since their units differ. A filled mark has an uncorrected p below 0.05.
    """
    keys = ["metric", "phase", "condition"]
    whole = comparisons.dropna(subset="difference").reset_index(drop=True)
    size = "d" if "d" in whole else "dz"
    measure = "difference" if whole["metric"].nunique() == 1 else size
    figure, ((axis,),) = new_figure(size_in=(7.0, 1.5 + 0.3 * max(len(whole), 2)))
    parts = left_out.merge(whole[keys].reset_index(names="place"), on=keys)
    surgeons = list(left_out["left_out"].unique())
    series = [("All", whole.assign(place=whole.index), "black", "D")] + [
        (
            f"Without {name}",
            parts[parts["left_out"] == name],
            colour(number),
            "o^sv"[number // 6 % 4],
        )
        for number, name in enumerate(surgeons)
    ]
    axis.axvline(0, color=GREY, lw=0.8)
    for number, (name, rows, shade, marker) in enumerate(series):
        y, found = rows["place"] + 0.6 * (number / len(series) - 0.4), rows["p"] < 0.05
        style = {"color": shade, "marker": marker, "ls": "", "ms": 4.5}
        axis.plot(rows[measure][found], y[found], label=plain(name), **style)
        axis.plot(rows[measure][~found], y[~found], mfc="none", **style)
    named = keys if whole["condition"].nunique() > 1 else keys[:2]
    axis.set_yticks(whole.index, [plain(", ".join(row)) for row in whole[named].to_numpy()])
    axis.set_ylim(max(len(whole), 1) - 0.5, -0.5)
    what = "Difference" if measure == "difference" else f"Effect size ({size})"
    axis.set_xlabel(f"{what} from the reference; filled where the uncorrected p < 0.05", size=9)
    if len(series) <= 13:
        figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    return figure
