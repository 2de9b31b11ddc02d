"""The preference survey: how often its intervals cover the truth."""

import numpy as np
from timing import print_table

from intraop.stats.proportions import binomial
from intraop.survey.results import clustered_interval


def coverage(runs=1000):
    """Ten votes each. Respondents' own shares follow a beta distribution, or are all alike."""
    rng = np.random.default_rng(1)
    for people, share, correlation in [
        (28, 0.5, 0),
        (28, 0.5, 0.3),
        (28, 0.77, 0.3),
        (8, 0.5, 0.3),
    ]:
        shares = np.full((runs, people), share)
        if correlation:
            weight = 1 / correlation - 1
            shares = rng.beta(weight * shares, weight * (1 - shares))
        ours = by_vote = 0
        for counts in rng.binomial(10, shares):
            low, high = clustered_interval(counts, np.full(people, 10))
            plain = binomial(counts.sum(), 10 * people)
            ours += low <= share <= high
            by_vote += plain.ci_low <= share <= plain.ci_high
        design = {"respondents": people, "share": share, "correlation": correlation}
        yield design | {"ours (%)": 100 * ours / runs, "by vote (%)": 100 * by_vote / runs}


if __name__ == "__main__":
    print_table(list(coverage()))
