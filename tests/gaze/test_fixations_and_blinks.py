from dataclasses import replace

import numpy as np
import pytest
from gaze_truth import fixating, lund_kappa, make_gaze, tobii_kappa
from hypothesis import given
from hypothesis import strategies as st

from intraop.datamodel import InputError, Intervals
from intraop.gaze import analyse_gaze, gaze_measures
from intraop.simulate.eyes import EyeState, simulate_eyes


def looking_at(time_s, azimuth_deg):
    x = 0.5 + azimuth_deg / 100
    return make_gaze(time_s, x=x, y=x * 0 + 0.5, azimuth_deg=azimuth_deg, elevation_deg=x * 0)


def test_fixations_agree_with_the_lund_coders(data):
    assert np.mean([lund_kappa(data, "img", coder, 100) for coder in ("MN", "RA")]) >= 0.79


def test_fixations_agree_with_tobii(data):
    assert tobii_kappa(data) >= 0.85


@pytest.mark.parametrize(
    "fault", [{}, {"head_deg": 25}, {"noise_deg": 0.3}, {"rate_hz": 49.91}, {"rate_hz": 300}]
)
@pytest.mark.parametrize("gyroscope", [True, False])
def test_planted_fixations_are_found(fault, gyroscope):
    eyes = simulate_eyes(100, 1, state=EyeState(blinks_per_min=0), **fault)
    gaze = eyes.gaze if gyroscope else replace(eyes.gaze, gyroscope=eyes.gaze.gyroscope[:0])
    assert len(analyse_gaze(gaze).fixations) == pytest.approx(len(eyes.fixations), rel=0.1)


def test_following_a_target_is_one_fixation_until_the_eyes_jump():
    time_s = np.arange(200) / 100
    fixations = analyse_gaze(looking_at(time_s, 35 * time_s - 40 * (time_s >= 1))).fixations
    assert fixations.start_s.to_numpy() == pytest.approx([0, 1], abs=0.04)
    assert fixations.end_s.to_numpy() == pytest.approx([1, 2], abs=0.04)


def test_the_gyroscope_cancels_a_fast_turn_of_the_head():
    time_s = np.arange(200) / 100
    gaze = looking_at(time_s, -20 * np.tanh((time_s - 1) / 0.1))
    yaw_deg_s = 200 / np.cosh((time_s - 1) / 0.1) ** 2
    turning = gaze.gyroscope.assign(time_s=time_s, yaw_deg_s=yaw_deg_s).fillna(0.0)
    assert not fixating(gaze).all()
    assert fixating(replace(gaze, gyroscope=turning))[5:].all()


def test_planted_blinks_are_found_and_tracking_loss_is_not_one():
    lost = Intervals([(0, 0.2), (20, 23), (40, 40.02), (59.8, 60)])
    eyes = simulate_eyes(60, 2, blink_times_s=[5, 10, 10.5, 30, 50], lost=lost)
    analysis = analyse_gaze(eyes.gaze)
    assert analysis.blinks.bounds_s == pytest.approx(eyes.blinks.bounds_s, abs=0.011)
    assert analysis.valid.bounds_s == pytest.approx(np.array([[0.2, 20], [23, 59.8]]), abs=0.011)
    assert gaze_measures(analysis)[4].value == pytest.approx(5 * 60 / 56.6, rel=0.001)


def test_absent_rows_and_pauses_are_not_blinks():
    gaze = simulate_eyes(30, 3, blink_times_s=[5], pauses=Intervals([(20, 20.3)])).gaze
    gaze = replace(gaze, samples=gaze.samples[~gaze.samples.time_s.between(10, 10.3)])
    analysis = analyse_gaze(gaze)
    assert len(analysis.blinks) == 1
    assert len(analysis.valid) == 3


def test_a_blink_splits_a_fixation_which_then_resumes():
    time_s = np.arange(300) / 100
    azimuth_deg = np.where(time_s < 2, 0.0, 10.0)
    azimuth_deg[100:115] = azimuth_deg[190:205] = np.nan
    assert analyse_gaze(looking_at(time_s, azimuth_deg)).fixations.resumed.tolist() == [0, 1, 0]


def test_one_sample_is_refused():
    gaze = simulate_eyes(1, 0).gaze
    with pytest.raises(InputError, match="under two"):
        analyse_gaze(replace(gaze, samples=gaze.samples[:1]))


@given(
    st.lists(st.tuples(st.integers(1, 90), st.booleans()), min_size=1, max_size=12),
    st.sampled_from([10, 30, 50, 100, 240]),
    st.sampled_from(["default", "published"]),
)
def test_any_pattern_of_gaps_gives_values_or_reasons(runs, rate_hz, protocol):
    lost = np.r_[np.repeat([gone for _, gone in runs], [size for size, _ in runs]), runs[0][1]]
    signal = np.where(lost, np.nan, np.random.default_rng(0).normal(0.5, 0.01, len(lost)))
    names = ["x", "y", "azimuth_deg", "elevation_deg", "pupil_left_mm"]
    gaze = make_gaze(np.arange(len(lost)) / rate_hz, **dict.fromkeys(names, signal))
    analysis = analyse_gaze(gaze, protocol=protocol)
    fixations = Intervals(analysis.fixations[["start_s", "end_s"]])
    assert (fixations - (analysis.valid - analysis.blinks)).total_s <= 0.51 / rate_hz
    for measure in gaze_measures(analysis, protocol=protocol):
        assert np.isfinite(measure.value) or measure.note
