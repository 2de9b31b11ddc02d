"""Diagnostics of a mixed model."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from intraop.report.style import GREY, colour, new_figure, plain

_MAX_VECTOR_POINTS = 2000


def residuals_figure(residuals: pd.DataFrame, title: str = "") -> Figure:
    """One model's `fitted` and `residual`: against each other, as a histogram and as a Q-Q plot."""
    values = residuals["residual"].to_numpy(float)
    # Fixed margins: a report draws one of these for each metric, and layout is most of the cost.
    margins = {"left": 0.09, "right": 0.985, "bottom": 0.19, "top": 0.88, "wspace": 0.1}
    figure, axes = new_figure(1, 3, size_in=(8.0, 2.5), sharey=True, gridspec_kw=margins)
    figure.set_layout_engine("none")
    spread, histogram, quantiles = axes.flat
    dots = {"ms": 2.5, "mew": 0, "alpha": 0.6, "color": colour(0)}
    dots["rasterized"] = len(values) > _MAX_VECTOR_POINTS
    spread.axhline(0, color=GREY, lw=0.8)
    spread.plot(residuals["fitted"], values, "o", **dots)
    if len(values):
        counts, edges = np.histogram(values, bins=min(40, int(np.sqrt(len(values))) + 1))
        histogram.stairs(counts, edges, orientation="horizontal", fill=True, color=colour(0))
        normal = ndtri((np.arange(len(values)) + 0.5) / len(values))
        # The line through the quartiles, as R's qqline draws it.
        line = np.polyfit(ndtri([0.25, 0.75]), np.quantile(values, [0.25, 0.75]), 1)
        quantiles.plot(normal[[0, -1]], np.polyval(line, normal[[0, -1]]), color=GREY, lw=0.8)
        quantiles.plot(normal, np.sort(values), "o", **dots)
    names = ["Fitted value", "Count", "Normal quantile"]
    for axis, name in zip(axes.flat, names, strict=True):
        axis.set_xlabel(name, size=9)
        axis.xaxis.set_major_locator(MaxNLocator(4))
    spread.yaxis.set_major_locator(MaxNLocator(4))
    spread.set_ylabel("Residual", size=9)
    title = title or ", ".join(residuals["metric"].unique() if "metric" in residuals else [])
    figure.text(0.09, 0.92, plain(title), size=10)
    return figure
