import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import LocalOutlierFactor

from intraop.affordance import (
    average_track,
    axes_track,
    fill_gaps,
    gazing_point_accuracy,
    tips_track,
)
from intraop.affordance.targets import local_outlier_factor
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import Detections


def detections(*frames):
    """Each frame is a list of (x, y, angle)."""
    rows = [(number, *tip) for number, tips in enumerate(frames) for tip in tips]
    table = pd.DataFrame(rows, columns=["frame", "x_px", "y_px", "angle_deg"], dtype=float)
    return Detections(table.astype({"frame": int}), np.arange(len(frames)) / 25, (1000, 600))


def points(track):
    return track[["x_px", "y_px"]].to_numpy()


def track(time_s, x_px, y_px=0.0):
    return pd.DataFrame({"time_s": time_s, "x_px": x_px, "y_px": y_px}, dtype=float)


def aiming(x, y, angle, back=50):
    return x - back * np.cos(np.radians(angle)), y - back * np.sin(np.radians(angle)), angle


def test_tips_gives_the_tip_the_midpoint_or_the_polygons_centroid():
    trapezium = [(0, 0, 0), (200, 300, 0), (600, 0, 0), (400, 300, 0)]
    in_line = [(0, 0, 0), (10, 0, 0), (50, 0, 0), (100, 0, 0)]
    frames = [(10, 20, 0)], [], [(0, 0, 0), (10, 40, 0)], trapezium[:3], trapezium, in_line
    expected = [(10, 20), (np.nan,) * 2, (5, 20), (800 / 3, 100), (300, 125), (40, 0)]
    np.testing.assert_allclose(points(tips_track(detections(*frames))), expected)


@given(st.floats(100, 900), st.floats(100, 500), st.floats(-180, 180), st.floats(16, 164))
def test_axes_meet_where_the_instruments_aim(x, y, angle, between):
    found = detections([aiming(x, y, angle), aiming(x, y, angle + between, 90)])
    np.testing.assert_allclose(points(axes_track(found)), [(x, y)])


@pytest.mark.parametrize(
    "tips",
    [
        [(300, 200, 30)],
        [(300, 200, 0), (300, 260, 0)],
        [(300, 200, 0), (500, 210, 178)],
        [(900, 100, 10), (900, 500, -10)],
    ],
    ids=["single", "parallel", "opposed", "meeting outside"],
)
def test_without_a_crossing_axes_takes_the_tips_centre(tips):
    np.testing.assert_allclose(points(axes_track(detections(tips))), [np.mean(tips, axis=0)[:2]])


def test_a_far_crossing_is_an_outlier():
    # Two axes 20 degrees apart meet at (100, 300); the third crosses both near x = 700.
    tips = [aiming(100, 300, 10, -500), aiming(100, 300, -10, -500), (700, 100, 90)]
    np.testing.assert_allclose(points(axes_track(detections(tips))), [(700, 300)])


@pytest.mark.parametrize("frames", [[], [[], []]])
def test_no_instrument_gives_no_target(frames):
    for found in (tips_track(detections(*frames)), axes_track(detections(*frames), 5)):
        assert points(found).shape == (len(frames), 2)
        assert np.isnan(points(found)).all()


@pytest.mark.parametrize("count", [4, 5, 21])
def test_outlier_factor_equals_scikit_learns(count):
    sets = np.random.default_rng(count).standard_t(2, (5, count, 2))
    theirs = [LocalOutlierFactor(count // 2).fit(one).negative_outlier_factor_ for one in sets]
    np.testing.assert_allclose(local_outlier_factor(sets @ [1, 1j], count // 2), -np.array(theirs))


@pytest.mark.parametrize("averaging_s", [1, 5])
def test_averaging_adds_no_delay_and_drops_a_wild_point(averaging_s):
    time_s = np.arange(500) / 25
    steady = track(time_s, 10 * time_s)
    np.testing.assert_allclose(
        average_track(steady, averaging_s).x_px[70:-70], steady.x_px[70:-70], atol=0.05
    )
    steady.loc[250, "x_px"] = 900
    assert (average_track(steady, averaging_s).x_px - 10 * time_s)[70:-70].abs().max() < 2


def test_averaging_does_not_reach_into_a_long_gap():
    time_s = np.arange(500) / 25
    gap = (time_s > 8) & (time_s < 14)
    averaged = average_track(track(time_s, np.where(gap | (time_s == 3), np.nan, 5)), 1)
    assert np.array_equal(averaged.x_px.isna(), gap)


def test_filling_bridges_gaps_and_keeps_what_was_found():
    gappy = track(range(5), [np.nan, 10, np.nan, 30, np.nan])
    assert fill_gaps(gappy, (100, 50)).x_px.tolist() == [10, 10, 20, 30, 30]
    assert points(fill_gaps(gappy[:1], (100, 50))).tolist() == [[50, 25]]


def test_accuracy_table_counts_missing_targets_as_misses_and_weighs_cases_equally():
    ours = track(range(4), [100, 200, 400, np.nan])
    cases = {"a": (ours, track([0, 1, 2, 3, 9], 0)), "b": (ours, track([0], 0))}
    table = gazing_point_accuracy(cases, (1440, 1080), averaging_s=[0]).set_index("case")
    assert table.accuracy["a"].tolist() == [0.2, 0.4, 0.4, 0.6, 0.6]
    assert set(table.n_missing["a"]) == {2}
    assert table.accuracy["mean"].tolist() == pytest.approx([0.6, 0.7, 0.7, 0.8, 0.8])
    # The paper's 9.42% and 21.2% of the screen.
    assert table.screen_share["a"][1:3].tolist() == pytest.approx([0.0942, 0.212], rel=1e-3)


def test_true_points_on_another_clock_are_refused():
    with pytest.raises(InputError, match="no true point within"):
        gazing_point_accuracy({"a": (track(range(4), 1), track([4000], 1))})
