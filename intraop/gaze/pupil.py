"""Pupil diameter, and the index of pupillary activity (IPA; Duchowski et al., CHI 2018)."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from intraop.datamodel.intervals import Intervals
from intraop.gaze.tracking import Sampling, bridged

IPA_RATE_HZ = 100
MIN_RATE_HZ = 48.0
GAP_MARGIN_S = 0.2
MAX_POOLED_GAP_S = 2.0
_WAVELET = "sym16"
_SHIFTS = 4
_ROUNDING_MM = 1e-9
# Filling a gap quietens the coefficients beside it, so a little more is left out than is filled.
_FILL_REACH_S = 0.04


@dataclass(frozen=True)
class PupilDetail:
    """One eye's level-2 wavelet detail, away from gaps."""

    time_s: np.ndarray
    maxima: np.ndarray
    """A row for each time and a column for each sample shift: modulus maxima, else zero."""


def published_ipa(time_s: ArrayLike, pupil_mm: ArrayLike) -> float:
    """IPA in Hz, as published, of an evenly sampled signal. NaN if a sample is missing.

    The modulus maxima of the level-2 sym16 detail that reach SD × sqrt(2 log2 n) are counted, and
    divided by the time from the first sample to the last.
    """
    return pooled_ipa([(np.asarray(time_s, dtype=float), np.array(pupil_mm, dtype=float))])


def pooled_ipa(pieces: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """The published IPA of several (times, diameters) pieces, under one threshold."""
    if not pieces or any(len(mm) < 2 or not np.isfinite(mm).all() for _, mm in pieces):
        return math.nan
    maxima = []
    for _, pupil_mm in pieces:
        coarse = pywt.dwt(pupil_mm, _WAVELET, "periodization")[0]
        maxima.append(_modulus_maxima(pywt.dwt(coarse, _WAVELET, "periodization")[1] / 2))
    duration_s = sum(time_s[-1] - time_s[0] for time_s, _ in pieces)
    return float(_count_peaks(np.concatenate(maxima)) / duration_s)


def usable_pupil(sampling: Sampling, pupil_mm: np.ndarray, margin_s: float) -> np.ndarray:
    """Which samples lie over `margin_s` from a gap in this eye, where the lid distorts them."""
    reach = round(margin_s / sampling.step_s)
    gaps = ~(pupil_mm > 0)
    gaps[sampling.stretches[1:, :1] - [0, 1]] = True  # some files leave out the rows of a blink
    lost = np.r_[0, np.cumsum(gaps)]
    place = np.arange(len(pupil_mm))
    return lost[np.minimum(place + reach + 1, len(place))] == lost[np.maximum(place - reach, 0)]


def diameter(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The mean of both eyes. One eye stands in for the other, less their usual difference."""
    differences = (left - right)[np.isfinite(left - right)]
    half = np.median(differences) / 2 if len(differences) else 0.0
    left, right = left - half, right + half
    return np.where(np.isnan(left), right, np.where(np.isnan(right), left, (left + right) / 2))


def pupil_detail(sampling: Sampling, pupil_mm: np.ndarray) -> PupilDetail:
    """The detail at 100 Hz (12.5 to 25 Hz) for every sample shift. `pupil_mm` is NaN in gaps."""
    from scipy.signal import oaconvolve, resample_poly

    wavelet = pywt.Wavelet(_WAVELET)
    spaced = np.zeros(2 * wavelet.dec_len - 1)
    spaced[::2] = wavelet.dec_hi
    kernel = np.convolve(wavelet.dec_lo, spaced)
    delay = round(np.average(np.arange(len(kernel)), weights=kernel**2))
    # Interpolating 99.8 Hz onto 100 Hz would make the noise wax and wane, which counts as activity.
    ratio = Fraction(IPA_RATE_HZ * sampling.step_s).limit_denominator(20)
    present = np.isfinite(pupil_mm)
    usable = sampling.where(present).padded(-_FILL_REACH_S)
    times, maxima = [np.empty(0)], [np.empty((0, _SHIFTS), np.float32)]
    for first, stop in sampling.stretches:
        time_s = sampling.time_s[first:stop]
        if present[first:stop].sum() * sampling.step_s < 2 * GAP_MARGIN_S:
            continue
        slots, even_mm = filled(time_s, pupil_mm[first:stop], sampling.step_s)
        if ratio != 1:
            even_mm = resample_poly(
                even_mm - even_mm.mean(),
                *ratio.as_integer_ratio(),
                window=("kaiser", 10.0),
                padtype="reflect",
            )
        padded = np.pad(even_mm, (len(kernel) - 1 - delay, delay), "symmetric")
        rows = len(even_mm) // _SHIFTS
        detail = oaconvolve(padded, kernel, "valid")[: rows * _SHIFTS].reshape(rows, _SHIFTS)
        row_s = np.interp((_SHIFTS * np.arange(rows) + 1.5) / float(ratio), slots, time_s)
        inside = usable.contains(row_s)
        times.append(row_s[inside])
        maxima.append(_modulus_maxima(detail)[inside].astype(np.float32))
    return PupilDetail(np.concatenate(times), np.concatenate(maxima))


def windowed_ipa(
    detail: PupilDetail, within: Intervals, valid: Intervals, window_s: float
) -> tuple[float, float]:
    """One eye's default IPA in Hz (NaN without a whole window), and the seconds behind it.

    Every window holds `window_s` of usable signal, so that neither the phase's length nor its
    blinks change the threshold. Windows overlap as little as they can while covering a stretch.
    """
    rows = round(window_s * IPA_RATE_HZ / _SHIFTS)
    stretches = within & bridged(valid, MAX_POOLED_GAP_S)
    peaks, total_rows = 0.0, 0
    for first, stop in np.searchsorted(detail.time_s, stretches.bounds_s):
        if stop - first < rows:
            continue
        starts = np.linspace(first, stop - rows, math.ceil((stop - first) / rows)).astype(int)
        windows = sliding_window_view(detail.maxima, rows, axis=0)[starts]
        peaks += _count_peaks(windows).mean() * (stop - first) / rows
        total_rows += stop - first
    valid_s = float(total_rows * _SHIFTS / IPA_RATE_HZ)
    return (float(peaks / valid_s) if total_rows else math.nan), valid_s


def filled(
    time_s: np.ndarray, pupil_mm: np.ndarray, step_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's place on the device's own grid, and the signal there, gaps filled linearly."""
    slots = np.r_[0, np.cumsum(np.maximum(np.floor(np.diff(time_s) / step_s + 0.4), 1))]
    kept = np.isfinite(pupil_mm)
    return slots, np.interp(np.arange(slots[-1] + 1), slots[kept], pupil_mm[kept])


def _modulus_maxima(detail: np.ndarray) -> np.ndarray:
    modulus = np.abs(detail)
    before = np.concatenate([modulus[:1], modulus[:-1]])
    after = np.concatenate([modulus[1:], modulus[-1:]])
    peak = (modulus >= np.maximum(before, after)) & (modulus > np.minimum(before, after))
    return np.where(peak, modulus, 0.0)


def _count_peaks(maxima: np.ndarray) -> np.ndarray:
    threshold = maxima.std(axis=-1, keepdims=True) * math.sqrt(2 * math.log2(maxima.shape[-1]))
    return ((maxima >= threshold) & (maxima > _ROUNDING_MM)).sum(axis=-1)
