"""What glasses and an EEG amplifier log of one operation, on clocks of known relation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from intraop.alignment.eeg_sync import sync_gaze_to_eeg
from intraop.datamodel import Eeg, Gaze, GazeSegment, Intervals, SampleRun
from intraop.simulate.eyes import sync_pulses

EDGES = {"rising": [1], "falling": [0], "both": [0, 1], "none": []}


@dataclass
class Operation:
    gaze: Gaze
    gaze_blinks: Intervals
    eeg: Eeg
    eeg_blinks_s: np.ndarray
    true_eeg_s: object

    def sync(self, points=None, eeg_of=None):
        other = eeg_of or self
        return sync_gaze_to_eeg(
            self.gaze, self.gaze_blinks, other.eeg, lambda: other.eeg_blinks_s, points
        )

    def worst_error_s(self, clock):
        """Over all the time that both devices recorded; NaN if the clock leaves some out."""
        time_s = np.arange(0.5, self.gaze.segments[-1].end_s)
        both = self.gaze.recorded.contains(time_s)
        both &= self.eeg.valid.padded(-2).contains(self.true_eeg_s(time_s))
        return np.abs(clock.convert(time_s[both]) - self.true_eeg_s(time_s[both])).max()


def operation(
    seed,
    duration_s=1800,
    *,
    offset_s=None,
    edges="none",
    blinks_per_min=12,
    missed=0.2,
    gaze_pause=None,
    eeg_pause=None,
):
    """Drift is up to 200 ppm. Each device misses the share `missed` of the blinks, and the glasses
    have as many false gaps. A pause is (start_s, end_s, error of its logged length)."""
    rng = np.random.default_rng(seed)
    offset_s = rng.uniform(5, 120) if offset_s is None else offset_s
    rate = 1 + rng.uniform(-200e-6, 200e-6)
    gaze_pause, eeg_pause = gaze_pause or (np.inf, np.inf, 0), eeg_pause or (np.inf, np.inf, 0)

    def true_eeg_s(gaze_s):
        eeg_s = offset_s + rate * gaze_s + gaze_pause[2] * (gaze_s >= gaze_pause[1])
        return eeg_s + eeg_pause[2] * (eeg_s >= (eeg_pause[0] + eeg_pause[1]) / 2)

    recorded = Intervals([(0, duration_s)]) - Intervals([gaze_pause[:2]])
    eeg_valid = Intervals([(0, offset_s + duration_s + 60)]) - Intervals([eeg_pause[:2]])

    # Blinks come in bursts, at a rate that changes from minute to minute.
    count = round(blinks_per_min * duration_s / 60)
    waits = rng.lognormal(0, 1, count) * np.repeat(rng.lognormal(0, 0.5, count), 15)[:count]
    blinks_s = np.cumsum(0.4 + waits / waits.sum() * (duration_s - 0.4 * count))
    seen_s = np.r_[
        blinks_s[rng.random(count) > missed], rng.uniform(0, duration_s, round(missed * count))
    ]
    halves_s = rng.uniform(0.04, 0.15, len(seen_s))
    gaze_blinks = Intervals(np.column_stack([seen_s - halves_s, seen_s + halves_s])) & recorded
    peaks_s = (true_eeg_s(blinks_s) + rng.normal(0, 0.025, count))[rng.random(count) > missed]

    sent = sync_pulses(recorded)
    marked_s = true_eeg_s(sent.time_s[sent.level.isin(EDGES[edges])].to_numpy())
    others_s = rng.uniform(0, duration_s, 40)
    markers = pd.DataFrame(
        {
            "time_s": np.round(np.r_[marked_s, others_s] * 250) / 250,
            "marker": ["M  1"] * len(marked_s) + ["S  7"] * len(others_s),
        }
    ).sort_values("time_s")
    gaze = Gaze(
        pd.DataFrame(), tuple(GazeSegment(*span) for span in recorded), "test", sync_edges=sent
    )
    runs = tuple(SampleRun(0, 0, *span) for span in eeg_valid)
    eeg = Eeg(None, runs, markers[eeg_valid.contains(markers.time_s)])
    return Operation(gaze, gaze_blinks, eeg, peaks_s[eeg_valid.contains(peaks_s)], true_eeg_s)
