"""Noisy channels, by PREP's criteria (Bigdely-Shamlo and others, 2015) as pyprep has them."""

import mne
import numpy as np
from pyprep import NoisyChannels

from intraop.workload.cap import DENSE_CAP

_BAD_TIME_SHARE = 0.05


def noisy_channels(data_uv: np.ndarray, sfreq: float, *, wide_band: bool) -> dict[int, str]:
    """The cause for each noisy row of high-pass filtered data."""
    info = mne.create_info(len(data_uv), sfreq, "eeg")
    with mne.use_log_level("error"), np.errstate(all="ignore"):
        finder = NoisyChannels(mne.io.RawArray(data_uv * 1e-6, info), do_detrend=False)
        finder.find_bad_by_deviation()
        if wide_band:
            finder.find_bad_by_hfnoise()
        if len(data_uv) >= DENSE_CAP:
            finder.find_bad_by_correlation(frac_bad=_BAD_TIME_SHARE)
    found = {
        "high-frequency noise": finder.bad_by_hf_noise,
        "extreme amplitude": finder.bad_by_deviation,
        "unlike every other channel": finder.bad_by_correlation,
        "flat": finder.bad_by_flat + finder.bad_by_dropout,
    }
    return {int(name): cause for cause, names in found.items() for name in names}
