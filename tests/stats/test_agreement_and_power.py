import json
import statistics
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from intraop import stats
from intraop.datamodel.errors import InputError


def expected(data, case):
    return json.loads((data / "stats" / case / "expected.json").read_text())


@pytest.mark.parametrize("case", ["icc_shrout_fleiss", "icc_simulated"])
def test_icc_equals_r(data, case):
    ratings = pd.read_csv(data / "stats" / case / "input.csv", index_col="target")
    for r in expected(data, case):
        found = stats.icc(ratings, r["type"])
        assert (found.icc, found.ci_low, found.ci_high, found.f, found.df1, found.df2, found.p) == (
            pytest.approx([r[name] for name in ("icc", "lower", "upper", "F", "df1", "df2", "p")])
        )


def test_icc_ignores_a_raters_bias_and_an_incomplete_target():
    ratings = np.random.default_rng(0).normal(size=(20, 3)) + np.arange(20)[:, None] / 4
    changed = np.vstack([ratings + np.array([0, 50, 0]), [1, np.nan, 9]])
    assert stats.icc(changed).icc == pytest.approx(stats.icc(ratings).icc)
    assert stats.icc(np.tile(np.arange(5.0)[:, None], 3)).icc == pytest.approx(1)


def test_binomial_equals_r(data):
    for r in expected(data, "binomial"):
        found = stats.binomial(r["successes"], r["trials"])
        assert (found.p, found.ci_low, found.ci_high) == pytest.approx(
            (r["p"], r["lower"], r["upper"])
        )
        assert found.odds == pytest.approx(r["odds"] if r["successes"] < r["trials"] else np.inf)


def test_power_equals_r(data):
    inputs = pd.read_csv(data / "stats" / "power" / "input.csv").itertuples()
    for row, r in zip(inputs, expected(data, "power"), strict=True):
        assert stats.pairs_needed(row.dz, power=row.power, alpha=row.alpha) == r["pairs_rounded_up"]
        assert stats.paired_power(row.dz, 12, alpha=row.alpha) == pytest.approx(r["power_at_12"])


def test_the_published_odds_p_values_and_sample_size():
    tests = [stats.binomial(votes, 280) for votes in (216, 136, 150, 211, 212, 173)]
    assert [round(test.odds, 2) for test in tests] == [3.38, 0.94, 1.15, 3.06, 3.12, 1.62]
    assert [round(test.p, 3) for test in tests[1:3]] == [0.676, 0.256]
    assert stats.pairs_needed(1.0) == stats.pairs_needed(-1.0) == 10


def test_equivalence_equals_its_definition_and_scipys_bootstrap():
    from scipy.stats import bootstrap

    rng = np.random.default_rng(1)
    raters, method = rng.rayleigh(20, (80, 3)), rng.rayleigh(24, 80)
    d = [own - statistics.median(row) for own, row in zip(method, raters, strict=True)]
    w = [statistics.median(abs(a - b) for a, b in combinations(row, 2)) for row in raters]
    found = stats.median_equivalence(method, raters)
    assert found.ratio == pytest.approx(statistics.median(d) / statistics.median(w))
    peer = bootstrap(
        (d, w),
        lambda d, w, axis: np.median(d, axis) / np.median(w, axis),
        paired=True,
        confidence_level=0.9,
        method="percentile",
        rng=rng,
    )
    assert (found.ci_low, found.ci_high) == pytest.approx(peer.confidence_interval, abs=0.03)
    assert found.equivalent
    assert not stats.median_equivalence(method + 20, raters).equivalent


@pytest.mark.parametrize(
    "call",
    [
        lambda: stats.binomial(5, 4),
        lambda: stats.pairs_needed(0),
        lambda: stats.icc(np.ones((5, 3))),
        lambda: stats.icc(np.arange(5)[:, None]),
        lambda: stats.median_equivalence(np.arange(9), np.ones((9, 3))),
    ],
)
def test_what_has_no_answer_is_refused(call):
    with pytest.raises(InputError):
        call()
