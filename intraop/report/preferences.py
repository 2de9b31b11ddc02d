"""The figure of a preference survey."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from intraop.report.style import GREY, colour, new_figure, plain

_YEAR_BANDS = {"0–4": 0, "5–9": 5, "10–19": 10, "20 or more": 20}


def preference_figure(results: pd.DataFrame, votes: pd.DataFrame) -> Figure:
    """A panel of shares for each comparison, and who voted if `votes` has their registration."""
    comparisons = dict(iter(results.groupby("comparison", sort=False)))
    heights = [float(len(rows)) for rows in comparisons.values()]
    registered = {"experience_years", "title"} <= set(votes)
    heights += [2.2, 2.6] if registered else []
    figure, axes = new_figure(
        len(heights),
        size_in=(7.5, min(60, sum(0.75 + 0.4 * height for height in heights))),
        height_ratios=heights,
    )
    for axis, (comparison, rows) in zip(axes[:, 0], comparisons.items(), strict=False):
        _shares(axis, rows)
        axis.set_title(plain(comparison), loc="left", fontsize=11)
    label = "Votes for the first method (%), with a 95% interval over respondents"
    axes[len(comparisons) - 1, 0].set_xlabel(label)
    if registered:
        people = votes.drop_duplicates("respondent")
        edges = [*_YEAR_BANDS.values(), np.inf]
        bands = pd.cut(people.experience_years, edges, right=False, labels=list(_YEAR_BANDS))
        _counts(axes[-2, 0], bands.value_counts(sort=False), "Respondents by years in surgery")
        _counts(axes[-1, 0], people.title.value_counts(), "Respondents by title")
    return figure


def _shares(axis: Axes, rows: pd.DataFrame) -> None:
    places = np.arange(len(rows))
    axis.barh(places, 100, 0.7, color="#E6E6E6")
    axis.barh(places, 100 * rows.share, 0.7, color=colour(5))
    axis.hlines(places, 100 * rows.ci_low, 100 * rows.ci_high, color="black")
    axis.axvline(50, color=GREY, linestyle=":")
    for place, row in enumerate(rows.itertuples()):
        tests = f"{_p(row.p)} by vote"
        if np.isfinite(row.p_respondents):
            tests += f", {_p(row.p_respondents)} by respondent"
        text = f"{row.votes}/{row.total}, odds {row.odds:.2f}\n{tests}"
        axis.text(102, place, text, va="center", fontsize=8)
    axis.set_yticks(places, [plain(question) for question in rows.question])
    axis.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))


def _counts(axis: Axes, counts: pd.Series, title: str) -> None:
    places = np.arange(len(counts))
    axis.bar_label(axis.barh(places, counts, color=GREY), padding=3, fontsize=9)
    axis.set_yticks(places, [plain(label) for label in counts.index])
    axis.set_title(title, loc="left", fontsize=11)
    axis.invert_yaxis()
    axis.set_xticks([])
    axis.spines["bottom"].set_visible(False)


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
