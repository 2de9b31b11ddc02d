"""A recording that MNE has opened, as a source."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np

from intraop.datamodel.eeg import SampleRun
from intraop.io.eeg.source import Channel, Source, channel_triggers, times_of


@dataclass(frozen=True)
class _Samples:
    raw: mne.io.BaseRaw

    def __call__(self, picks: Sequence[int], first: int, stop: int) -> np.ndarray:
        return self.raw.get_data(np.asarray(picks), first, stop, verbose="error")


def opened(
    reader: Callable[..., mne.io.BaseRaw], path: Path, **options: str
) -> tuple[mne.io.BaseRaw, str]:
    """The recording and the text of MNE's warnings, which is its only word on missing parts."""
    with warnings.catch_warnings(record=True) as caught, mne.utils.catch_logging():
        warnings.simplefilter("always")
        raw = reader(path, verbose="warning", **options)
    return raw, "\n".join(str(one.message) for one in caught)


def annotated_samples(
    raw: mne.io.BaseRaw, marks: mne.Annotations
) -> list[tuple[float, float, str]]:
    """Each annotation's position and length in samples, and its name."""
    rate_hz = raw.info["sfreq"]
    positions = ((marks.onset - raw.first_time) * rate_hz).round(3)
    return list(zip(positions, marks.duration * rate_hz, map(str, marks.description), strict=True))


def mne_source(
    raw: mne.io.BaseRaw,
    runs: list[SampleRun],
    marks: Sequence[tuple[float, str]],
    notes: list[str],
) -> Source:
    kinds = raw.get_channel_types()
    channels = [
        Channel(
            one["ch_name"],
            "V",
            may_be_eeg=kind == "eeg",
            position_m=tuple(one["loc"][:3]) if np.abs(one["loc"][:3]).sum() > 0 else None,
            bad=one["ch_name"] in raw.info["bads"],
            step=float(one["cal"] * one["range"]),
        )
        for one, kind in zip(raw.info["chs"], kinds, strict=True)
    ]
    read = _Samples(raw)
    times_s = times_of(np.array([sample for sample, _ in marks]), runs)
    markers = [(time_s, name) for time_s, (_, name) in zip(times_s, marks, strict=True)]
    triggers = [number for number, kind in enumerate(kinds) if kind == "stim"]
    summed = [number for number in triggers if channels[number].is_trigger]
    markers += channel_triggers(read, summed or triggers, runs)
    return Source(channels, raw.info["sfreq"], runs[-1].stop, read, runs, markers, notes)
