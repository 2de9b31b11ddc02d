import numpy as np
import pytest
from eeg_recordings import (
    ALWAYS,
    DEFAULT,
    PLAIN,
    from_array,
    picked,
    samples,
    simulated,
    values,
    with_samples,
)

from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.io.eeg import read_eeg
from intraop.simulate.eeg import CAP_19, CAP_64
from intraop.simulate.eeg_artefacts import add_artefacts
from intraop.workload import clean_eeg, eeg_blink_times, eeg_measures


def test_clean_eeg_is_left_alone_and_the_same_each_time(quiet_eeg, quiet_cleaned):
    np.testing.assert_allclose(
        values(quiet_cleaned), values(clean_eeg(quiet_eeg, PLAIN)), rtol=0.02
    )
    quality = quiet_cleaned.quality
    assert (quality.usable_s, quality.bad_channels, quality.line_hz) == (60, {}, (50,))
    assert len(quality.components) == 19  # 19 channels and the reference, less one for the average
    np.testing.assert_array_equal(clean_eeg(quiet_eeg).data_uv, quiet_cleaned.data_uv)


@pytest.mark.parametrize("protocol", ["default", "published"])
def test_planted_effects_come_through_artefacts(tmp_path, protocol):
    cautery = Intervals([(20, 23), (70.05, 71), (100, 103)])
    truth = clean_eeg(simulated(tmp_path, 120), PLAIN)
    eeg = simulated(
        tmp_path,
        120,
        theta_gain=[(60, 120, 1.5)],
        alpha_gain=lambda time_s: np.where(time_s < 60, 1, 0.5),
        blink_times_s=np.arange(1, 120, 4.1),
        cautery=cautery,
        dead_channel="C3",
    )
    cleaned = clean_eeg(eeg, protocol=protocol)
    assert not cleaned.valid & cautery
    assert cleaned.quality.interpolated == ("C3",)
    masked_s = sum(times.total_s for times in cleaned.quality.masked.values())
    assert masked_s + cleaned.valid.total_s == pytest.approx(120)
    assert masked_s < 11
    for bounds_s, tar, oa in (((0, 60), 1, 1), ((60, 120), 3, 0.5)):
        within = cleaned.valid & Intervals([bounds_s])
        ratios = values(cleaned, within) / values(truth, within)
        np.testing.assert_allclose(ratios[[0, 2]], [tar, oa], rtol=0.08)


@pytest.mark.parametrize(("run", "dead"), [("03", "F4"), ("04", "C3"), ("09", "P7")])
def test_artefacts_added_to_real_recordings_move_tar_by_under_8_percent(data, run, dead):
    eeg = read_eeg(data / "eeg" / "eegmmidb" / f"S001R{run}.edf")
    cleaned = clean_eeg(add_artefacts(eeg, seed=int(run), dead_channel=dead))
    assert values(cleaned)[0] == pytest.approx(values(clean_eeg(eeg))[0], rel=0.08)
    assert dead in cleaned.quality.interpolated
    assert "eye" in [component.label for component in cleaned.quality.removed_components]


def test_faults_are_masked_by_cause(quiet_eeg):
    data = samples(quiet_eeg)
    data[3, 2500:2520] = np.nan
    data[5, 5000:5250] = np.clip(4000 * np.hanning(250), None, 3276.7)
    data[:, 7500:10000] = 0
    for settings, causes in ((PLAIN, set()), (DEFAULT, {"saturated"})):
        cleaned = clean_eeg(with_samples(quiet_eeg, data), settings)
        assert set(cleaned.quality.masked) == {"missing samples", "flat", *causes}
        assert np.isfinite(cleaned.data_uv).all()
        assert not cleaned.quality.bad_channels
    assert not cleaned.valid.contains([10.05, 20.5, 30, 39.9]).any()
    assert "flat: 9.0 s" in eeg_measures(cleaned, Intervals([(30, 39)]), DEFAULT)[0].note


def test_mains_hum_that_comes_and_goes_is_not_a_burst(quiet_eeg, quiet_cleaned):
    time_s = quiet_eeg.raw.times
    hum = np.sin(2 * np.pi * 60 * time_s) * (time_s > 20)
    data = samples(quiet_eeg) + np.outer(np.linspace(50, 200, 19), hum)
    cleaned = clean_eeg(with_samples(quiet_eeg, data))
    assert cleaned.quality.usable_s > 58
    assert cleaned.quality.line_hz == (50, 60)
    np.testing.assert_allclose(values(cleaned), values(quiet_cleaned), rtol=0.05)


@pytest.mark.parametrize("fault", ["dies halfway", "amplifier noise", "loud"])
def test_a_failing_electrode_is_interpolated_and_the_metric_says_so(quiet_eeg, fault):
    data, row = samples(quiet_eeg), CAP_19.index("F3")
    noise = np.random.default_rng(0).normal(size=data.shape[1])
    data[row] = {
        "dies halfway": data[row] * (quiet_eeg.raw.times < 30),
        "amplifier noise": 2 * noise,
        "loud": data[row] + 10 * np.convolve(noise, np.ones(30), "same"),
    }[fault]
    tar, ei, _ = eeg_measures(clean_eeg(with_samples(quiet_eeg, data)), ALWAYS, DEFAULT)
    assert (tar.note, tar.valid_s, ei.note) == ("F3 was interpolated", 60, "")


def test_two_loose_electrodes_with_one_signal_are_found_on_a_dense_cap(tmp_path):
    eeg = simulated(tmp_path, 40, channels=CAP_64, sfreq=125)
    data = samples(eeg)
    pickup = np.convolve(np.random.default_rng(0).normal(0, 5, data.shape[1]), np.ones(8), "same")
    data[[CAP_64.index("F4"), CAP_64.index("CP3")]] = pickup
    assert clean_eeg(with_samples(eeg, data)).quality.interpolated == ("F4", "CP3")


def test_a_small_cap_leaves_a_bad_electrode_out(quiet_eeg):
    eeg = picked(quiet_eeg, ["Fp1", "F3", "F4", "Fz", "Cz", "P7", "P8", "O1", "O2"])
    data = samples(eeg)
    data[-2:] = 0
    tar, _, oa = eeg_measures(clean_eeg(with_samples(eeg, data)), ALWAYS, DEFAULT)
    assert "only 8 electrodes" in tar.note
    assert np.isnan(oa.value)
    assert "no usable occipital" in oa.note


def test_a_mostly_flat_recording_is_measured_on_what_is_left(quiet_eeg, quiet_cleaned):
    noise = np.random.default_rng(0).normal(0, 0.2, (19, 45_000))
    cleaned = clean_eeg(with_samples(quiet_eeg, np.hstack([samples(quiet_eeg), noise])))
    np.testing.assert_allclose(values(cleaned), values(quiet_cleaned), rtol=0.03)
    assert "only 25%" in eeg_measures(cleaned, ALWAYS, DEFAULT)[0].note


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: 0 * data, "every EEG channel is flat"),
        (lambda data: data * (np.arange(19) % 2)[:, None], "10 of the 19 EEG channels are bad"),
        (lambda data: np.random.default_rng(0).normal(0, 20, data.shape), "unlike every other"),
        (lambda data: data[:, :2000], "only 8.0 s.*too short to clean"),
        (lambda data: data[:, :3], "only 0.0 s"),
        (lambda data: data * np.nan, "missing samples"),
    ],
)
def test_refusals_give_the_true_cause(quiet_eeg, change, cause):
    with pytest.raises(InputError, match=cause):
        clean_eeg(with_samples(quiet_eeg, change(samples(quiet_eeg))))


def test_noise_that_is_not_cleaned_is_called_noise():
    noise = np.random.default_rng(0).normal(0, 200, (19, 5000))
    note = eeg_measures(clean_eeg(from_array(noise, CAP_19, 250), PLAIN), ALWAYS, PLAIN)[0].note
    assert "may be noise" in note
    assert "unlike scalp EEG" in note


@pytest.mark.parametrize("reference", ["FCz", "Fp1", "O1"])
def test_blinks_are_timed_whatever_the_reference(tmp_path, reference):
    times_s = np.cumsum(np.random.default_rng(1).uniform(1, 4, 20))
    eeg = simulated(tmp_path, blink_times_s=times_s, cautery=Intervals([(55, 58)]))
    data = samples(eeg)
    if reference != "FCz":
        data -= data[CAP_19.index(reference)]
    found_s = eeg_blink_times(with_samples(eeg, data))
    np.testing.assert_allclose(found_s, times_s, atol=0.025)


def test_no_blinks_are_invented(quiet_eeg):
    assert len(eeg_blink_times(quiet_eeg)) <= 1
    assert len(eeg_blink_times(picked(quiet_eeg, ["C3", "O1", "O2"]))) == 0
