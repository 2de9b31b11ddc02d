"""Artifact Subspace Reconstruction (Mullen and others, 2015), with EEGLAB's defaults."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from scipy.signal import lfilter, lfilter_zi

from intraop.datamodel.errors import InputError
from intraop.workload.quiet_level import half_up, loud_windows, quiet_level, window_rms
from intraop.workload.shaping import shaping_filter
from intraop.workload.signals import CHUNK_S, Signal

MIN_CALIBRATION_S = 10.0
_WINDOW_S = 0.5
_BLOCK = 10
_MAX_REBUILT_SHARE = 0.66
_WARM_UP_S = 1.5
# Directions with less of the variance than this hold only rounding, as after an average reference.
_EMPTY_VARIANCE_SHARE = 1e-10


@dataclass(frozen=True)
class AsrModel:
    """What clean data look like, seen through the shaping filter."""

    precision: np.ndarray
    """The inverse of their covariance."""
    limits: np.ndarray
    """A direction v is an artefact in a window whose variance along it reaches v' limits v."""
    filter_state: np.ndarray
    """The shaping filter's state after the calibration data."""


def asr(
    data_uv: ArrayLike, sfreq: float, cutoff: float = 20, *, chunk_s: float = CHUNK_S
) -> np.ndarray:
    """Repair bursts in continuous, high-pass filtered EEG (channels by samples, µV).

    The model is calibrated on the recording's own clean parts. Wherever a 0.5 s window has
    principal components more than `cutoff` standard deviations above those, they are rebuilt from
    the rest. The result is that of EEGLAB's clean_asr when it is not split to save memory;
    `chunk_s` sets the working memory and does not change it. Missing values are refused.
    """
    data = np.asarray(data_uv)
    data = data.astype(np.result_type(data, np.float32), copy=False)
    if not (sfreq >= 40 and cutoff > 0 and chunk_s > 0):
        raise InputError("ASR needs a rate of at least 40 Hz, and a cutoff and chunk above 0.")
    if data.ndim != 2 or len(data) < 2 or data.shape[1] < MIN_CALIBRATION_S * sfreq:
        raise InputError(
            f"ASR needs channels by samples: at least 2 channels and {MIN_CALIBRATION_S:g} s. "
            f"The array's shape is {data.shape}."
        )
    if not np.isfinite(data).all():
        raise InputError("the data hold NaN or infinite values. Give ASR a stretch with no gap.")
    model = calibrate(data, sfreq, cutoff)
    signal = Signal(lambda first, stop: data[:, first:stop], data.shape[1], sfreq)
    result = np.empty_like(data)
    for first, stop in signal.chunks(chunk_s):
        result[:, first:stop] = repair(signal, model, first, stop, model.filter_state)[0]
    return result


def calibrate(data_uv: np.ndarray, sfreq: float, cutoff: float) -> AsrModel:
    """Fit the model to the windows in which at most 7.5% of the channels are loud."""
    length = int(half_up(sfreq))
    starts, rms = window_rms(data_uv, length)
    quiet = np.ones(data_uv.shape[1], bool)
    for start in starts[loud_windows(rms, 5.5, 0.075)]:
        quiet[start : start + length] = False
    if quiet.sum() < MIN_CALIBRATION_S * sfreq / 2:
        raise InputError(
            f"only {quiet.sum() / sfreq:.0f} s of the EEG is free of artefacts, "
            "which is too little for ASR to learn what clean data look like."
        )
    numerator, denominator = shaping_filter(sfreq)
    at_rest = np.zeros((len(data_uv), len(denominator) - 1))
    shaped, state = lfilter(numerator, denominator, data_uv[:, quiet], zi=at_rest)
    variances, axes = np.linalg.eigh(_median_covariance(shaped))
    if not variances[-1] > 0:
        raise InputError("the data are flat, so ASR cannot learn what clean data look like.")
    floor = variances[-1] * _EMPTY_VARIANCE_SHARE
    means, deviations = quiet_level(window_rms(axes.T @ shaped, int(half_up(_WINDOW_S * sfreq)))[1])
    limits = np.maximum((means + cutoff * deviations) ** 2, floor * cutoff**2)
    return AsrModel((axes / np.maximum(variances, floor)) @ axes.T, (axes * limits) @ axes.T, state)


def _median_covariance(data: np.ndarray) -> np.ndarray:
    """The geometric median of the covariances of 10-sample blocks, which are never formed."""
    samples = np.pad(data.T, [(0, -data.shape[1] % _BLOCK), (0, 0)], mode="edge")
    samples = np.ascontiguousarray(samples) / np.sqrt(_BLOCK)
    blocks = samples.reshape(-1, _BLOCK, len(data))
    squared_norms = np.square(blocks @ blocks.transpose(0, 2, 1)).sum(axis=(1, 2))
    median = samples.T @ samples / len(blocks)
    for _ in range(100):
        overlaps = np.einsum("bsc,bsc->b", (samples @ median).reshape(blocks.shape), blocks)
        size = np.square(median).sum()
        weights = np.maximum(squared_norms - 2 * overlaps + size, 1e-12 * size + 1e-100) ** -0.5
        weighted = (blocks * np.sqrt(weights / weights.sum())[:, None, None]).reshape(samples.shape)
        median, previous = weighted.T @ weighted, median
        if np.square(median - previous).sum() <= 1e-12 * size:
            break
    return median


def repair(
    signal: Signal, model: AsrModel, first: int, stop: int, opening_state: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The repaired samples `first` up to `stop`, and which of them changed.

    Updates fall on a grid that starts with the signal, and the shaping filter has time to forget
    where a span began, so the result does not depend on how the signal is divided.
    """
    window = int(max(half_up(_WINDOW_S * signal.sfreq), half_up(1.5 * len(model.limits))))
    ahead, step = int(half_up(window / 2)), window // 2
    # An update at n judges the window that ends at n, and acts fully on sample n - ahead - 1.
    updates = np.arange((first + ahead) // step, -(-(stop + ahead) // step) + 1) * step
    updates = np.clip(updates, 1, signal.n_samples + ahead)
    start = max(0, updates[0] - window - round(_WARM_UP_S * signal.sfreq))
    data = signal.read(start, min(updates[-1], signal.n_samples))
    beyond = max(0, updates[-1] - signal.n_samples)
    extended = np.pad(data, [(0, 0), (0, beyond)], mode="reflect", reflect_type="odd")
    numerator, denominator = shaping_filter(signal.sfreq)
    if start or opening_state is None:
        opening_state = data[:, :1] * lfilter_zi(numerator, denominator)
    shaped = lfilter(numerator, denominator, extended, zi=opening_state)[0]

    result = data[:, first - start : stop - start].copy()
    changed = np.zeros(stop - first, bool)
    for number, update in enumerate(updates):
        seen = shaped[:, max(0, update - window - start) : update - start]
        artefact = _artefact(seen @ seen.T / window, model)
        if artefact is None:
            continue
        # The correction fades in from the last update and out towards the next.
        peak = update - ahead - 1
        rise = update - updates[max(number - 1, 0)]
        fall = updates[min(number + 1, len(updates) - 1)] - update
        samples = np.arange(max(first, peak - rise + 1), min(stop, peak + max(fall, 1)))
        if not len(samples):
            continue
        distance = (samples - peak) / np.where(samples < peak, max(rise, 1), max(fall, 1))
        directions, detectors = artefact
        amounts = detectors @ data[:, samples[0] - start : samples[-1] + 1 - start]
        span = slice(samples[0] - first, samples[-1] + 1 - first)
        result[:, span] -= directions @ (amounts * np.cos(np.pi / 2 * distance) ** 2)
        changed[span] = True
    return result, changed


def _artefact(covariance: np.ndarray, model: AsrModel) -> tuple[np.ndarray, np.ndarray] | None:
    """A window's artefact directions, and the rows that measure each one's amount in the data."""
    # If this is positive definite, no direction reaches its limit: no need for eigenvectors.
    if lapack.dpotrf(model.limits - covariance, clean=False, overwrite_a=True)[1] == 0:
        return None
    variances, axes = np.linalg.eigh(covariance)
    over = variances >= np.einsum("ca,ca->a", model.limits @ axes, axes)
    over[: max(0, len(over) - half_up(_MAX_REBUILT_SHARE * len(over)) - 1)] = False
    if not over.any():
        return None
    directions = axes[:, over]
    weighted = directions.T @ model.precision
    return directions, np.linalg.solve(weighted @ directions, weighted)
