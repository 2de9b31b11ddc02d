from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from gaze_truth import make_gaze, values
from scipy.signal import resample

from intraop.datamodel import Intervals
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.gaze import analyse_gaze, gaze_measures, gaze_methods, published_ipa
from intraop.gaze.entropy import chao_shen, entropy_measures
from intraop.io.gaze import read_gaze
from intraop.simulate.eyes import EyeState, simulate_eyes


@pytest.fixture(scope="module")
def gaze():
    return simulate_eyes(200, 0).gaze


def entropies(xs, usable, protocol="published"):
    start_s = np.arange(len(xs), dtype=float)
    table = {"start_s": start_s, "end_s": start_s + 0.9, "x": xs, "y": 0.5, "resumed": False}
    found = entropy_measures(pd.DataFrame(table), usable, GazeSettings(), protocol, ("s", "t"))
    return [measure.value for measure in found]


def test_published_ipa_equals_the_reference(data):
    signal = pd.read_csv(data / "gaze/ipa-reference/input.csv")
    for row in pd.read_csv(data / "gaze/ipa-reference/expected.csv").itertuples():
        part = signal[: row.n_samples]
        assert published_ipa(part.time_s, part.pupil_mm) == pytest.approx(row.ipa_hz, rel=1e-12)
    recording = read_gaze(data / "gaze/g3-streams")
    assert values(recording, protocol="published").ipa == pytest.approx(row.ipa_hz, rel=1e-9)


def test_published_ipa_of_a_signal_with_a_gap_is_missing():
    assert np.isnan(published_ipa(np.arange(100), np.r_[np.ones(99), np.nan]))


def test_length_and_blinks_move_no_default_metric():
    blinking = EyeState(blinks_per_min=48)
    differences = [
        values(simulate_eyes(300, seed, state=blinking).gaze)
        - values(simulate_eyes(600, seed).gaze)
        for seed in range(12)
    ]
    mean = pd.DataFrame(differences).mean().abs()
    assert mean.ipa < 0.02 and mean.sge < 0.1 and mean.gte < 0.15 and mean.pupil_mm < 0.02


@pytest.mark.parametrize(
    "change, metric, least",
    [
        ({"pupil_activity_hz": 0.8}, "ipa", 0.1),
        ({"spread_deg": 12}, "sge", 0.5),
        ({"memory": 0.95}, "gte", -0.5),
        ({"pupil_mm": 3.3}, "pupil_mm", -0.45),
        ({"blinks_per_min": 30}, "blink_rate", 10),
    ],
)
def test_a_change_in_one_phase_is_found_with_its_sign(change, metric, least):
    late = Intervals([(150, 300)])
    gaze = simulate_eyes(300, 5, changes=[(late, EyeState(**change))]).gaze
    assert (values(gaze, late) - values(gaze, ~late))[metric] / least > 1


def test_ipa_does_not_depend_on_the_rate_of_a_band_limited_signal():
    rng = np.random.default_rng(0)
    pupil_mm = 4 + np.cumsum(rng.laplace(0, 0.001, 6000) * rng.lognormal(0, 1, 6000))
    ipa_hz = [
        values(make_gaze(np.arange(120 * hz) / hz, pupil_left_mm=resample(pupil_mm, 120 * hz))).ipa
        for hz in (60, 100, 120, 300)
    ]
    assert np.ptp(ipa_hz) < 0.02


@pytest.mark.parametrize("protocol", ["default", "published"])
def test_leaving_out_the_rows_of_blinks_changes_little(gaze, protocol):
    whole, cut = values(gaze, None, protocol), replace(gaze, samples=gaze.samples.dropna())
    assert values(cut, None, protocol).ipa == pytest.approx(whole.ipa, abs=0.02)
    assert np.isnan(values(cut).blink_rate)


def test_a_still_pupil_has_no_activity():
    assert values(make_gaze(np.arange(3000) / 100, pupil_left_mm=np.full(3000, 3.7))).ipa == 0


def test_losing_the_larger_pupil_does_not_shrink_the_mean(gaze):
    samples = gaze.samples.copy()
    samples.loc[samples.time_s > 100, "pupil_right_mm"] = np.nan
    late = Intervals([(101, 200)])
    measures = gaze_measures(analyse_gaze(replace(gaze, samples=samples)), late)
    assert measures[3].value == pytest.approx(values(gaze, late).pupil_mm, abs=0.002)
    assert measures[0].note == "left eye only"


def test_no_ipa_window_joins_the_segments_of_a_phase(gaze):
    ipa = gaze_measures(analyse_gaze(gaze), Intervals([(t, t + 8) for t in range(0, 200, 9)]))[0]
    assert np.isnan(ipa.value) and "10 s" in ipa.note


def test_entropy_of_sequences_worked_by_hand():
    always = Intervals.always()
    assert entropies([0.1, 0.3, 0.6, 0.9] * 5, always) == pytest.approx([2, 0])
    # From A: B twice and C twice (1 bit, half the transitions). From B and C: always A.
    assert entropies([0.1, 0.5, 0.1, 0.9] * 2 + [0.1], always)[1] == pytest.approx(0.5)


def test_no_transition_crosses_a_gap_or_a_look_off_the_image():
    xs = [0.1, 0.1, 0.1, 0.9, 0.9, 0.9]
    assert entropies(xs, Intervals.always())[1] > 0.5
    assert entropies(xs, Intervals([(0, 2.95), (3, 6)])) == pytest.approx([1, 0])
    assert entropies([*xs[:3], 1.4, *xs[3:]], Intervals.always()) == pytest.approx([1, 0])


def test_chao_shen_recovers_an_entropy_that_a_small_sample_hides():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(200))
    estimates = [chao_shen(rng.choice(200, 200, p=shares)) for _ in range(50)]
    assert np.mean(estimates) == pytest.approx(-shares @ np.log2(shares), abs=0.2)


@pytest.mark.parametrize(
    "within, reason", [(Intervals(), "no gaze"), (Intervals([(500, 600)]), "ended before")]
)
def test_a_phase_without_gaze_is_empty_with_a_reason(gaze, within, reason):
    measures = gaze_measures(analyse_gaze(gaze), within)
    assert [m.metric for m in measures] == ["ipa", "sge", "gte", "pupil_mm", "blink_rate"]
    assert all(np.isnan(m.value) and reason in m.note for m in measures)


@pytest.mark.parametrize(
    "dropped, empty, reason",
    [
        (["pupil_left_mm", "pupil_right_mm"], {"ipa", "pupil_mm"}, "no pupil"),
        (["azimuth_deg", "elevation_deg"], {"sge", "gte"}, "field_of_view_deg"),
        (["x", "y"], {"sge", "gte"}, "no gaze points"),
    ],
)
def test_a_missing_signal_empties_only_its_own_metrics(gaze, dropped, empty, reason):
    lacking = replace(gaze, samples=gaze.samples.assign(**dict.fromkeys(dropped, np.nan)))
    whole = values(gaze)
    for measure in gaze_measures(analyse_gaze(lacking)):
        if measure.metric in empty:
            assert np.isnan(measure.value) and reason in measure.note
        else:
            assert measure.value == whole[measure.metric]


def test_the_methods_text_follows_the_settings():
    text = gaze_methods(GazeSettings(saccade_deg_s=45, entropy_block=150), "default")
    assert "45°/s" in text and "150 fixations" in text
    assert "Chao" not in gaze_methods(GazeSettings(), "published")
