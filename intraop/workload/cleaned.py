"""A cleaned EEG recording."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from intraop.datamodel.eeg import SampleRun
from intraop.datamodel.eeg_cleaning import EegQuality
from intraop.datamodel.intervals import Intervals

if TYPE_CHECKING:
    import mne


@dataclass(frozen=True)
class CleanedEeg:
    """Band-passed, average-referenced EEG, at the lowest rate that the bands need."""

    data_uv: np.ndarray
    """`quality.channels` by samples, float32. `runs` says when each sample was taken."""
    sfreq: float
    pass_band_hz: tuple[float, float]
    runs: tuple[SampleRun, ...]
    valid: Intervals
    """The usable time, in the EEG's own time."""
    recorded: Intervals
    quality: EegQuality

    def to_raw(self) -> "mne.io.RawArray":
        """An MNE recording on the EEG's own time. Unusable time is zero, under a BAD annotation."""
        import mne

        from intraop.workload.cap import eeg_info
        from intraop.workload.stretches import stretches

        end_s = float(self.recorded.ends_s[-1])
        volts = np.zeros((len(self.data_uv), round(end_s * self.sfreq)))
        for run in stretches(self.runs, self.valid):
            first, stop = round(run.start_s * self.sfreq), round(run.end_s * self.sfreq)
            # The nearest samples: a recorder's clock need not keep exactly to its nominal rate.
            samples = np.linspace(run.first, run.stop - 1, stop - first).round().astype(int)
            volts[:, first:stop] = self.data_uv[:, samples] * 1e-6
        info = eeg_info(self.quality.channels, self.quality.positions_m, self.sfreq)
        raw = mne.io.RawArray(volts, info, verbose="error")
        raw.set_eeg_reference([], verbose="error")
        unusable = {"not recorded": Intervals([(0, end_s)]) - self.recorded, **self.quality.masked}
        for cause, times in unusable.items():
            raw.annotations.append(times.starts_s, times.durations_s, f"BAD_{cause}")
        return raw
