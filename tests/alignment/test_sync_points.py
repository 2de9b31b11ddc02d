import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.alignment.sync_points import clock_from_points
from intraop.datamodel import NoMatchError

HOUR = [(0, 3600)]


def test_one_point_gives_an_offset_of_unknown_error():
    (segment,) = clock_from_points([100], [40], HOUR).segments
    assert (segment.offset_s, segment.drift_ppm, segment.method) == (-60, 0, "sync_points")
    assert np.isnan(segment.error_s)


@given(st.floats(-1e4, 1e4), st.floats(-900, 900), st.floats(0, 1000), st.floats(1700, 3500))
def test_points_far_apart_give_the_drift(offset_s, drift_ppm, first_s, last_s):
    source_s = np.array([last_s, first_s])
    (segment,) = clock_from_points(
        source_s, offset_s + source_s * (1 + drift_ppm / 1e6), HOUR
    ).segments
    assert [segment.offset_s, segment.drift_ppm] == pytest.approx([offset_s, drift_ppm], abs=1e-4)


def test_points_close_together_give_no_drift():
    (segment,) = clock_from_points([100, 160], [110, 170.04], HOUR).segments
    assert segment.drift_ppm == 0
    assert [segment.offset_s, segment.error_s] == pytest.approx([10.02, 0.04])


def test_segments_have_their_own_offsets_and_share_a_drift():
    segments = [(0, 1000), (1100, 2000), (2100, 3000)]
    clock = clock_from_points([0, 900, 1200], [10, 910.09, 1215], segments)
    assert clock.convert([500, 1700]) == pytest.approx([510.05, 1715.05])
    assert np.isnan(clock.convert([1050, 2500])).all()


@pytest.mark.parametrize(
    "source_s, target_s, reason",
    [
        ([10, 1000, 2000], [20, 1012, 2010], "disagree"),
        ([10, 10], [20, 25], "disagree"),
        ([10, 1000], [20, 1020], "drift"),
        ([10, 5000], [20, 5010], "outside"),
        ([10], [np.nan], "a time in each"),
        ([], [], "a time in each"),
    ],
)
def test_doubtful_points_are_refused(source_s, target_s, reason):
    with pytest.raises(NoMatchError, match=reason):
        clock_from_points(source_s, target_s, HOUR)
