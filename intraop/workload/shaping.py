"""The filter through which ASR sees the data: deaf to alpha, keen on drift and muscle."""

from functools import cache

import numpy as np
from scipy import linalg, signal

_ORDER = 8
_LAGS = 4 * _ORDER
_GRID = 512


@cache
def shaping_filter(sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Numerator and denominator, by Friedlander and Porat's modified Yule-Walker method."""
    nyquist_hz = sfreq / 2
    top_hz = min(80, nyquist_hz - 1)
    corners = [(0.0, 3.0), (2, 0.75), (3, 0.33), (13, 0.33), (16, 1), (40, 1)]
    corners = [corner for corner in corners if corner[0] < top_hz] + [(top_hz, 3), (nyquist_hz, 3)]
    corner_hz, gains = np.array(corners).T
    places = np.maximum(np.floor(corner_hz / nyquist_hz * (_GRID + 1)) - 1, 0)
    wanted = np.empty(_GRID + 1)
    for number in range(len(places) - 1):
        # Each ramp starts one point after the last one ended, as in EEGLAB's tabulated filters.
        first, stop = int(places[number]) + (number > 0), int(places[number + 1]) + 1
        wanted[first:stop] = np.linspace(gains[number], gains[number + 1], stop - first)

    taper = 0.54 + 0.46 * np.cos(np.pi * np.arange(_LAGS) / (_LAGS - 1))
    correlation = np.fft.irfft(wanted**2)[:_LAGS] * taper
    past = linalg.toeplitz(correlation[_ORDER:-1], correlation[_ORDER:0:-1])
    poles = np.roots([1, *np.linalg.lstsq(past, -correlation[_ORDER + 1 :])[0]])
    denominator = np.poly(np.where(np.abs(poles) > 1, 1 / poles.conj(), poles)).real

    ringing = signal.lfilter([1], denominator, signal.unit_impulse(_LAGS))
    to_numerator = np.linalg.pinv(linalg.convolution_matrix(ringing, _ORDER + 1)[:_LAGS])
    causal_half = to_numerator @ np.r_[correlation[0] / 2, correlation[1:]]
    power = 2 * (np.fft.rfft(causal_half, 2 * _GRID) / np.fft.rfft(denominator, 2 * _GRID)).real
    cepstrum = np.fft.irfft(np.log(np.maximum(power, 1e-16)))[:_GRID]
    cepstrum[0] /= 2
    minimum_phase = np.fft.irfft(np.exp(np.fft.rfft(cepstrum, 2 * _GRID)))
    return to_numerator @ minimum_phase[:_LAGS], denominator
