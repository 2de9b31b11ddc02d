import json
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as scipy_stats

from intraop import stats
from intraop.datamodel.errors import InputError

tenths = st.integers(995, 1005)


def test_paired_tests_equal_r(data):
    folder = data / "stats" / "paired_tests"
    expected = json.loads((folder / "expected.json").read_text())
    for name, rows in pd.read_csv(folder / "input.csv").groupby("dataset"):
        r = expected[name]
        for samples in [(rows["exp"], rows["ctrl"]), (rows["exp"] - rows["ctrl"],)]:
            test = stats.sign_flip(*samples)
            assert test.p == r["signflip_count"] / r["signflip_total"]
            assert (test.difference, test.effect_size) == pytest.approx(
                (r["mean_difference"], r["dz"])
            )
            assert stats.wilcoxon(*samples).n_zeros == r["zeros"]
            assert stats.wilcoxon(*samples).p == pytest.approx(r["wilcoxon_exact_p_drop_zeros"])
            pratt = stats.wilcoxon(*samples, zeros="pratt")
            assert pratt.p == pytest.approx(r["wilcoxon_exact_p_pratt"])


def test_corrections_equal_r(data):
    folder = data / "stats" / "multiplicity"
    expected = json.loads((folder / "expected.json").read_text())
    p = pd.read_csv(folder / "input.csv")["p"]
    assert stats.holm(p) == pytest.approx(expected["holm"])
    assert stats.benjamini_hochberg(p) == pytest.approx(expected["bh"])


def test_a_missing_p_spoils_no_other():
    p = [0.04, np.nan, 0.01]
    assert stats.holm(p) == pytest.approx([0.04, np.nan, 0.02], nan_ok=True)
    assert stats.benjamini_hochberg(p) == pytest.approx([0.04, np.nan, 0.02], nan_ok=True)


def test_the_published_wilcoxon_under_holm():
    test = stats.wilcoxon(np.arange(1, 14))
    assert test.statistic == 0
    assert round(stats.holm([test.p] * 6)[0], 4) == 0.0015


@given(st.lists(st.tuples(tenths, tenths), min_size=2, max_size=9))
def test_sign_flip_counts_ties_between_decimals_as_whole_numbers_do(pairs):
    x, y = np.array(pairs).T
    flipped = np.array(list(product([1, -1], repeat=len(x)))) @ (x - y)
    test = stats.sign_flip(x / 10, y / 10)
    assert test.p == np.mean(np.abs(flipped) >= abs(flipped[0]))
    assert (test.p < 0.05) == (test.ci_low > 0 or test.ci_high < 0)


@given(st.lists(tenths, min_size=2, max_size=6), st.lists(tenths, min_size=2, max_size=6))
def test_two_sample_test_equals_a_count_in_fractions(x, y):
    def distance(part):
        return abs(Fraction(sum(part), len(x)) - Fraction(sum(x + y) - sum(part), len(y)))

    extreme = [distance(part) >= distance(x) for part in combinations(x + y, len(x))]
    test = stats.two_sample_permutation(np.array(x) / 10, np.array(y) / 10)
    assert test.p == pytest.approx(np.mean(extreme))
    assert (test.p < 0.05) == (test.ci_low > 0 or test.ci_high < 0)


@pytest.mark.parametrize("test", [stats.sign_flip, stats.two_sample_permutation])
@pytest.mark.parametrize("n", [6, 9, 30])
def test_the_interval_ends_where_the_test_starts_to_reject(test, n):
    x, y = np.random.default_rng(n).normal(size=(2, n))
    found = test(x, y)
    for end, outwards in [(found.ci_low, -1e-6), (found.ci_high, 1e-6)]:
        assert test(x - end + outwards, y).p >= 0.05 > test(x - end - outwards, y).p


def test_monte_carlo_is_seeded_and_near_the_exact_answer():
    signs = np.r_[np.ones(17), -np.ones(8)]
    test = stats.sign_flip(signs, seed=1)
    assert test.method == "Monte Carlo sign-flip"
    assert test == stats.sign_flip(signs, seed=1) != stats.sign_flip(signs, seed=2)
    assert test.p == pytest.approx(scipy_stats.binomtest(17, 25).pvalue, abs=0.004)
    assert stats.sign_flip(signs[:20]).p == pytest.approx(scipy_stats.binomtest(17, 20).pvalue)
    two = stats.two_sample_permutation(signs, -signs)
    assert two.p == pytest.approx(scipy_stats.fisher_exact([[17, 8], [8, 17]]).pvalue, abs=0.002)


@pytest.mark.parametrize(("n", "method"), [(40, "exact"), (1500, "asymptotic")])
def test_wilcoxon_without_ties_equals_scipy(n, method):
    x = np.random.default_rng(0).normal(0.05, 1, n)
    assert stats.wilcoxon(x).p == pytest.approx(scipy_stats.wilcoxon(x, method=method).pvalue)


@pytest.mark.parametrize("test", [stats.sign_flip, stats.wilcoxon])
def test_degenerate_pairs(test):
    assert test([1.0, 2.0, 3.0], [1.0, 2.0, 3.0]).p == 1
    assert np.isnan(test([1.0, np.nan], [2.0, 3.0]).p)
    with pytest.raises(InputError, match="equally long"):
        test([1, 2, 3], [1, 2])
