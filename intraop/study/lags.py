"""The steps from a session's video and gaze to its lag profiles."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from intraop import gaze
from intraop.datamodel.candidates import ASSISTANT
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.lag import LagSettings
from intraop.datamodel.video import Predictor
from intraop.study.pipeline import Pipeline
from intraop.study.predictions import Track, prediction_tracks

_SEAM_S = 0.02  # keeps a phase's time apart on the two sides of a recorder's pause


def lag_tables(
    pipeline: Pipeline, predictors: Sequence[Predictor] | None = None
) -> dict[str, pd.DataFrame]:
    """The session's rows of the lag tables: for these predictors, or else for the study's own."""
    mapping, settings = pipeline.mapping, pipeline.plan.settings
    errors_s = {"": _clock_error_s(pipeline, "gaze")}
    tracks: dict[str, Track] = prediction_tracks(pipeline, predictors)
    if mapping.possible("assistant_gaze"):
        error_s = pipeline.attempt(
            "assistant_gaze", lambda: _clock_error_s(pipeline, "assistant_gaze"), None
        )
        if error_s is not None:
            tracks[ASSISTANT] = mapping.track("assistant_gaze")
            errors_s[ASSISTANT] = float(np.hypot(errors_s[""], error_s))
    video = pipeline.streams.outline("video")
    seams = Intervals([(start_s - _SEAM_S, start_s + _SEAM_S) for start_s, _ in video.pieces[1:]])
    phases = {name: place.within - seams for name, place in pipeline.placed("video").items()}
    found = pipeline.streams.step(
        "lags",
        _compare,
        *(mapping.track("gaze"), phases, video.size_px, settings.lag, settings.seed),
        *(list(tracks), *tracks.values()),
    ).value
    summary = found.summary.copy()
    clock_errors_s = [errors_s.get(name, errors_s[""]) for name in summary["candidate"]]
    summary.insert(summary.columns.get_loc("corrected_lag_s") + 1, "clock_error_s", clock_errors_s)
    return {
        "lag_profiles": found.profiles,
        "lag_summary": summary,
        "lag_radii": found.radii,
        "distances": found.distances,
    }


def _clock_error_s(pipeline: Pipeline, wearer: str) -> float:
    segments = pipeline.mapping.summary(wearer).clock.segments
    return float(np.max([segment.error_s for segment in segments]))


def _compare(
    gaze_track: pd.DataFrame,
    phases: dict[str, Intervals],
    size_px: tuple[int, int],
    settings: LagSettings,
    seed: int,
    names: list[str],
    *tracks: pd.DataFrame,
) -> "gaze.LagResult":
    candidates = dict(zip(names, tracks, strict=True))
    return gaze.compare_tracks(gaze_track, candidates, phases, size_px, settings, seed)
