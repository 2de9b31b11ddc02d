"""Known artefacts added to a real EEG recording, to see how much of them cleaning takes out."""

from dataclasses import replace

import numpy as np

from intraop.datamodel.eeg import Eeg
from intraop.workload.cap import standard_positions

_BLINKS_PER_MINUTE = 25
_BURST_SHARE, _BURST_S = 0.06, 1.5


def add_artefacts(eeg: Eeg, *, seed: int, dead_channel: str | None = None) -> Eeg:
    """A loaded copy with 25 large blinks a minute and cautery-like bursts for 6% of the time.

    The seed also draws the blinks' height (150 to 400 µV), length and spread, and the bursts'
    amplitude (100 to 1000 µV). The channels need 10-05 names.
    """
    rng = np.random.default_rng(seed)
    standard = standard_positions()
    places_m = np.array([standard[name] for name in eeg.raw.ch_names])
    distances_m = np.linalg.norm(places_m - (standard["Fpz"] - [0, 0, 0.02]), axis=1)
    field = np.exp(-((distances_m / rng.uniform(0.05, 0.08)) ** rng.uniform(1, 2)))
    time_s = eeg.raw.times
    height_uv, length_s = rng.uniform(150, 400), rng.uniform(0.2, 0.4)
    lids_uv = np.zeros_like(time_s)
    for peak_s in rng.uniform(0, time_s[-1], round(_BLINKS_PER_MINUTE * time_s[-1] / 60)):
        near = slice(*np.searchsorted(time_s, [peak_s - length_s / 2, peak_s + length_s / 2]))
        shape = np.cos(np.pi * (time_s[near] - peak_s) / length_s) ** 2
        lids_uv[near] += height_uv * rng.uniform(0.8, 1.2) * shape
    added_uv = np.outer(field / field.max(), lids_uv)

    # One burst at a random place in each of a row of equal slots.
    n_bursts = max(1, round(_BURST_SHARE * time_s[-1] / _BURST_S))
    slot, burst_uv = len(time_s) // n_bursts, 10 ** rng.uniform(2, 3)
    length = round(_BURST_SHARE * slot)
    for first in slot * np.arange(n_bursts) + rng.integers(0, slot - length, n_bursts):
        noise = rng.normal(size=length) + rng.normal(0, 0.5, (len(field), length))
        added_uv[:, first : first + length] += (
            burst_uv * rng.uniform(0.5, 1.5, (len(field), 1)) * noise
        )
    raw = eeg.raw.copy().load_data(verbose="error")
    raw.apply_function(
        lambda volts: volts + added_uv * 1e-6, picks="all", channel_wise=False, verbose="error"
    )
    if dead_channel:
        raw.apply_function(lambda volts: 0 * volts, picks=[dead_channel], verbose="error")
    return replace(eeg, raw=raw)
