"""The mean and spread of clean EEG's amplitude, from windows of which many may be artefacts."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_QUANTILES = np.array([0.022, 0.6])
_SHAPES = 1.7 + 0.15 * np.arange(13)
_DROPOUT_SHARES = 0.01 * np.arange(11)
_MIN_CLEAN_SHARE = 0.25


def half_up(value: ArrayLike) -> np.ndarray:
    """Rounded as MATLAB rounds, which decides where EEGLAB's windows fall."""
    return np.floor(np.asarray(value) + 0.5).astype(int)


def window_rms(data: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The first samples of windows that overlap by 66%, and each row's RMS in them."""
    starts = half_up(np.arange(1, data.shape[1] - length + 1e-9, length * (1 - 0.66))) - 1
    energy = np.zeros(data.shape[1] + 1)
    rms = np.empty((len(data), len(starts)))
    for row, samples in zip(rms, data, strict=True):
        np.cumsum(np.square(samples, dtype=float), out=energy[1:])
        row[:] = np.sqrt((energy[starts + length] - energy[starts]) / length)
    return starts, rms


def quiet_level(rms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of the clean part of each row of RMS values.

    A truncated generalised Gaussian is fitted to the low values, which artefacts do not reach,
    by the least Kullback-Leibler divergence over a grid of ranges and shapes (Kothe and Jung's
    ASR, with EEGLAB's grid).
    """
    n = rms.shape[1]
    widest = _QUANTILES[1] - _QUANTILES[0]
    sizes = np.maximum(half_up(n * np.arange(widest, _MIN_CLEAN_SHARE * widest, -0.01)), 2)
    firsts = half_up(n * (_QUANTILES[0] + _DROPOUT_SHARES))
    stops = np.minimum(firsts + sizes[:, None], n)  # size, first
    n_bins = half_up(3 * np.log2(1 + sizes / 2))[:, None]
    bins = np.arange(n_bins.max())

    shapes = _SHAPES[:, None]
    signs = np.sign(_QUANTILES - 0.5)
    limits = signs * special.gammaincinv(1 / shapes, np.abs(2 * _QUANTILES - 1)) ** (1 / shapes)
    centres = limits[:, :1] + ((bins + 0.5) / n_bins)[:, None] * np.diff(limits)
    expected = np.exp(-(np.abs(centres) ** shapes)) * (bins < n_bins)[:, None]  # size, shape, bin
    expected /= expected.sum(axis=2, keepdims=True)
    constant = special.xlogy(expected, expected).sum(axis=2) + np.log(sizes)[:, None]
    inner_edges = np.where(bins + 1 < n_bins, (bins + 1) / n_bins, np.inf)[:, None]

    means, deviations = np.empty((2, len(rms)))
    for row, values in enumerate(np.sort(rms, axis=1)):
        lows, spans = values[firsts], np.maximum(values[stops - 1] - values[firsts], 1e-30)
        ends = np.searchsorted(values, lows[:, None] + spans[..., None] * inner_edges)
        ends = np.clip(ends, firsts[:, None], stops[..., None]) - firsts[:, None]
        counts = np.diff(ends, prepend=0)  # size, first, bin
        divergence = constant[..., None] - expected @ np.log(counts + 0.01).transpose(0, 2, 1)
        size, shape, first = np.unravel_index(divergence.argmin(), divergence.shape)
        scale = spans[size, first] / (limits[shape, 1] - limits[shape, 0])
        means[row] = lows[first] - limits[shape, 0] * scale
        deviations[row] = scale * np.sqrt(
            special.gamma(3 / _SHAPES[shape]) / special.gamma(1 / _SHAPES[shape])
        )
    return means, deviations


def loud_windows(rms: np.ndarray, limit_sd: float, tolerated_share: float) -> np.ndarray:
    """The windows in which more than a share of the channels are above their quiet level."""
    means, deviations = quiet_level(rms)
    loud = rms > (means + limit_sd * deviations)[:, None]
    return loud.sum(axis=0) > half_up(tolerated_share * len(rms))
