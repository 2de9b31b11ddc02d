"""The exact binomial test of a preference."""

import math
from dataclasses import dataclass

from intraop.datamodel.errors import InputError


@dataclass(frozen=True)
class BinomialTest:
    """The interval is Clopper and Pearson's, at 95%; `odds` is successes over failures."""

    proportion: float
    ci_low: float
    ci_high: float
    odds: float
    p: float


def binomial(successes: int, trials: int) -> BinomialTest:
    """Two-sided exact test against a chance of one half, as R's `binom.test`."""
    from scipy.stats import binomtest

    if not (trials >= 1 and 0 <= successes <= trials and successes % 1 == trials % 1 == 0):
        raise InputError(f"{successes} successes in {trials} trials is not a possible count.")
    test = binomtest(int(successes), int(trials))
    low, high = map(float, test.proportion_ci())
    odds = successes / (trials - successes) if successes < trials else math.inf
    return BinomialTest(successes / trials, low, high, odds, float(test.pvalue))
