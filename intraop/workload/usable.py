"""Which channels and which time of a recording can be used."""

from dataclasses import dataclass

import numpy as np

from intraop.datamodel.eeg import Eeg, SampleRun
from intraop.datamodel.eeg_cleaning import EegDecisions
from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.eeg import EegSettings
from intraop.workload.cap import Cap, find_electrodes
from intraop.workload.screening import Screening
from intraop.workload.signals import WINDOW_S, Signal, recorded
from intraop.workload.stretches import stretches

BY_USER = "the user's decision"
MIN_CHANNELS = 6
MIN_CLEANING_S = 20.0


@dataclass(frozen=True)
class Usable:
    good: list[int]
    bad: dict[int, str]
    masked: dict[str, Intervals]
    runs: list[SampleRun]
    signals: list[Signal]
    """The good channels over each run, as recorded."""


def decided_channels(cap: Cap, decisions: EegDecisions) -> tuple[list[int], list[int]]:
    """The channels that the user calls bad, and those that they call good."""
    for name in decisions.bad_channels + decisions.good_channels:
        if not find_electrodes([name], cap.names):
            raise InputError(
                f"a channel decision names '{name}', which is not in this recording. "
                f"Its scalp channels are: {', '.join(cap.names)}."
            )
    return (
        find_electrodes(decisions.bad_channels, cap.names),
        find_electrodes(decisions.good_channels, cap.names),
    )


def usable(
    eeg: Eeg, cap: Cap, screening: Screening, bad: dict[int, str], settings: EegSettings
) -> Usable:
    """What is left without the bad channels. Refuses a recording of which too little is."""
    n_recorded = len(eeg.raw.ch_names)
    good = [row for row in range(n_recorded) if row not in bad and row != cap.reference]
    found = {row: cause for row, cause in bad.items() if cause != BY_USER}
    if len(found) > settings.max_bad_share * n_recorded or len(good) < MIN_CHANNELS - 1:
        causes = "; ".join(
            f"{cause}: {', '.join(cap.names[row] for row in sorted(bad) if bad[row] == cause)}"
            for cause in dict.fromkeys(bad.values())
        )
        raise InputError(
            f"{len(bad)} of the {n_recorded} EEG channels are bad ({causes}), too many to trust "
            "the rest. Look at the recording; to go on, keep channels with a channel decision "
            "or raise eeg.max_bad_share."
        )
    masked, left = {}, eeg.valid
    for cause, times in screening.masked(good, cleaning=settings.clean).items():
        masked[cause], left = left & times, left - times
    runs = [run for run in stretches(eeg.runs, left) if run.end_s - run.start_s >= WINDOW_S]
    kept = Intervals([(run.start_s, run.end_s) for run in runs])
    masked["stretch shorter than 2 s"] = left - kept
    masked = {cause: times for cause, times in masked.items() if times}
    needed_s = MIN_CLEANING_S if settings.clean else WINDOW_S
    if kept.total_s < needed_s:
        raise InputError(_too_short(kept.total_s, needed_s, masked, screening))
    signals = [recorded(eeg.raw, good, run.first, run.stop) for run in runs]
    return Usable(good, bad, masked, runs, signals)


def _too_short(
    usable_s: float, needed_s: float, masked: dict[str, Intervals], screening: Screening
) -> str:
    if np.all(screening.flat):
        return "every EEG channel is flat. Check the amplifier, and the unit that the file states."
    lost = "".join(f"; {cause}: {times.total_s:.1f} s" for cause, times in masked.items())
    reason = f"only {usable_s:.1f} s of the EEG is usable, where {needed_s:g} s are needed{lost}."
    if usable_s >= WINDOW_S:
        return f"{reason} It is too short to clean, but can be measured without cleaning."
    return reason
