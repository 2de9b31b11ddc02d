import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.datamodel import Clock, ClockSegment, Intervals

segments = st.builds(ClockSegment, st.floats(-1e4, 1e4), st.floats(-500, 500), st.just("planted"))
TIMES_S = np.array([0.0, 17.0, 5400.0])


def test_the_documented_formula():
    assert Clock((ClockSegment(5.0, 100.0, "planted"),)).convert([1000.0]) == pytest.approx(1005.1)


@given(segments, segments)
def test_composition_and_inverse(first, second):
    a, b = Clock((first,)), Clock((second,))
    assert a.then(b).convert(TIMES_S) == pytest.approx(b.convert(a.convert(TIMES_S)), abs=1e-8)
    assert a.inverse().convert(a.convert(TIMES_S)) == pytest.approx(TIMES_S, abs=1e-8)


def test_time_between_segments_has_no_image():
    clock = Clock((ClockSegment(1, 0, "a", 0, 0, 10), ClockSegment(100, 0, "a", 0, 20, 30)))
    np.testing.assert_array_equal(clock.convert([5, 15, 25]), [6, np.nan, 125])
    assert list(clock.convert_intervals(Intervals([(5, 25)]))) == [(6, 11), (120, 125)]


def test_errors_add_in_quadrature():
    a, b = (Clock((ClockSegment(0, 0, name, e),)) for name, e in [("video", 0.03), ("xdf", 0.04)])
    (joined,) = a.then(b).segments
    assert (joined.method, joined.error_s) == ("video+xdf", pytest.approx(0.05))
