"""The EEG stream of an XDF file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import minimum_filter1d

from intraop.datamodel.eeg import SampleRun
from intraop.datamodel.errors import InputError
from intraop.io import xdf
from intraop.io.choices import EEG_CHOICE
from intraop.io.eeg.labels import has_standard_names
from intraop.io.eeg.scalp import electrodes, named_channels
from intraop.io.eeg.source import Channel, Source, channel_triggers, check_shape

_CATCH_UP_S = 2.0
_TOLERANCE_S = 0.05
_RATE_TOLERANCE = 0.005
_EEG_TYPES = {"", "eeg", "exg"}


@dataclass(frozen=True)
class _Samples:
    chunks: list[np.ndarray]
    firsts: np.ndarray

    def __call__(self, picks: Sequence[int], first: int, stop: int) -> np.ndarray:
        low, high = np.searchsorted(self.firsts, [first, stop - 1], side="right")
        skipped = self.firsts[low - 1]
        return np.concatenate(self.chunks[low - 1 : high])[first - skipped : stop - skipped].T[
            picks
        ]


def check_xdf_eeg(path: Path, wanted: str | None) -> tuple[xdf.Stream, list[xdf.Stream]]:
    """The EEG stream and all streams, if the headers show no fault."""
    streams = xdf.list_streams(path)
    signals = [one for one in streams if not one.is_text]
    eeg = [one for one in signals if one.kind == "eeg" or has_standard_names(_channels(one))]
    stream = xdf.choose(signals if wanted else eeg, wanted, "EEG", EEG_CHOICE, path)
    check_shape(len(stream.channels), stream.rate_hz)
    electrodes(named_channels(_channels(stream), path, []))
    return stream, streams


def read_xdf_eeg(path: Path, wanted: str | None) -> Source:
    stream, streams = check_xdf_eeg(path, wanted)
    loaded = xdf.load(path, stream, streams)
    runs, zero_s = sample_runs(loaded.time_s, stream.rate_hz)
    rate_hz, notes = stream.rate_hz, []
    longest = max(runs, key=lambda run: run.stop - run.first)
    measured_hz = (longest.stop - longest.first) / (longest.end_s - longest.start_s)
    if abs(measured_hz / rate_hz - 1) > _RATE_TOLERANCE and longest.end_s - longest.start_s > 10:
        notes.append(
            f"The EEG stream states {rate_hz:g} Hz, but its time stamps give {measured_hz:.1f} Hz, "
            "which was used."
        )
        rate_hz = round(measured_hz, 1)
    channels = _channels(stream)
    read = _Samples(loaded.chunks, np.cumsum([0, *map(len, loaded.chunks)]))
    markers = [(time_s - zero_s, name) for time_s, name in loaded.markers]
    markers += channel_triggers(read, [n for n, one in enumerate(channels) if one.is_trigger], runs)
    return Source(channels, rate_hz, len(loaded.time_s), read, runs, markers, notes, zero_s)


def sample_runs(stamps_s: np.ndarray, rate_hz: float) -> tuple[list[SampleRun], float]:
    """Evenly sampled runs from jittery stamps, and the shared clock's time at the first sample.

    Late samples catch up, and lost ones never do. So a gap is a lasting step in the lower envelope
    of the stamps' delay. pyxdf's own rule spreads any gap under 500 samples over the whole run.
    """
    window = int(min(max(_CATCH_UP_S * rate_hz, 4), len(stamps_s) - 1))
    period_s = np.median(stamps_s[window:] - stamps_s[:-window]) / window
    if not period_s > 0:
        raise InputError("the EEG stream's time stamps do not advance. Check what was recorded.")
    if len(stamps_s) < 4 * window:
        period_s = 1 / rate_hz  # a gap would be in most windows
    delay_s = stamps_s - period_s * np.arange(len(stamps_s))
    floor_s = minimum_filter1d(delay_s, window, origin=-(window // 2), mode="nearest")
    jitter_s = np.median(delay_s - floor_s)
    least_s = max(0.75 * period_s, _TOLERANCE_S, 4 * jitter_s)
    breaks = np.flatnonzero(np.diff(floor_s) > least_s) + 1
    bounds: list[tuple[int, int, float, float]] = []
    between = list(pairwise([0, *breaks.tolist(), len(stamps_s)]))
    for first, stop in _straight_pieces(floor_s, between, 2 * least_s, 5 * window):
        count, step_s = stop - first, period_s
        if count >= window:
            slope_s = np.polyfit(np.arange(count), delay_s[first:stop] - delay_s[first], 1)[0]
            step_s += slope_s if abs(slope_s) < period_s / 2 else 0
        start_s = stamps_s[first:stop].mean() - step_s * (count - 1) / 2
        start_s = max(start_s, bounds[-1][3]) if bounds else start_s
        bounds.append((first, stop, float(start_s), float(start_s + step_s * count)))
    zero_s = bounds[0][2]
    return [SampleRun(a, b, start - zero_s, end - zero_s) for a, b, start, end in bounds], zero_s


def _straight_pieces(
    floor_s: np.ndarray, pieces: list[tuple[int, int]], tolerance_s: float, shortest: int
) -> Iterator[tuple[int, int]]:
    """Split where losses too small to be gaps have bent the delay away from a straight line."""
    pending = pieces[::-1]
    while pending:
        first, stop = pending.pop()
        chord_s = np.linspace(floor_s[first], floor_s[stop - 1], stop - first)
        bend_s = np.abs(floor_s[first:stop] - chord_s)[shortest:-shortest]
        if len(bend_s) and bend_s.max() > tolerance_s:
            middle = first + shortest + int(bend_s.argmax())
            pending += [(middle, stop), (first, middle)]
        else:
            yield first, stop


def _channels(stream: xdf.Stream) -> list[Channel]:
    return [
        Channel(
            one.get("label") or one.get("name", ""),
            one.get("unit", ""),
            stream.reference,
            may_be_eeg=one.get("type", "").lower() in _EEG_TYPES,
        )
        for one in stream.channels
    ]
