"""Figures for judging an alignment."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from intraop.datamodel.alignment import STATUSES
from intraop.report.style import COLOURS, GREY, colour, new_figure, plain

_STATUS_COLOURS = (COLOURS[0], COLOURS[5], GREY, COLOURS[1])
_SHOWN_MS = 100


def residual_figure(residuals: Mapping[str, pd.DataFrame]) -> Figure:
    """A row for each named stream: its matches' `residual_s` against `time_s`.

    A sawtooth one frame high is right for video: it is the two frame rates beating.
    """
    figure, axes = new_figure(len(residuals), size_in=(7, 0.6 + 1.7 * len(residuals)))
    for number, (axis, (name, table)) in enumerate(zip(axes[:, 0], residuals.items(), strict=True)):
        minutes, residual_ms = table["time_s"] / 60, 1000 * table["residual_s"]
        beyond = residual_ms.abs() > _SHOWN_MS
        axis.axhline(0, color=GREY, linewidth=0.8)
        axis.plot(
            minutes[~beyond],
            residual_ms[~beyond],
            ".",
            markersize=3,
            color=colour(number),
            rasterized=len(table) > 2000,
        )
        axis.plot(
            minutes[beyond], _SHOWN_MS * np.sign(residual_ms[beyond]), "x", markersize=4, color=GREY
        )
        outside = f", {beyond.sum()} beyond ±{_SHOWN_MS} ms (×)" if beyond.any() else ""
        axis.set_title(f"{plain(name)}: {len(table)} matches{outside}", loc="left", fontsize=10)
        axis.set_ylabel("Residual (ms)")
    axes[-1, 0].set_xlabel("Recording time (min)")
    return figure


def coverage_figure(shares: Mapping[str, Mapping[str, float]]) -> Figure:
    """A bar for each named phase, split by the shares that `coverage` gives."""
    figure, axes = new_figure(size_in=(7, 1.2 + 0.35 * len(shares)))
    axis, rows = axes[0, 0], np.arange(len(shares))
    percent = 100 * np.array([[phase[status] for status in STATUSES] for phase in shares.values()])
    for column, (status, fill) in enumerate(zip(STATUSES, _STATUS_COLOURS, strict=True)):
        left = percent[:, :column].sum(axis=1)
        axis.barh(rows, percent[:, column], left=left, color=fill, label=status.replace("_", " "))
    for row in rows[np.isnan(percent[:, 0])]:
        axis.text(1, row, "no gaze", va="center", color=GREY, fontsize=9)
    axis.set_yticks(rows, [plain(name) for name in shares])
    axis.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5), xlabel="Gaze samples (%)")
    figure.legend(loc="outside upper center", ncols=len(STATUSES), frameon=False, fontsize=9)
    return figure
