"""Lag profiles and distances across sessions, in a panel for each condition and phase."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from intraop.datamodel.candidates import ASSISTANT, CENTRE
from intraop.report.style import GREY, colour, new_figure, plain

_KEYS = ["condition", "phase"]


def lag_figure(
    means: pd.DataFrame, summary: pd.DataFrame, tests: pd.DataFrame | None = None
) -> Figure:
    """Left, the mean profiles ± 1.96 SEM; right, each session's centroid lag.

    Takes `stats.mean_profiles`, the study's lag summary and `stats.lag_tests`. A peak is marked
    only if at least half the sessions have a lag for that candidate. Dashes mark chance.
    """
    panels = _panels(means.dropna(subset="recurrence_rate"))
    figure, axes = new_figure(
        max(len(panels), 1), 2, size_in=(9, 3.1 * max(len(panels), 1)), width_ratios=[2, 1]
    )
    colours = _colours(means)
    for (keys, profiles), (left, right) in zip(panels, axes, strict=False):
        sessions = _rows(summary, keys)
        _draw_profiles(left, profiles, sessions, colours)
        left.set_title(_title(keys), loc="left", fontsize=10)
        _draw_centroids(right, sessions, colours)
        _write_tests(right, tests, keys, "centroid_lag_s", ASSISTANT)
    if not panels:
        _say_empty(figure, "Gaze and the candidates are never known at the same time")
    return figure


def distance_figure(distances: pd.DataFrame, tests: pd.DataFrame | None = None) -> Figure:
    """Each session's median distance from gaze: a candidate's against a comparator's.

    Points below the diagonal are sessions in which the candidate was nearer.
    """
    distances = distances.dropna(subset=["candidate_px", "comparator_px"])
    colours = _colours(distances)
    if (distances["candidate"] != ASSISTANT).any():
        distances = distances[distances["candidate"] != ASSISTANT]
    panels, comparators = _panels(distances), sorted(distances["comparator"].unique())
    shape = max(len(panels), 1), max(len(comparators), 1)
    figure, axes = new_figure(*shape, size_in=(4 * shape[1], 3.8 * shape[0]))
    limit_px = 1.1 * distances[["candidate_px", "comparator_px"]].to_numpy().max(initial=1)
    for (keys, rows), row_axes in zip(panels, axes, strict=False):
        for comparator, axis in zip(comparators, row_axes, strict=True):
            axis.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
            for name, points in rows[rows["comparator"] == comparator].groupby("candidate"):
                advantage_px = (points["comparator_px"] - points["candidate_px"]).median()
                label = f"{plain(name)}: median advantage {advantage_px:.0f} px"
                xy = points["comparator_px"], points["candidate_px"]
                axis.scatter(*xy, s=22, color=colours[name], alpha=0.8, label=label)
            if axis.collections:
                axis.legend(fontsize=8, loc="best", handletextpad=0.1)
            whose = "Image centre" if comparator == CENTRE else "Assistant's gaze"
            axis.set(xlim=(0, limit_px), ylim=(0, limit_px), aspect="equal")
            axis.set(xlabel=f"{whose} to gaze (px)", ylabel="Candidate to gaze (px)")
            _write_tests(axis, tests, keys, "distance_px", comparator)
            axis.set_title(_title(keys), loc="left", fontsize=10)
    if not panels:
        _say_empty(figure, "No distances from gaze")
    return figure


def _draw_profiles(
    axis: Axes, profiles: pd.DataFrame, sessions: pd.DataFrame, colours: dict[str, str]
) -> None:
    axis.axvline(0, color=GREY, linewidth=0.6)
    for name, profile in profiles.groupby("candidate", sort=False):
        own = sessions[sessions["candidate"] == name]
        lag_s, rate = profile["lag_s"].to_numpy(), profile["recurrence_rate"].to_numpy()
        count = profile["n_sessions"].max()
        verdict = "no lag found"
        if 2 * own["peak_lag_s"].count() >= count:
            peak_s = np.median(lag_s[rate == rate.max()])
            axis.axvline(peak_s, color=colours[name], linestyle=":", linewidth=1.2)
            verdict = f"peak {peak_s:+.2f} s"
        axis.plot(lag_s, rate, color=colours[name], label=f"{plain(name)}: {verdict} (n = {count})")
        axis.fill_between(
            lag_s, profile["low"], profile["high"], color=colours[name], alpha=0.2, linewidth=0
        )
        if "chance_rate" in own and own["chance_rate"].count():
            axis.axhline(own["chance_rate"].mean(), color=colours[name], dashes=(4, 4), lw=0.7)
    axis.set_ylim(0, axis.get_ylim()[1] * (1 + 0.11 * profiles["candidate"].nunique()))
    axis.set_yticks([tick for tick in axis.get_yticks() if tick <= min(1, axis.get_ylim()[1])])
    axis.margins(x=0)
    axis.legend(fontsize=8, loc="upper left", edgecolor="none", framealpha=0.9)
    axis.set(xlabel="Lag (s): negative if the candidate leads")
    axis.set(ylabel="Recurrence rate")


def _draw_centroids(axis: Axes, sessions: pd.DataFrame, colours: dict[str, str]) -> None:
    lags_s = sessions.pivot_table("centroid_lag_s", "session", "candidate")
    lags_s = lags_s[[name for name in colours if name in lags_s]]
    if lags_s.empty:
        axis.text(0.5, 0.5, "No lag found", ha="center", color=GREY, transform=axis.transAxes)
        axis.set_axis_off()
        return
    axis.axhline(0, color=GREY, linewidth=0.6)
    axis.plot(lags_s.to_numpy().T, color=GREY, linewidth=0.5, alpha=0.6)
    for place, name in enumerate(lags_s):
        axis.plot(np.full(len(lags_s), place), lags_s[name], "o", color=colours[name], ms=4)
        axis.hlines(lags_s[name].median(), place - 0.25, place + 0.25, color="black", zorder=3)
    axis.set_xticks(range(lags_s.shape[1]), [plain(name) for name in lags_s])
    axis.set(xlim=(-0.5, lags_s.shape[1] - 0.5), ylabel="Centroid lag (s)")


def _write_tests(
    axis: Axes, tests: pd.DataFrame | None, keys: tuple, measure: str, comparator: str
) -> None:
    if tests is None:
        return
    rows = _rows(tests, keys).dropna(subset="p_holm")
    rows = rows[(rows["measure"] == measure) & (rows["comparator"] == comparator)]
    lines = [
        f"{plain(row.candidate) + ': ' if len(rows) > 1 else ''}Holm p = {row.p_holm:.2g}"
        for row in rows.itertuples()
    ]
    axis.set_title("\n".join(lines), loc="right", fontsize=8)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(condition=table["condition"].astype(object).fillna(""))


def _panels(table: pd.DataFrame) -> list[tuple[tuple, pd.DataFrame]]:
    return list(_labelled(table).groupby(_KEYS, sort=False))


def _rows(table: pd.DataFrame, keys: tuple) -> pd.DataFrame:
    return table[_labelled(table)[_KEYS].eq(list(keys)).all(axis=1)]


def _colours(table: pd.DataFrame) -> dict[str, str]:
    """Predictions first; the references keep their colours in every figure."""
    predictions = [name for name in table["candidate"].unique() if name not in (ASSISTANT, CENTRE)]
    own = {name: colour((0, 3, 2, 4, 5)[place % 5]) for place, name in enumerate(predictions)}
    return own | {ASSISTANT: colour(1), CENTRE: GREY}


def _title(keys: tuple) -> str:
    return ", ".join(plain(key) for key in keys if key != "")


def _say_empty(figure: Figure, reason: str) -> None:
    for axis in figure.axes:
        axis.set_axis_off()
    figure.text(0.5, 0.5, reason, ha="center", color=GREY)
