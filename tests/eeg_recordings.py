"""Small EEG recordings for tests."""

from dataclasses import replace

import mne
import numpy as np
import pandas as pd

from intraop.datamodel.eeg import Eeg, SampleRun
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.eeg import EegSettings
from intraop.io.eeg import read_eeg
from intraop.simulate.eeg import write_eeg
from intraop.workload import eeg_measures

DEFAULT, PLAIN = EegSettings(), EegSettings(clean=False)
ALWAYS = Intervals.always()


def simulated(folder, duration_s=60, seed=0, **options):
    return read_eeg(write_eeg(folder / "eeg.vhdr", duration_s=duration_s, seed=seed, **options))


def from_array(data_uv, names, sfreq, reference=None):
    info = mne.create_info(list(names), sfreq, "eeg").set_montage("colin27_1005")
    raw = mne.io.RawArray(data_uv * 1e-6, info, verbose="error")
    run = SampleRun(0, raw.n_times, 0.0, raw.n_times / sfreq)
    return Eeg(raw, (run,), pd.DataFrame(columns=["time_s", "marker"]), reference)


def samples(eeg):
    return eeg.raw.get_data() * 1e6


def with_samples(eeg, data_uv):
    return from_array(data_uv, eeg.raw.ch_names, eeg.raw.info["sfreq"], eeg.reference)


def picked(eeg, names):
    return replace(eeg, raw=eeg.raw.copy().pick(list(names)))


def values(cleaned, within=ALWAYS, settings=DEFAULT):
    """TAR, EI and OA."""
    return np.array([measure.value for measure in eeg_measures(cleaned, within, settings)])
