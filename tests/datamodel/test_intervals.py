import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.datamodel import Intervals
from intraop.datamodel.intervals import true_runs

pairs = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)).map(sorted), max_size=6)
PROBES = np.arange(-1, 32)


def as_set(bounds):
    return {second for start, end in bounds for second in range(start, end)}


def members(intervals):
    return set(PROBES[intervals.contains(PROBES)].tolist())


@given(pairs, pairs)
def test_set_operations_equal_pythons_sets(first, second):
    a, b = Intervals(first), Intervals(second)
    assert members(a | b) == as_set(first) | as_set(second)
    assert members(a & b) == as_set(first) & as_set(second)
    assert members(a - b) == as_set(first) - as_set(second)
    assert a.total_s == len(as_set(first))
    assert a & Intervals.always() == a


def test_a_backward_or_open_interval_is_refused():
    for bounds in ([(2, 1)], [(1, np.nan)]):
        with pytest.raises(ValueError, match="start and an end"):
            Intervals(bounds)


def test_padding_joins_and_narrowing_drops():
    intervals = Intervals([(0, 1), (2, 6)])
    assert list(intervals.padded(0.5)) == [(-0.5, 6.5)]
    assert list(intervals.padded(-1)) == [(3, 5)]


def test_a_missing_time_is_in_no_interval():
    assert not Intervals.always().contains([np.nan])[0]


def test_true_runs():
    assert true_runs([1, 1, 0, 1]).tolist() == [[0, 2], [3, 4]]
