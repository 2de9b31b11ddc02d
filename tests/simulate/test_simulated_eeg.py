import mne
import numpy as np
import pandas as pd

from intraop.io.eeg import read_eeg
from intraop.simulate.eeg import CAP_32, write_eeg


def test_mne_and_our_reader_agree_on_a_simulated_recording(tmp_path):
    markers = pd.DataFrame({"time_s": [1.5, 4.0], "marker": ["S  1", "Comment/Calot, start"]})
    path = write_eeg(
        tmp_path / "op.vhdr", duration_s=35, seed=1, channels=CAP_32, sfreq=500, markers=markers
    )
    raw, eeg = mne.io.read_raw_brainvision(path, verbose="error"), read_eeg(path)
    assert raw.ch_names == [*CAP_32, "x_dir", "y_dir", "z_dir"]
    assert (tuple(eeg.raw.ch_names), eeg.reference, eeg.valid.total_s) == (CAP_32, "FCz", 35)
    np.testing.assert_allclose(eeg.raw.get_data(), raw.get_data(list(CAP_32)), atol=1e-9)
    assert list(raw.annotations.description[-2:]) == ["Stimulus/S  1", "Comment/Calot, start"]
    np.testing.assert_allclose(raw.annotations.onset[-2:], markers["time_s"])
