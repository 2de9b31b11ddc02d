"""Electrocautery, saturation and lost signal, found in the samples as they were recorded."""

import math
from dataclasses import dataclass

import mne
import numpy as np
from scipy import ndimage

from intraop.datamodel.eeg import Eeg, SampleRun
from intraop.datamodel.intervals import Intervals, true_runs
from intraop.datamodel.progress import Progress, no_progress
from intraop.workload.signals import recorded

MARGIN_S = 0.2
FAULTY_TIME_SHARE = 0.05
_BLOCK_S = 0.1
_BLOCKS_PER_CHUNK = 100
_STUCK_UV = 0.01
_SILENT_UV, _SILENT_BLOCKS = 3.0, 11
_RAIL_UV = 300.0
_BURST_UV = 10.0
_SWING_UV = 1000.0
_WIDESPREAD_SHARE = 1 / 3


@dataclass(frozen=True)
class Screening:
    """Faults per channel and block of 0.1 s. Each mask is channels by blocks."""

    bounds_s: np.ndarray
    missing: np.ndarray
    flat: np.ndarray
    saturated: np.ndarray
    bursting: np.ndarray

    def faulty_channels(self, *, cleaning: bool) -> dict[int, str]:
        """Channels that fail on their own so often that it is better to lose them than the time."""
        faults = self._faults(cleaning)
        failed = np.logical_or.reduce(list(faults.values()))
        working = ~failed.all(axis=0)
        # Time in which clearly more channels fail than usual is the amplifier's fault, not theirs.
        usual = np.quantile(failed[:, working].mean(axis=0), 0.05) if working.any() else 0
        working &= failed.mean(axis=0) < usual + _WIDESPREAD_SHARE
        if cleaning:
            working &= self.bursting.mean(axis=0) < _WIDESPREAD_SHARE
        counts = {cause: mask[:, working].sum(axis=1) for cause, mask in faults.items()}
        faulty = failed[:, working].sum(axis=1) > FAULTY_TIME_SHARE * working.sum()
        return {
            int(channel): max(counts, key=lambda cause: counts[cause][channel])
            for channel in np.flatnonzero(faulty)
        }

    def masked(self, channels: list[int], *, cleaning: bool) -> dict[str, Intervals]:
        """By cause, the time in which these channels cannot be used. Causes may overlap."""
        masked = {
            cause: self._intervals(mask[channels].sum(axis=0) > 0)
            for cause, mask in self._faults(cleaning).items()
        }
        return (
            {"electrocautery or other burst": self.bursts(channels), **masked}
            if cleaning
            else masked
        )

    def bursts(self, channels: list[int]) -> Intervals:
        return self._intervals(self.bursting[channels].mean(axis=0) >= _WIDESPREAD_SHARE)

    def _faults(self, cleaning: bool) -> dict[str, np.ndarray]:
        if not cleaning:
            return {"missing samples": self.missing, "flat": self.flat}
        return {"missing samples": self.missing, "saturated": self.saturated, "flat": self.flat}

    def _intervals(self, blocks: np.ndarray) -> Intervals:
        first, stop = true_runs(blocks).T
        bounds_s = np.column_stack([self.bounds_s[first, 0], self.bounds_s[stop - 1, 1]])
        return Intervals(bounds_s).padded(MARGIN_S)


def screen(
    eeg: Eeg, picks: list[int], burst_ratio: float, progress: Progress = no_progress
) -> Screening:
    """Go once through the picked channels."""
    measured = [_blocks(eeg.raw, picks, run, progress) for run in eeg.runs if run.stop > run.first]
    bounds_s = np.concatenate([bounds for bounds, _ in measured])
    lows, highs, roughness = np.concatenate([levels for _, levels in measured], axis=2)
    del measured
    missing = ~(np.isfinite(lows) & np.isfinite(highs))
    flat, saturated, bursting = np.zeros((3, *missing.shape), bool)
    for row in np.flatnonzero(~missing.all(axis=1)):
        low, high = (np.where(missing[row], 0, values[row]) for values in (lows, highs))
        swing = ndimage.maximum_filter1d(high, _SILENT_BLOCKS)
        swing -= ndimage.minimum_filter1d(low, _SILENT_BLOCKS)
        silent = ndimage.maximum_filter1d(swing < _SILENT_UV, _SILENT_BLOCKS)
        flat[row] = (silent | (high - low < _STUCK_UV)) & ~missing[row]
        live = ~flat[row] & ~missing[row]
        if not live.any():
            continue
        level = np.median(high[live])
        for extreme, at_rail in ((high.max(), high == high.max()), (low.min(), low == low.min())):
            # Zero is what a recorder writes for lost samples, however far the offset is from it.
            if extreme and abs(extreme - level) > _RAIL_UV and at_rail.sum() > 2:
                saturated[row] |= at_rail
        # A low quantile is still the quiet level when the knife is on for most of the time.
        for values, least_uv in ((roughness[row], _BURST_UV), (high - low, _SWING_UV)):
            limit_uv = max(burst_ratio * np.nanquantile(values[live], 0.1), least_uv)
            bursting[row] |= live & (values > limit_uv)
    return Screening(bounds_s, missing, flat, saturated, bursting)


def _blocks(
    raw: mne.io.BaseRaw, picks: list[int], run: SampleRun, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's times, and its lowest value, highest value and high-frequency RMS."""
    signal = recorded(raw, picks, run.first, run.stop)
    length = round(_BLOCK_S * signal.sfreq)
    lag = max(1, round(signal.sfreq / 250))  # the same frequencies count at every rate
    hum = _hum(length - 2 * lag, signal.sfreq)
    n_blocks = math.ceil(signal.n_samples / length)
    levels = np.empty((3, len(picks), n_blocks), np.float32)
    for block in range(0, n_blocks, _BLOCKS_PER_CHUNK):
        progress("Screening the EEG", (run.first + block * length) / raw.n_times)
        stop = min((block + _BLOCKS_PER_CHUNK) * length, signal.n_samples)
        data = signal.read(block * length, stop)
        if stop % length:  # the last block is filled up with the samples before it
            last = signal.read(max(0, stop - length), stop)
            last = np.pad(last, [(0, 0), (0, length - last.shape[1])], mode="edge")
            data = np.hstack([data[:, : -(stop % length)], last])
        data = data.reshape(len(picks), -1, length)
        with np.errstate(invalid="ignore", over="ignore"):
            slope = data[..., lag:] - data[..., :-lag]
            bend = slope[..., lag:] - slope[..., :-lag]
            in_hum = (bend.reshape(-1, len(hum)) @ hum).reshape(*bend.shape[:2], -1)
            energy = np.maximum(np.vecdot(bend, bend) - np.vecdot(in_hum, in_hum), 0)
            # White noise gains a variance of six in a second difference.
            roughness = np.sqrt(energy / (6 * (len(hum) - hum.shape[1])))
        levels[..., block : block + data.shape[1]] = data.min(axis=2), data.max(axis=2), roughness
    shares = np.minimum(np.arange(n_blocks + 1) * length / signal.n_samples, 1)
    edges_s = run.start_s + shares * (run.end_s - run.start_s)
    return np.column_stack([edges_s[:-1], edges_s[1:]]), levels


def _hum(length: int, sfreq: float) -> np.ndarray:
    """Orthonormal columns that span mains hum. A device that is switched on is not a burst."""
    lines_hz = np.array([50, 60, 100, 120, 150, 180])
    angles = 2 * np.pi * np.outer(np.arange(length) / sfreq, lines_hz[lines_hz < sfreq / 2])
    return np.linalg.qr(np.hstack([np.sin(angles), np.cos(angles)]))[0].astype(np.float32)
