"""Blinks as the forehead's electrodes see them, for putting EEG and glasses on one clock."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import find_peaks

from intraop.datamodel.eeg import Eeg
from intraop.datamodel.settings.eeg import EegSettings
from intraop.workload.cap import find_electrodes
from intraop.workload.screening import screen
from intraop.workload.signals import WINDOW_S, Filter, mixed, recorded
from intraop.workload.stretches import stretches

# The rows of electrodes nearest to the eyes first, and those with the least alpha first.
_FRONT = (
    ("Fp1", "Fp2", "Fpz"),
    ("AF7", "AF8", "AF3", "AF4", "AFz"),
    ("F7", "F8", "F3", "F4", "Fz"),
)
_BACK = (("C3", "C4", "Cz", "Pz"), ("P3", "P4", "P7", "P8"), ("O1", "O2", "Oz"))
_BAND_HZ = (1, 15)
_RATE_HZ = 100
_MIN_HEIGHT_UV, _MIN_HEIGHT_SD = 40.0, 3.5
_WIDTH_S = (0.05, 0.5)
_APART_S = 0.25
_ALPHA_CYCLE_S = 0.1


def eeg_blink_times(eeg: Eeg) -> np.ndarray:
    """When each blink peaks, in seconds of the EEG's own time. Empty without frontal electrodes.

    A blink is a positive peak of front minus back at 1 to 15 Hz, 50 to 500 ms wide and over both
    40 µV and 3.5 robust standard deviations. Time under bursts or lost signal holds none.
    """
    names = eeg.raw.ch_names
    picks = find_electrodes([name for row in _FRONT + _BACK for name in row], names)
    if not picks or not eeg.valid:
        return np.empty(0)
    screening = screen(eeg, picks, EegSettings().burst_ratio)
    faulty = screening.faulty_channels(cleaning=True)
    working = [place for place in range(len(picks)) if place not in faulty]
    working_names = [names[picks[place]] for place in working]
    front, back = (
        next(filter(None, (find_electrodes(row, working_names) for row in rows)), [])
        for rows in (_FRONT, _BACK)
    )
    if not front:
        return np.empty(0)
    # The difference keeps its sign wherever the recording's reference was.
    weights = np.array([[1 / len(front)] * len(front) + [-1 / len(back) for _ in back]])
    used = [working[place] for place in front + back]
    left = eeg.valid
    for times in screening.masked(used, cleaning=True).values():
        left -= times
    runs = stretches(eeg.runs, left.at_least(WINDOW_S))
    band = Filter(eeg.raw.info["sfreq"], _BAND_HZ, _RATE_HZ)
    traces = []
    for run in runs:
        source = recorded(eeg.raw, [picks[place] for place in used], run.first, run.stop)
        signal = band(mixed(source, weights))
        traces.append(np.concatenate([signal.read(*span)[0] for span in signal.chunks()]))
    if not traces:
        return np.empty(0)
    # A mean over one cycle of alpha cancels it.
    smoothed = [uniform_filter1d(trace, round(_ALPHA_CYCLE_S * band.sfreq)) for trace in traces]
    spread_uv = np.subtract(*np.quantile(np.concatenate(smoothed), [0.75, 0.25])) / 1.349
    height_uv = max(_MIN_HEIGHT_UV, _MIN_HEIGHT_SD * spread_uv)
    times_s = []
    for run, trace, smooth in zip(runs, traces, smoothed, strict=True):
        sample_s = (run.end_s - run.start_s) / (run.stop - run.first) / float(band.ratio)
        times_s.append(run.start_s + _peaks(trace, smooth, band.sfreq, height_uv) * sample_s)
    return np.concatenate(times_s)


def _peaks(trace: np.ndarray, smooth: np.ndarray, sfreq: float, height_uv: float) -> np.ndarray:
    """Their places in samples, refined by a parabola through each."""
    peaks = find_peaks(
        smooth,
        height=0.7 * height_uv,
        prominence=height_uv,
        width=np.multiply(_WIDTH_S, sfreq),
        distance=_APART_S * sfreq,
        wlen=round(sfreq),
    )[0]
    near = np.clip(peaks[:, None] + np.arange(-2, 3), 1, len(trace) - 2)
    peaks = near[np.arange(len(peaks)), trace[near].argmax(axis=1)]
    before, at, after = (trace[peaks + shift].astype(float) for shift in (-1, 0, 1))
    return peaks + np.clip(
        (after - before) / np.maximum(2 * (2 * at - before - after), 1e-9), -1, 1
    )
