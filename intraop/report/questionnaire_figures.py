"""The SURG-TLX radar charts, and the utility ratings."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from intraop.datamodel.questionnaires import DIMENSIONS, subscale_metric
from intraop.report.comparison_figures import paired_figure
from intraop.report.marks import STARS_KEY, condition_colours, labels, stars
from intraop.report.style import GREY, new_figure, plain

_ANGLES = np.linspace(0, 2 * np.pi, len(DIMENSIONS) + 1)
_SPOKES = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])  # clockwise from the top, closed


def radar_figure(
    metrics: pd.DataFrame,
    comparisons: pd.DataFrame | None = None,
    reference: str | None = None,
    *,
    scale: tuple[float, float] | None = None,
) -> Figure:
    """Each condition's mean SURG-TLX subscales, unweighted and weighted, from metrics.csv.

    `scale` is the declared range of the ratings. Stars mark a subscale's own test, which is not
    corrected over subscales. Without weights there is only the first chart.
    """
    rows = metrics.assign(condition=labels(metrics, "condition"))
    names = condition_colours(rows["condition"], reference)
    means = rows.pivot_table("value", "metric", "condition").reindex(columns=list(names))
    charts = {
        title: [subscale_metric(name, weighted=weighted) for name in DIMENSIONS]
        for title, weighted in [
            ("Unweighted (rating)", False),
            ("Weighted (weight × rating)", True),
        ]
    }
    drawn = [title for title, subscales in charts.items() if means.index.isin(subscales).any()]
    drawn = drawn or list(charts)[:1]
    figure, axes = new_figure(1, len(drawn), size_in=(4.2 * len(drawn), 4.0))
    for number, (axis, title) in enumerate(zip(axes.flat, drawn, strict=True)):
        _radar(axis, means.reindex(charts[title]), names, None if number else scale, comparisons)
        axis.set_title(title, size=10)
    if any(names):
        handles, texts = axes[0, 0].get_legend_handles_labels()
        figure.legend(handles, texts, loc="outside upper right", ncols=4, frameon=False, fontsize=9)
    if comparisons is not None and len(comparisons):
        figure.supxlabel(f"Each subscale tested on its own: {STARS_KEY}", size=7.5, color=GREY)
    return figure


def _radar(
    axis: Axes,
    means: pd.DataFrame,
    colours: dict[str, str],
    scale: tuple[float, float] | None,
    comparisons: pd.DataFrame | None,
) -> None:
    values = means.to_numpy(float)
    known = values[np.isfinite(values)]
    low, high = scale or (known.min(initial=0.0), known.max(initial=1.0))
    rings = np.asarray(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    if scale:
        rings = np.append(rings[(rings > low) & (rings < high)], high)
    else:
        low, high, rings = rings[0], rings[-1], rings[1:]
    for ring in rings:
        radius = (ring - low) / (high - low)
        axis.plot(*(radius * _SPOKES).T, color="0.85", lw=0.7)
        axis.text(0.03, radius, f"{ring:g}", size=7, color=GREY, va="top")
    for (x, y), name, metric in zip(_SPOKES, DIMENSIONS.values(), means.index, strict=False):
        tests = (
            [] if comparisons is None else comparisons["p_holm"][comparisons["metric"] == metric]
        )
        marks = [stars(p) or "n.s." for p in tests]
        mark = " / ".join(marks) if set(marks) - {"n.s."} else ""
        axis.plot([0, x], [0, y], color="0.85", lw=0.7)
        label = f"{name.replace(' ', chr(10))} {mark}".strip()
        axis.text(1.33 * x, 1.17 * y, label, size=8.5, ha="center", va="center")
    for (name, shade), column in zip(colours.items(), values.T, strict=True):
        if np.isfinite(column).any():
            outline = (_SPOKES * (np.append(column, column[0])[:, None] - low) / (high - low)).T
            axis.plot(*outline, "o-", color=shade, ms=3.5, label=plain(name or "all"))
            axis.fill(*outline, color=shade, alpha=0.12, lw=0)
    axis.set(xlim=(-1.55, 1.55), ylim=(-1.35, 1.35), aspect="equal")
    axis.set_axis_off()


def utility_figure(
    metrics: pd.DataFrame,
    reference: str | None = None,
    *,
    scale: tuple[float, float] | None = None,
) -> Figure:
    """Every `utility` rating in metrics.csv by phase, with the means, on the declared `scale`."""
    rated = metrics[(metrics["metric"] == "utility") & metrics["value"].notna()]
    figure = paired_figure(rated, None, reference, title="Utility rating")
    (axis,) = figure.axes
    axis.set_xlabel("Bars are means", size=7.5, color=GREY)
    if scale:
        margin = 0.06 * (scale[1] - scale[0])
        axis.set_ylim(scale[0] - margin, scale[1] + margin)
    return figure
