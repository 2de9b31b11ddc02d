from dataclasses import replace

import mne
import numpy as np
import pandas as pd
import pytest
from eeg_recordings import ALWAYS, DEFAULT, PLAIN, from_array, picked, samples, values, with_samples
from hypothesis import given, settings
from hypothesis import strategies as st

from intraop.datamodel.eeg import SampleRun
from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.eeg import EegSettings
from intraop.io.eeg import read_eeg
from intraop.simulate.eeg import CAP_19
from intraop.workload import clean_eeg, eeg_measures, eeg_methods
from intraop.workload.signals import Filter, Signal


def tones(sfreq):
    """Sines that sum to zero over the cap: TAR 4, EI 0.25 and OA 200 µV²."""
    time_s = np.arange(round(30 * sfreq)) / sfreq
    data = np.zeros((19, len(time_s)))
    for names, hz, amplitude in (
        ("F3 F4 Fz", 6, 20),
        ("P7 P8", 10, 10),
        ("P7 P8", 20, 5),
        ("O1 O2", 10.5, 20),
    ):
        data[[CAP_19.index(name) for name in names.split()]] += amplitude * np.sin(
            2 * np.pi * hz * time_s
        )
    rest = ~data.any(axis=1)
    data[rest] = -data.sum(axis=0) / rest.sum()
    return data


@pytest.mark.parametrize("sfreq", [64, 100, 128, 160, 250, 499.96, 512, 1000, 2048])
def test_tones_give_their_own_power_at_any_rate_and_offset(sfreq):
    eeg = from_array(tones(sfreq) + 5000 * np.arange(19)[:, None], CAP_19, sfreq)
    np.testing.assert_allclose(values(clean_eeg(eeg, PLAIN)), [4, 0.25, 200], rtol=0.01)


def test_a_cap_referenced_to_fz_gets_it_back():
    data, fz = tones(250), CAP_19.index("Fz")
    data += np.random.default_rng(0).normal(0, 1, data.shape)
    others = [name for name in CAP_19 if name != "Fz"]
    without = from_array(np.delete(data - data[fz], fz, axis=0), others, 250)
    typed = EegSettings(clean=False, reference="FZ")
    for eeg, chosen in (
        (replace(without, reference="Fz"), PLAIN),
        (without, typed),
        (from_array(data - data[fz], CAP_19, 250), typed),
    ):
        np.testing.assert_allclose(values(clean_eeg(eeg, chosen)), [4, 0.25, 200], rtol=0.02)
    assert "eeg.reference" in eeg_measures(clean_eeg(without, PLAIN), ALWAYS, PLAIN)[0].note
    with pytest.raises(InputError, match="not a 10-05 electrode"):
        clean_eeg(without, EegSettings(reference="forehead"))


def test_bands_and_regions_are_settings():
    chosen = EegSettings(
        clean=False, bands={"theta": (2, 7), "beta": (13, 40)}, regions={"occipital": ("t5", "T6")}
    )
    eeg = from_array(tones(250), CAP_19, 250)
    found = values(clean_eeg(eeg, chosen), settings=chosen)
    np.testing.assert_allclose(found, [4, 0.25, 50], rtol=0.01)
    assert "2–40 Hz" in eeg_methods(chosen, "default")
    with pytest.raises(ValueError, match="pass band"):
        values(clean_eeg(eeg, PLAIN), settings=chosen)


def test_eegmat_equals_mne_and_scipy(data):
    folder = data / "eeg" / "eegmat"
    for row in pd.read_csv(folder / "reference_values.csv").itertuples():
        eeg = read_eeg(folder / f"Subject{row.subject:02}_{1 if row.cond == 'rest' else 2}.edf")
        found = values(clean_eeg(eeg, PLAIN))
        np.testing.assert_allclose(found, [row.TAR, row.EI, row.OA], rtol=0.002)


@settings(max_examples=20)
@given(first=st.integers(0, 2900), length=st.integers(1, 3000))
def test_any_span_of_a_filtered_signal_equals_mnes_filter(first, length):
    data = np.random.default_rng(0).normal(size=(2, 10_000))
    mirrored = np.pad(data, [(0, 0), (1000, 1000)], mode="reflect")
    expected = mne.filter.filter_data(mirrored, 500, 4, 30, verbose="error")[:, 1000:]
    signal = Filter(500, (4, 30), 125)(Signal(lambda a, b: data[:, a:b], 10_000, 500))
    first, stop = min(first, 2499), min(first + length, 2500)
    np.testing.assert_allclose(signal.read(first, stop), expected[:, ::4][:, first:stop], atol=2e-3)


def test_no_filter_or_window_crosses_a_pause(quiet_eeg):
    runs = (SampleRun(0, 7500, 0.0, 30.0), SampleRun(7500, 15000, 100.0, 130.0))
    louder = samples(quiet_eeg)
    louder[:, 7500:] *= 10
    first, second = Intervals([(0, 99)]), Intervals([(99, 200)])
    same, changed = (
        clean_eeg(replace(eeg, runs=runs), PLAIN)
        for eeg in (quiet_eeg, with_samples(quiet_eeg, louder))
    )
    np.testing.assert_allclose(values(changed, first), values(same, first), rtol=1e-5)
    np.testing.assert_allclose(
        values(changed, second), values(same, second) * [1, 1, 100], rtol=1e-4
    )
    raw = same.to_raw()
    assert raw.times[-1] == pytest.approx(130, abs=0.1)
    assert (raw.annotations.onset[0], raw.annotations.duration[0]) == (30, 70)
    np.testing.assert_allclose(raw.get_data(tmin=100) * 1e6, same.data_uv[:, 2250:], atol=1e-4)


@pytest.mark.parametrize(
    ("bounds_s", "reason"),
    [
        ([], "no EEG"),
        ([(70, 90)], "no EEG"),
        ([(5, 9)], "only 4.0 s"),
        ([(n, n + 1.5) for n in range(0, 60, 2)], "only 0.0 s"),
    ],
)
def test_too_little_time_is_empty_with_the_reason(quiet_cleaned, bounds_s, reason):
    for measure in eeg_measures(quiet_cleaned, Intervals(bounds_s), DEFAULT):
        assert np.isnan(measure.value)
        assert reason in measure.note


def test_a_missing_region_empties_only_its_own_metrics(quiet_eeg):
    eeg = picked(quiet_eeg, [name for name in CAP_19 if not name.startswith("F")])
    tar, ei, oa = eeg_measures(clean_eeg(eeg), ALWAYS, DEFAULT)
    assert np.isnan(tar.value)
    assert "no frontal electrodes" in tar.note
    assert ei.value > 0
    assert "only 13 electrodes" in oa.note
    with pytest.raises(InputError, match=r"no frontal.*no parietal.*no occipital"):
        clean_eeg(picked(quiet_eeg, ["C3", "C4", "Cz", "T7", "T8", "Pz"]))
