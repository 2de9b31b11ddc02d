"""The steps that remove artefacts, each fitted on a bounded sample spread over the recording."""

from collections.abc import Sequence

import numpy as np

from intraop.datamodel.eeg import SampleRun
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.eeg import EegSettings
from intraop.workload.quiet_level import loud_windows
from intraop.workload.signals import Filter, Signal, mean_density
from intraop.workload.stretches import spread_pieces
from intraop.workload.subspace import AsrModel, repair
from intraop.workload.usable import Usable

WORKING_HZ = 250
WIDE_BAND_HZ = (1, 100)
SAMPLE_S = 480.0
SHORT_SAMPLE_S = 160.0
LOUD_LIMIT_SD = {"published": 7, "default": 20}
_LINE_PROMINENCE = 3
_BLOCKS_PER_WINDOW = 3


def sample(
    signals: Sequence[Signal], runs: Sequence[SampleRun], total_s: float
) -> list[np.ndarray]:
    return [piece.read(signals) for piece in spread_pieces(runs, total_s)]


def mains_hz(use: Usable, settings: EegSettings) -> tuple[int, ...]:
    """The mains frequencies that stand out of the spectrum, unless the settings give one."""
    if settings.line_hz:
        return (settings.line_hz,)
    sfreq = use.signals[0].sfreq
    frequency_hz, density = mean_density(sample(use.signals, use.runs, SHORT_SAMPLE_S), sfreq)
    found = []
    for line_hz in (hz for hz in (50, 60) if hz < sfreq / 2 - 2):
        distance_hz = np.abs(frequency_hz - line_hz)
        beside = np.median(density[:, (distance_hz >= 2) & (distance_hz <= 5)], axis=1)
        peak = density[:, distance_hz <= 0.5].max(axis=1)
        if (peak > _LINE_PROMINENCE * beside).any():
            found.append(line_hz)
    return tuple(found)


def first_filter(
    sfreq: float, settings: EegSettings, protocol: Protocol, line_hz: Sequence[int]
) -> Filter:
    if protocol == "published":
        return Filter(sfreq, settings.bands.pass_band_hz, WORKING_HZ)
    notches_hz = [hz for base in line_hz for hz in (base, 2 * base)]
    return Filter(sfreq, WIDE_BAND_HZ, WORKING_HZ, notches_hz)


class Repairer:
    """ASR on one stretch. It keeps account of what it changed, and of how loud the result is."""

    def __init__(self, source: Signal, model: AsrModel) -> None:
        self._source, self._model = source, model
        self._block = round(source.sfreq / _BLOCKS_PER_WINDOW)
        self._changed = np.zeros(source.n_samples, bool)
        self._power = np.zeros((len(model.limits), source.n_samples // self._block), np.float32)

    @property
    def signal(self) -> Signal:
        return Signal(self._read, self._source.n_samples, self._source.sfreq)

    @property
    def repaired_s(self) -> float:
        return float(self._changed.sum() / self._source.sfreq)

    def windows(self, start_s: float, end_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The bounds of 1 s windows and each channel's RMS in them, once all has been read."""
        view = np.lib.stride_tricks.sliding_window_view(self._power, _BLOCKS_PER_WINDOW, 1)
        edges_s = np.linspace(start_s, end_s, self._power.shape[1] + 1)
        bounds_s = np.column_stack([edges_s[:-_BLOCKS_PER_WINDOW], edges_s[_BLOCKS_PER_WINDOW:]])
        return bounds_s, np.sqrt(view.mean(axis=2))

    def _read(self, first: int, stop: int) -> np.ndarray:
        data, self._changed[first:stop] = repair(self._source, self._model, first, stop)
        start, end = -(-first // self._block), stop // self._block
        blocks = data[:, start * self._block - first : end * self._block - first]
        blocks = blocks.reshape(len(data), -1, self._block)
        self._power[:, start:end] = np.vecdot(blocks, blocks) / self._block
        return data


def unrepaired(
    repairers: Sequence[Repairer], runs: Sequence[SampleRun], protocol: Protocol
) -> Intervals:
    """Time in which over a quarter of the channels are still loud after ASR."""
    windows = [r.windows(run.start_s, run.end_s) for r, run in zip(repairers, runs, strict=True)]
    loud = loud_windows(np.hstack([rms for _, rms in windows]), LOUD_LIMIT_SD[protocol], 0.25)
    return Intervals(np.vstack([bounds_s for bounds_s, _ in windows])[loud])
