"""Figures of an annotation evaluation, drawn from its tables."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from intraop.report.marks import label_columns
from intraop.report.model_figures import residuals_figure
from intraop.report.style import GREY, colour, new_figure, plain


def annotation_figures(tables: Mapping[str, pd.DataFrame]) -> dict[str, Figure]:
    """Every figure that the tables allow, by a name fit for a file."""
    figures = {
        "icc": icc_figure(tables["icc"]),
        "errors": errors_figure(tables["errors"]),
        "forest": forest_figure(tables["differences"]),
    }
    if len(tables["equivalence"]):
        figures["equivalence"] = equivalence_figure(tables["equivalence"])
    for (truth, scale), rows in tables["residuals"].groupby(["truth", "scale"], sort=False):
        name = f"residuals {truth} {scale}".replace("±", "").replace(" ", "_")
        figures[name] = residuals_figure(rows, f"Error from {truth} ({scale})")
    return figures


def icc_figure(icc: pd.DataFrame) -> Figure:
    """ICC(3,k) and its 95% interval for each group and axis."""
    groups = list(icc["group"].unique())
    width_in = max(4.0, 1.2 + 1.2 * len(groups))
    figure, ((axis,),) = new_figure(size_in=(width_in, 3.0))
    for number, (name, rows) in enumerate(icc.groupby("axis")):
        x = pd.Index(groups).get_indexer(rows["group"]) + 0.24 * (number - 0.5)
        value, low, high = rows[["icc", "ci_low", "ci_high"]].to_numpy(float).T
        axis.vlines(x, low, high, color=colour(number))
        axis.plot(x, value, "os"[number], color=colour(number), ms=5, label=name)
    axis.set_ylim(top=1 + 0.02 * (1 - axis.get_ylim()[0]))
    axis.set_ylabel("ICC(3,k) with 95% interval", size=9)
    label_columns(axis, groups, width_in - 0.8)
    figure.legend(loc="outside upper right", ncols=2, frameon=False, fontsize=9)
    return figure


def errors_figure(errors: pd.DataFrame) -> Figure:
    """Violins of each group's errors, with quartiles, median and outliers; one row per truth."""
    groups, truths = list(errors["group"].unique()), errors["truth"].unique()
    width_in = max(4.5, 1.2 + 1.1 * len(groups))
    size_in = (width_in, 0.7 + 2.3 * len(truths))
    figure, axes = new_figure(len(truths), size_in=size_in, sharex=True, sharey=True)
    for axis, truth in zip(axes.flat, truths, strict=True):
        for group, rows in errors[errors["truth"] == truth].groupby("group"):
            values, place = rows["error_px"].to_numpy(), groups.index(group)
            if np.ptp(values) > 0:
                (body,) = axis.violinplot(values, [place], widths=0.8, showextrema=False)["bodies"]
                body.set(facecolor=colour(0), alpha=0.3)
            axis.boxplot(
                values,
                positions=[place],
                widths=0.14,
                manage_ticks=False,
                showcaps=False,
                medianprops={"color": colour(4), "lw": 1.8},
                flierprops={"ms": 2.5, "mew": 0.5},
            )
        axis.set_ylabel(f"Error from\n{truth} (px)", size=9)
    axes[0, 0].set_ylim(bottom=0)
    label_columns(axes[-1, 0], groups, width_in - 0.8)
    return figure


def forest_figure(differences: pd.DataFrame, scale: str = "box-cox") -> Figure:
    """Each group's estimated difference in error from the reference, with its corrected p."""
    table = differences[differences["scale"] == scale]
    figure, panels = _panels(table, "Error minus that of {} (px), with 95% interval")
    for axis, rows in panels:
        notes = [f"p (BH) {'< 0.001' if p < 0.001 else f'= {p:.3f}'}" for p in rows["p_bh"]]
        _intervals(axis, rows, ["difference_px", "ci_low_px", "ci_high_px"], notes)
    return figure


def equivalence_figure(equivalence: pd.DataFrame) -> Figure:
    """Each method's ratio and its 90% interval, against the region of equivalence."""
    label = "Median error minus that of {}, in margins, with 90% interval"
    figure, panels = _panels(equivalence, label)
    for axis, rows in panels:
        axis.axvspan(-1, 1, color=colour(2), alpha=0.12, lw=0)
        notes = ["equivalent" if found else "not shown equivalent" for found in rows["equivalent"]]
        _intervals(axis, rows, ["ratio", "ci_low", "ci_high"], notes)
    return figure


def _panels(table: pd.DataFrame, label: str) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    """A figure with one panel for each truth, and each panel's rows."""
    by_truth = dict(list(table.groupby("truth", sort=False)))
    height_in = 0.7 + 0.5 * len(by_truth) + 0.27 * len(table)
    figure, axes = new_figure(len(by_truth), size_in=(7.0, height_in), sharex=True)
    for axis, truth in zip(axes.flat, by_truth, strict=True):
        axis.set_title(f"Against {truth}", size=9, loc="left")
    axes[-1, 0].set_xlabel(label.format(plain(table["reference"].iloc[0])), size=9)
    return figure, zip(axes.flat, by_truth.values(), strict=True)


def _intervals(axis: Axes, rows: pd.DataFrame, columns: list[str], notes: list[str]) -> None:
    value, low, high = rows[columns].to_numpy(float).T
    places = np.arange(len(rows))
    axis.axvline(0, color=GREY, lw=0.8)
    axis.hlines(places, low, high, color=colour(0))
    axis.plot(value, places, "o", color=colour(0), ms=5)
    axis.set_yticks(places, [plain(name) for name in rows["group"].fillna("")])
    axis.set_ylim(len(rows) - 0.5, -0.5)
    for place, note in enumerate(notes):
        note = "not estimated" if np.isnan(value[place]) else note
        axis.text(1.02, place, note, size=8, va="center", transform=axis.get_yaxis_transform())
