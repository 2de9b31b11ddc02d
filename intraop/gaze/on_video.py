"""Measures of gaze that has been mapped onto the laparoscopic video."""

import numpy as np
import pandas as pd

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.measure import Measure
from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.gaze.analysis import DEFAULT_SETTINGS, GazeAnalysis
from intraop.gaze.entropy import entropy_measures
from intraop.gaze.measures import ALWAYS, why_unobserved

_UNMAPPED_WORTH_A_NOTE = 0.1


def mapped_fixations(analysis: GazeAnalysis, mapped: pd.DataFrame) -> pd.DataFrame:
    """The fixations with `x_px, y_px` in the video: NaN unless half or more was on a monitor."""
    fixations = analysis.fixations
    number = _fixation_numbers(fixations, mapped["recording_time_s"].to_numpy())
    on_screen = (mapped["status"] == "on_screen").to_numpy()
    points = mapped[["x_px", "y_px"]].where(np.column_stack([on_screen] * 2))
    groups = points.groupby(number)
    means = groups.mean()[2 * groups["x_px"].count() >= groups.size()]
    return fixations.join(means)


def video_measures(
    analysis: GazeAnalysis,
    mapped: pd.DataFrame,
    video_size_px: tuple[int, int],
    within: Intervals = ALWAYS,
    settings: GazeSettings = DEFAULT_SETTINGS,
    protocol: Protocol = "default",
    assistive_monitor: int | None = None,
) -> list[Measure]:
    """`sge_video`, `gte_video` and, given the monitor's number, `assistive_dwell`.

    `within` is in the recording's time. The entropies are those of `gaze_measures`, with the bins
    laid over the video frame. `assistive_dwell` is the share (0 to 1) of on-monitor fixation time
    spent on that monitor. Each is NaN, with a note, if no fixation was mapped.
    """
    units = {"sge_video": "bit", "gte_video": "bit"}
    units |= {} if assistive_monitor is None else {"assistive_dwell": "share"}
    time_s = mapped["recording_time_s"].to_numpy()
    fixating = within.contains(time_s) & (_fixation_numbers(analysis.fixations, time_s) >= 0)
    status = mapped["status"][fixating]
    monitors = mapped["monitor"][fixating][status == "on_screen"]
    reason = why_unobserved(analysis, within) or analysis.unavailable.get("fixations")
    if reason or monitors.empty:
        reason = reason or "no fixation in this phase was mapped onto a monitor"
        return [Measure.empty(metric, unit, reason) for metric, unit in units.items()]

    fixations = mapped_fixations(analysis, mapped)
    fixations[["x", "y"]] = fixations[["x_px", "y_px"]].to_numpy() / video_size_px
    results = entropy_measures(
        fixations, within & analysis.looking, settings, protocol, ("sge_video", "gte_video")
    )
    unmapped = (status == "unmapped").mean()
    caveat = f"{unmapped:.0%} of fixation time was not mapped"
    caveat = caveat if unmapped >= _UNMAPPED_WORTH_A_NOTE else ""
    valid_s = len(monitors) / analysis.rate_hz
    measures = [Measure(m.metric, m.value, m.unit, valid_s, m.note or caveat) for m in results]
    if assistive_monitor is not None:
        if not (mapped["monitor"] == assistive_monitor).any():
            unseen = f"gaze was never on monitor {assistive_monitor} in this recording"
            caveat = "; ".join(filter(None, [caveat, unseen]))
        share = float((monitors == assistive_monitor).mean())
        measures.append(Measure("assistive_dwell", share, "share", valid_s, caveat))
    return measures


def _fixation_numbers(fixations: pd.DataFrame, time_s: np.ndarray) -> np.ndarray:
    """For each time, the row of the fixation that holds it, or -1."""
    number = np.searchsorted(fixations["start_s"], time_s, side="right") - 1
    return np.where(time_s < np.r_[fixations["end_s"], -np.inf][number], number, -1)
