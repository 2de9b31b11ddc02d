"""Noisy channels, by PREP's criteria (Bigdely-Shamlo and others, 2015) as pyprep has them.

PREP flags whatever stands out from the other channels, however slightly. On a clean cap that is
often a sound electrode, such as O1 under strong alpha, and interpolating it does more harm than
good. So a flagged channel must also be off by an amount that matters.
"""

import mne
import numpy as np
from pyprep import NoisyChannels

from intraop.workload.cap import MIN_TO_INTERPOLATE, eeg_info

_AMPLITUDE_FACTOR = 3.0
_NOISE_SHARE = 0.25
_CLOSE_NEIGHBOURS, _RANSAC_CHANNELS = 30, 48
_RANSAC_S = 60


def noisy_channels(
    data_uv: np.ndarray, sfreq: float, positions_m: np.ndarray, seed: int, *, wide_band: bool
) -> dict[int, str]:
    """The cause for each noisy row of high-pass filtered data."""
    rows = np.arange(len(data_uv))
    with mne.use_log_level("error"), np.errstate(all="ignore"):
        finder = _finder(data_uv, sfreq, positions_m, rows, seed)
        finder.find_bad_by_deviation()
        amplitudes = _amplitudes(data_uv)
        factors = np.exp(np.abs(np.log(amplitudes / np.median(amplitudes))))
        found = {
            int(row): "extreme amplitude"
            for row in finder.bad_by_deviation
            if factors[int(row)] > _AMPLITUDE_FACTOR
        }
        if wide_band:
            finder.find_bad_by_hfnoise()
            for row in map(int, finder.bad_by_hf_noise):
                low = mne.filter.filter_data(
                    data_uv[row].astype(float), sfreq, None, 45, h_trans_bandwidth=5
                )
                if _amplitudes(data_uv[row] - low) > _NOISE_SHARE * _amplitudes(low):
                    found.setdefault(row, "high-frequency noise")
        if len(rows) >= MIN_TO_INTERPOLATE:
            finder.find_bad_by_correlation(
                frac_bad=0.05 if len(rows) >= _CLOSE_NEIGHBOURS else 0.25
            )
            found |= dict.fromkeys(
                map(int, finder.bad_by_correlation), "unlike every other channel"
            )
        found |= dict.fromkeys(map(int, finder.bad_by_flat + finder.bad_by_dropout), "flat")

        rows = rows[np.isfinite(positions_m).all(axis=1) & ~np.isin(rows, list(found))]
        if len(rows) >= _RANSAC_CHANNELS:
            seconds = np.arange(data_uv.shape[1]) // round(sfreq)
            some = data_uv[rows][:, seconds % max(1, round(seconds[-1] / _RANSAC_S)) == 0]
            # Beside the recording's reference, channels hold too little to be predicted well.
            finder = _finder(some - some.mean(axis=0), sfreq, positions_m[rows], rows, seed)
            finder.find_bad_by_ransac(n_samples=25, corr_thresh=0.5)
            found |= dict.fromkeys(map(int, finder.bad_by_ransac), "unlike its neighbours")
    return found


def _finder(
    data_uv: np.ndarray, sfreq: float, positions_m: np.ndarray, rows: np.ndarray, seed: int
) -> NoisyChannels:
    raw = mne.io.RawArray(data_uv * 1e-6, eeg_info(list(map(str, rows)), positions_m, sfreq))
    return NoisyChannels(raw, do_detrend=False, random_state=seed % 2**32)


def _amplitudes(data_uv: np.ndarray) -> np.ndarray:
    return np.median(np.abs(data_uv), axis=-1)
