"""The default protocol on today's Python stack: MNE, pyprep, mne-denoise, Infomax and ICLabel."""

import warnings

import mne
import numpy as np
from mne_denoise.asr import ASR
from mne_icalabel.iclabel import iclabel_label_components
from pyprep import NoisyChannels


def peer_tar(eeg, line_hz):
    """TAR over the whole of a recording that `read_eeg` opened."""
    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        raw = mne.io.RawArray(eeg.raw.get_data(), eeg.raw.info)
        raw.filter(1, 100 if raw.info["sfreq"] > 200 else None).notch_filter(line_hz)
        if raw.info["sfreq"] > 250:
            raw.resample(250)
        noisy = NoisyChannels(raw, do_detrend=False, random_state=0)
        noisy.find_all_bads()
        bad = noisy.get_bads()
        good = [name for name in raw.ch_names if name not in bad]
        repairer = ASR(sfreq=raw.info["sfreq"], cutoff=20)
        raw.apply_function(
            lambda volts: repairer.fit_transform(volts * 1e6) * 1e-6, good, channel_wise=False
        )
        if eeg.reference:
            raw.add_reference_channels(eeg.reference).set_montage("colin27_1005")
        raw.info["bads"] = bad
        raw.interpolate_bads().set_eeg_reference("average")
        rank = len(good) - (eeg.reference is None)
        ica = mne.preprocessing.ICA(
            rank, method="infomax", fit_params={"extended": True}, random_state=0
        ).fit(raw)
        scores = iclabel_label_components(raw, ica, inplace=False, backend="onnx")
        ica.apply(raw, exclude=np.flatnonzero(scores[:, 1:6].max(axis=1) >= 0.9))
        length = round(2 * raw.info["sfreq"])
        spectrum = raw.filter(4, 30).compute_psd(n_fft=length, n_overlap=length // 2, window="hann")
        theta = spectrum.get_data(["F3", "F4", "Fz"], fmin=4, fmax=7.9)
        alpha = spectrum.get_data(["P7", "P8"], fmin=8, fmax=11.9)
    return theta.sum(axis=1).mean() / alpha.sum(axis=1).mean()
