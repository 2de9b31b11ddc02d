"""The gaze and pupil metrics of one phase."""

import math

import numpy as np

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.measure import Measure
from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.gaze import pupil
from intraop.gaze.analysis import DEFAULT_SETTINGS, GazeAnalysis
from intraop.gaze.entropy import entropy_measures

ALWAYS = Intervals.always()
_UNITS = {"ipa": "Hz", "sge": "bit", "gte": "bit", "pupil_mm": "mm", "blink_rate": "1/min"}


def gaze_measures(
    analysis: GazeAnalysis,
    within: Intervals = ALWAYS,
    settings: GazeSettings = DEFAULT_SETTINGS,
    protocol: Protocol = "default",
) -> list[Measure]:
    """`ipa`, `sge`, `gte`, `pupil_mm` and `blink_rate` over `within`, in the recording's time.

    Give the settings and protocol that `analyse_gaze` was given. A metric that cannot be
    computed is NaN, with the reason in its note.
    """
    if reason := why_unobserved(analysis, within):
        return [Measure.empty(metric, unit, reason) for metric, unit in _UNITS.items()]

    def unless_lacking(need: str, *metrics: str) -> list[Measure]:
        reason = analysis.unavailable.get(need)
        return [Measure.empty(metric, _UNITS[metric], reason) for metric in metrics if reason]

    pupil_measures = unless_lacking("pupil", "ipa", "pupil_mm") or [
        _published_ipa(analysis, within)
        if protocol == "published"
        else _default_ipa(analysis, within, settings.ipa_window_s),
        _diameter(analysis, within),
    ]
    entropies = unless_lacking("fixations", "sge", "gte") or entropy_measures(
        analysis.fixations, within & analysis.looking, settings, protocol, ("sge", "gte")
    )
    blink_rate = unless_lacking("blinks", "blink_rate") or [_blink_rate(analysis, within)]
    return [pupil_measures[0], *entropies, pupil_measures[1], *blink_rate]


def why_unobserved(analysis: GazeAnalysis, within: Intervals) -> str:
    """Why the eyes were not seen at all during `within`; empty if they were."""
    if within & analysis.valid:
        return ""
    if within & analysis.recorded:
        return "the tracker did not see the eyes in this phase"
    if within and analysis.recorded and within.starts_s[0] >= analysis.recorded.ends_s[-1]:
        return "the gaze recording ended before this phase"
    return "no gaze was recorded in this phase"


def _default_ipa(analysis: GazeAnalysis, within: Intervals, window_s: float) -> Measure:
    """Abrupt changes of pupil diameter a second: the mean of both eyes' windowed IPA."""
    if analysis.rate_hz < pupil.MIN_RATE_HZ:
        reason = f"the pupil was sampled at {analysis.rate_hz:.0f} Hz; IPA needs 50 Hz or more"
        return Measure.empty("ipa", "Hz", reason)
    if not analysis.pupil_details:
        raise ValueError("This analysis was made for the published protocol. Use the same here.")
    eyes = {
        eye: pupil.windowed_ipa(detail, within, analysis.valid, window_s)
        for eye, detail in analysis.pupil_details.items()
    }
    eyes = {eye: result for eye, result in eyes.items() if math.isfinite(result[0])}
    if not eyes:
        reason = f"no stretch holds {window_s:g} s of pupil signal away from blinks and gaps"
        return Measure.empty("ipa", "Hz", reason)
    values_hz, seconds = np.array(list(eyes.values())).T
    notes = [f"{next(iter(eyes))} eye only"] if len(eyes) == 1 else []
    if abs(analysis.rate_hz / pupil.IPA_RATE_HZ - 1) > 0.05:
        notes.append(f"resampled from {analysis.rate_hz:.0f} Hz")
    ipa_hz = float(np.average(values_hz, weights=seconds))
    return Measure("ipa", ipa_hz, "Hz", float(seconds.max()), "; ".join(notes))


def _published_ipa(analysis: GazeAnalysis, within: Intervals) -> Measure:
    """IPA of one eye, with gaps filled linearly and one threshold over the whole phase."""
    pupils = analysis.pupils
    eye = "left" if 2 * pupils["left_mm"].count() >= pupils["right_mm"].count() else "right"
    time_s, pupil_mm = pupils["time_s"].to_numpy(), pupils[f"{eye}_mm"].to_numpy()
    pieces, usable = [], 0
    for first, stop in np.searchsorted(time_s, (within & analysis.recorded).bounds_s):
        piece_s, piece_mm = time_s[first:stop], pupil_mm[first:stop]
        kept = np.isfinite(piece_mm)
        if kept.sum() >= analysis.rate_hz:
            pieces.append((piece_s, pupil.filled(piece_s, piece_mm, 1 / analysis.rate_hz)[1]))
            usable += int(kept.sum())
    if not pieces:
        return Measure.empty("ipa", "Hz", "under 1 s of pupil signal away from blinks and gaps")
    return Measure("ipa", pupil.pooled_ipa(pieces), "Hz", usable / analysis.rate_hz, f"{eye} eye")


def _diameter(analysis: GazeAnalysis, within: Intervals) -> Measure:
    """Mean pupil diameter of both eyes, away from blinks and gaps."""
    inside = within.contains(analysis.pupils["time_s"].to_numpy())
    pupil_mm = analysis.pupils["mean_mm"][inside].dropna()
    if pupil_mm.empty:
        return Measure.empty("pupil_mm", "mm", "no pupil signal away from blinks and gaps")
    return Measure("pupil_mm", float(pupil_mm.mean()), "mm", len(pupil_mm) / analysis.rate_hz)


def _blink_rate(analysis: GazeAnalysis, within: Intervals) -> Measure:
    """Blinks a minute of the time in which the eyes were tracked or blinking."""
    observed = within & analysis.valid
    count = int(observed.contains(analysis.blinks.bounds_s.mean(axis=1)).sum())
    return Measure("blink_rate", 60 * count / observed.total_s, "1/min", observed.total_s)
