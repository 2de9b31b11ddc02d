"""Preference shares, their tests and their intervals."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from intraop.datamodel.errors import InputError
from intraop.io.votes import read_vote_table
from intraop.stats.permutation import sign_flip
from intraop.stats.proportions import binomial
from intraop.survey.store import Survey


def read_votes(source: Path | str, *, finished_only: bool = False) -> pd.DataFrame:
    """`respondent, comparison, question, preferred`, from a survey, its database or a table."""
    source = Path(source)
    if not (source.is_dir() or source.suffix.lower() in {".sqlite", ".sqlite3", ".db"}):
        if finished_only:
            raise InputError("a table does not say who finished. Give the survey's folder.", source)
        return read_vote_table(source)
    survey = Survey(source)
    votes = survey.votes()
    if finished_only:
        pairs = survey.pairs().groupby("version").size()
        answered = votes.groupby("respondent").position.transform("nunique")
        votes = votes[answered == votes.version.map(pairs)]
    return votes


def preferences(votes: pd.DataFrame) -> pd.DataFrame:
    """For each comparison and question, how often its first method was preferred.

    `odds` is votes for over votes against, and `p` the two-sided exact binomial test, which takes
    all votes as independent. `ci_low` and `ci_high` (95%, of `share`) and `p_respondents` allow
    for each respondent voting many times, and are NaN with one respondent. Missing votes are
    left out.
    """
    votes = votes.dropna(subset="preferred")
    if votes.empty:
        raise InputError("there are no votes to count yet.")
    if not votes.preferred.isin([0, 1]).all():
        raise InputError("'preferred' must be 1 or 0.")
    rows = []
    groups = votes.groupby(["comparison", "question"], sort=False, dropna=False)
    for (comparison, question), group in groups:
        each = group.groupby("respondent", dropna=False).preferred.agg(["sum", "size"])
        counts, totals = each.to_numpy(int).T
        test = binomial(counts.sum(), totals.sum())
        low, high = clustered_interval(counts, totals)
        rows.append(
            {
                "comparison": comparison,
                "question": question,
                "votes": counts.sum(),
                "total": totals.sum(),
                "odds": test.odds,
                "p": test.p,
                "share": test.proportion,
                "ci_low": low,
                "ci_high": high,
                "respondents": len(totals),
                "p_respondents": sign_flip(2 * counts - totals).p,
            }
        )
    return pd.DataFrame(rows)


def clustered_interval(counts: np.ndarray, totals: np.ndarray) -> tuple[float, float]:
    """A 95% interval of the pooled share, from each respondent's votes for and in all.

    Korn and Graubard's method: a Clopper-Pearson interval at the effective number of votes that
    the spread between respondents implies, cut further for their degrees of freedom. It is never
    narrower than for independent votes. When all votes agree the spread says nothing, so each
    respondent counts once.
    """
    people, total = len(totals), totals.sum()
    if people < 2:
        return math.nan, math.nan
    share = counts.sum() / total
    if share in (0, 1):
        effective = total**2 / (totals**2).sum()
    else:
        variance = people / (people - 1) * ((counts - share * totals) ** 2).sum() / total**2
        effective = share * (1 - share) / max(variance, share * (1 - share) / total)
        effective *= (stats.t.ppf(0.975, total - 1) / stats.t.ppf(0.975, people - 1)) ** 2
    ayes, noes = effective * share, effective * (1 - share)
    return (
        float(stats.beta.ppf(0.025, ayes, noes + 1)) if share > 0 else 0.0,
        float(stats.beta.ppf(0.975, ayes + 1, noes)) if share < 1 else 1.0,
    )
