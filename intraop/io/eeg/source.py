"""What each EEG format is read into, before its scalp channels are picked."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from intraop.datamodel.eeg import SampleRun
from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.io.limits import MAX_CHANNELS, MAX_EEG_RATE_HZ, MAX_HOURS

MAX_TRIGGERS = 100_000
TRIGGER_LABELS = {"status", "trigger", "triggers", "trig", "trig1", "trg", "sti 014", "sti101"}
BLOCK_SAMPLES = 100_000
# MNE-LSL writes a unit as its power of ten; the last two are µV in UTF-8 and Shift JIS, misread.
_VOLTS = {
    **dict.fromkeys(["v", "volt", "volts"], 1.0),
    **dict.fromkeys(["mv", "millivolt", "millivolts", "-3"], 1e-3),
    **dict.fromkeys(["uv", "μv", "microvolt", "microvolts", "-6", "âμv", "\x83êv"], 1e-6),
    **dict.fromkeys(["nv", "nanovolt", "nanovolts", "-9"], 1e-9),
}
_UNSTATED = {"", "n/a", "na", "none", "unknown", "?", "0"}

Read = Callable[[Sequence[int], int, int], np.ndarray]
"""(channel numbers, first sample, stop) to a channels-by-samples array in the file's units."""


@dataclass(frozen=True)
class Channel:
    label: str
    unit: str
    reference: str = ""
    may_be_eeg: bool = True
    position_m: tuple[float, ...] | None = None
    bad: bool = False
    step: float = 1.0
    """What a stored value of 1 stands for, in `unit`."""

    @property
    def unit_stated(self) -> bool:
        return name_key(self.unit) not in _UNSTATED

    @property
    def volts(self) -> float | None:
        """Volts per unit, or None if the unit is no voltage."""
        return _VOLTS.get(name_key(self.unit))

    @property
    def is_trigger(self) -> bool:
        return name_key(self.label) in TRIGGER_LABELS


@dataclass(frozen=True)
class Source:
    channels: list[Channel]
    rate_hz: float
    n_samples: int
    read: Read
    runs: list[SampleRun]
    markers: list[tuple[float, str]]
    notes: list[str] = field(default_factory=list)
    shared_zero_s: float | None = None

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # MNE copies a Raw's extras with it, and `read` may hold every sample


def check_shape(n_channels: int, rate_hz: float) -> None:
    if not 0 < n_channels <= MAX_CHANNELS:
        raise InputError(f"it has {n_channels} channels, and 1 to {MAX_CHANNELS} can be read.")
    if not 0 < rate_hz <= MAX_EEG_RATE_HZ:
        raise InputError(
            f"its sampling rate is {rate_hz:g} Hz, and it must be above 0 and at most "
            f"{MAX_EEG_RATE_HZ} Hz. Check the header."
        )


def usable_samples(present: int, stated: int | None, accept: bool, notes: list[str]) -> int:
    """How many samples to read, when the header states a count that the data may not have."""
    if present <= 0:
        raise InputError("the recording holds no samples. Copy it again.")
    if stated is None or stated == present:
        return present
    counts = f"the data hold {present} samples a channel, and the header says {stated}"
    if present > stated:
        notes.append(f"{counts.capitalize()}: all were read.")
    elif accept:
        notes.append(f"The recording is cut short: {counts}.")
    else:
        raise InputError(
            f"{counts}. Copy the recording again, or read what is there with "
            "accept_truncated = true under [eeg]."
        )
    return present


def runs_from(
    joins: Iterable[tuple[int, float | None]], n_samples: int, rate_hz: float, notes: list[str]
) -> list[SampleRun]:
    """Runs that break at each (first sample, its time). The time is None where unknown."""
    runs = []
    first, start_s, adrift = 0, 0.0, False
    for stop, next_s in [*(join for join in joins if 0 < join[0] < n_samples), (n_samples, np.inf)]:
        end_s = start_s + (stop - first) / rate_hz
        if stop > first:
            runs.append(SampleRun(first, stop, start_s, end_s, adrift))
            adrift = False
        adrift |= next_s is None
        # The computer's clock stamps a restart, and runs a little apart from the amplifier's.
        if next_s is not None and next_s < end_s - 2 - 1e-3 * end_s:
            raise InputError(
                f"the part from sample {stop + 1} on is dated {end_s - next_s:.0f} s before the "
                "previous part ends. Was the computer's clock changed? Correct that part's date."
            )
        first, start_s = stop, max(end_s, next_s or 0.0)
    if runs[-1].end_s > MAX_HOURS * 3600:
        raise InputError(
            f"the recording spans {runs[-1].end_s / 3600:.4g} hours with its pauses, and the "
            f"limit is {MAX_HOURS}. Split it."
        )
    notes += adrift_notes(runs)
    return runs


def adrift_notes(runs: Sequence[SampleRun]) -> list[str]:
    count = sum(run.adrift for run in runs)
    note = (
        f"The file does not say how long {count} of its pauses lasted. They count as 0 s, and each "
        "part needs its own pulses, blinks or sync point to meet another device's clock."
    )
    return [note] if count else []


def times_of(samples: Sequence[float] | np.ndarray, runs: Sequence[SampleRun]) -> np.ndarray:
    """The time of each sample number."""
    first, stop, start_s, end_s = np.array([(r.first, r.stop, r.start_s, r.end_s) for r in runs]).T
    at = np.maximum(np.searchsorted(first, samples, side="right") - 1, 0)
    return start_s[at] + (samples - first[at]) * ((end_s - start_s) / (stop - first))[at]


def trigger_markers(
    blocks: Iterable[np.ndarray], runs: Sequence[SampleRun], samples_per_value: float = 1.0
) -> list[tuple[float, str]]:
    """A marker, named by its code, at each change on a trigger channel. A return to rest is `0`."""
    places, codes = [], []
    done, last = 0, None
    for block in blocks:
        values = np.nan_to_num(block).round()
        changes = np.flatnonzero(np.diff(values, prepend=values[0] if last is None else last))
        places += list(done + changes)
        codes += [f"{code:.0f}" for code in values[changes]]
        done, last = done + len(values), values[-1]
        if len(places) > MAX_TRIGGERS:
            return []  # an analogue signal under a trigger's name
    return list(zip(times_of(np.array(places) * samples_per_value, runs), codes, strict=True))


def channel_triggers(
    read: Read, numbers: Iterable[int], runs: Sequence[SampleRun]
) -> list[tuple[float, str]]:
    """The markers on these trigger channels."""
    stop = runs[-1].stop
    blocks = [(at, min(at + BLOCK_SAMPLES, stop)) for at in range(0, stop, BLOCK_SAMPLES)]
    return [
        marker
        for number in numbers
        for marker in trigger_markers((read([number], *block)[0] for block in blocks), runs)
    ]


def marker_table(markers: Iterable[tuple[float, str]]) -> pd.DataFrame:
    table = pd.DataFrame(list(markers), columns=["time_s", "marker"])
    table = table.astype({"time_s": float, "marker": str})
    return table[np.isfinite(table.time_s)].sort_values("time_s", kind="stable", ignore_index=True)
