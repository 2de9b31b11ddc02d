"""All that is worked out once for a recording, whatever its phases."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.gaze.fixations import find_fixations
from intraop.gaze.pupil import (
    GAP_MARGIN_S,
    MIN_RATE_HZ,
    PupilDetail,
    diameter,
    pupil_detail,
    usable_pupil,
)
from intraop.gaze.tracking import Sampling, find_blinks, followed

DEFAULT_SETTINGS = GazeSettings()


@dataclass(frozen=True)
class GazeAnalysis:
    """Times are the recording's own."""

    recorded: Intervals
    valid: Intervals
    """When the eyes were tracked or blinking. The rest of `recorded` is tracking loss."""
    looking: Intervals
    """The part of `valid` in which the direction of gaze was known, blinks included."""
    blinks: Intervals
    fixations: pd.DataFrame
    """`start_s, end_s, x, y`, and `resumed` for one that continues the last after a blink."""
    pupils: pd.DataFrame
    """`time_s, left_mm, right_mm, mean_mm`: NaN in gaps and for 200 ms round them."""
    pupil_details: dict[str, PupilDetail]
    """For each eye, under the default protocol."""
    rate_hz: float
    unavailable: dict[str, str]
    """Why the recording has no `fixations`, `pupil` or `blinks`, if it cannot have them."""


def analyse_gaze(
    gaze: Gaze, settings: GazeSettings = DEFAULT_SETTINGS, *, protocol: Protocol = "default"
) -> GazeAnalysis:
    """Find the blinks and fixations of a recording, and prepare its pupil signals."""
    samples = gaze.samples
    if len(samples) < 2:
        raise InputError("the recording holds under two gaze samples. Check that it is complete.")
    sampling = Sampling.of(samples["time_s"].to_numpy(), gaze.recorded)
    raw_mm = {eye: samples[f"pupil_{eye}_mm"].to_numpy() for eye in ("left", "right")}
    has_point = samples["x"].notna().to_numpy()
    has_angle = has_point & samples["azimuth_deg"].notna().to_numpy()
    has_pupil = (raw_mm["left"] > 0) | (raw_mm["right"] > 0)
    seen = has_point | has_pupil

    blinks = find_blinks(sampling, seen, settings.max_blink_s)
    looking = followed(sampling, has_angle, blinks) & gaze.recorded
    clean_mm = {
        eye: np.where(usable_pupil(sampling, pupil_mm, GAP_MARGIN_S), pupil_mm, np.nan)
        for eye, pupil_mm in raw_mm.items()
    }
    rate_hz = 1 / sampling.step_s
    details = {}
    if protocol == "default" and rate_hz >= MIN_RATE_HZ:
        details = {eye: pupil_detail(sampling, pupil_mm) for eye, pupil_mm in clean_mm.items()}

    unavailable = {}
    if not has_point.any():
        unavailable["fixations"] = "the recording holds no gaze points"
    elif not has_angle.any():
        unavailable["fixations"] = (
            "the recording gives no geometry for gaze in degrees; set field_of_view_deg in [gaze]"
        )
    if not has_pupil.any():
        unavailable["pupil"] = "the recording holds no pupil diameters"
    if seen.all():
        unavailable["blinks"] = "the recording marks no sample as lost, so it cannot show blinks"
    return GazeAnalysis(
        recorded=gaze.recorded,
        valid=followed(sampling, seen, blinks) & gaze.recorded,
        looking=looking,
        blinks=blinks,
        fixations=find_fixations(gaze, sampling, blinks, looking, settings),
        pupils=pd.DataFrame(
            {
                "time_s": sampling.time_s,
                "left_mm": clean_mm["left"],
                "right_mm": clean_mm["right"],
                "mean_mm": diameter(clean_mm["left"], clean_mm["right"]),
            }
        ),
        pupil_details=details,
        rate_hz=rate_hz,
        unavailable=unavailable,
    )
