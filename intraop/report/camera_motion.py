"""Where targets lay before the camera moved, and how early they foretold it."""

import pandas as pd
from matplotlib.figure import Figure

from intraop.report.style import GREY, colour, new_figure, plain


def camera_motion_figure(targets: pd.DataFrame, consistency: pd.DataFrame) -> Figure:
    """The first candidate's targets just before each move, and every candidate's consistency."""
    figure, axes = new_figure(1, 3, size_in=(10, 3.2), width_ratios=[1, 1, 1.8])
    first = targets["candidate"].iloc[0]
    latest = targets[(targets["candidate"] == first) & (targets["lead_s"] == 0)].dropna(subset="x")
    directions = ["up", "down", "left", "right"]
    for axis, name, ends in zip(axes[0], "xy", ("left to right", "top to bottom"), strict=False):
        groups = [latest.loc[latest["direction"] == way, name] for way in directions]
        axis.boxplot(groups, tick_labels=directions, medianprops={"color": colour(0)})
        axis.axhline(0, color=GREY, linewidth=0.8)
        axis.set(xlabel="Camera's next move", ylabel=f"{plain(first)} {name}, {ends}")
        axis.set_ylim((-1, 1) if name == "x" else (1, -1))
    axis = axes[0, 2]
    for number, (candidate, rows) in enumerate(consistency.groupby("candidate", sort=False)):
        lead_s, percent = rows["lead_s"], 100 * rows[["consistency", "ci_low", "ci_high"]]
        axis.plot(
            lead_s, percent["consistency"], "o-", color=colour(number), label=plain(candidate)
        )
        axis.fill_between(
            lead_s, percent["ci_low"], percent["ci_high"], color=colour(number), alpha=0.15, lw=0
        )
    axis.axhline(50, color=GREY, linewidth=0.8, linestyle="--")
    axis.set(xlabel="Time before the move (s)", ylabel="Directional consistency (%)", ylim=(0, 103))
    axis.invert_xaxis()
    axis.legend(frameon=False, loc="lower right")
    return figure
