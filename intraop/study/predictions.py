"""The predicted tracks that a session's gaze is compared with."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from intraop import affordance, io
from intraop.datamodel.candidates import ASSISTANT
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import Detections
from intraop.datamodel.progress import Progress
from intraop.datamodel.video import TRACK_COLUMNS, FrameSource, Predictor
from intraop.study.pipeline import Pipeline
from intraop.study.steps import Files, Step

Track = Step[pd.DataFrame] | pd.DataFrame
PREDICTION = "prediction"
RESERVED_NAMES = (ASSISTANT, PREDICTION)


def prediction_tracks(
    pipeline: Pipeline, predictors: Sequence[Predictor] | None = None
) -> dict[str, Track]:
    """By name: those of these predictors, or else the study's own less any that fail."""
    if predictors is not None:
        return {predictor.name: _predicted(pipeline, predictor) for predictor in predictors}
    plan = pipeline.plan
    makers: dict[str, Callable[[], Track]] = {
        name: partial(_built_in, pipeline, name) for name in plan.settings.prediction.predictors
    }
    if plan.row.prediction:
        makers[PREDICTION] = partial(_from_file, pipeline)
    makers |= {own.name: partial(_predicted, pipeline, own) for own in plan.user_predictors}
    tracks = {name: pipeline.attempt(name, make, None) for name, make in makers.items()}
    return {name: track for name, track in tracks.items() if track is not None}


def _built_in(pipeline: Pipeline, name: str) -> Track:
    streams, settings = pipeline.streams, pipeline.plan.settings.prediction
    model = settings.model and pipeline.plan.folder / settings.model
    detections = streams.step(
        "detections",
        _detect,
        *(streams.video, model and Files(model, [model]), settings.max_rate_hz),
        progress=streams.progress,
    )
    averaging_s = settings.axes_averaging_s if name == "axes" else 0.0
    return streams.step(f"{name}_track", _track, name, detections, averaging_s).done()


def _track(name: str, detections: Detections, averaging_s: float) -> pd.DataFrame:
    return affordance.built_in_track(name, detections, averaging_s)


def _detect(
    video: FrameSource, model: Path | None, max_rate_hz: float, progress: Progress
) -> Detections:
    detector = affordance.InstrumentDetector(model.read_bytes() if model else None)
    return affordance.detect_instruments(
        video, detector, max_rate_hz=max_rate_hz, progress=progress
    )


def _from_file(pipeline: Pipeline) -> Track:
    path = pipeline.plan.row.prediction
    assert path
    return pipeline.streams.step("prediction_track", io.read_track, Files(path, [path])).done()


def _predicted(pipeline: Pipeline, predictor: Predictor) -> Track:
    """A user's predictor. It is never cached, since we cannot tell when its code has changed."""
    if predictor.name == ASSISTANT:
        raise InputError(f"a predictor is named '{ASSISTANT}', as that gaze is. Rename it.")
    pipeline.streams.progress(f"Predicting with {predictor.name}", 0.0)
    track = predictor.predict(pipeline.streams.video.value)
    if not isinstance(track, pd.DataFrame) or not set(TRACK_COLUMNS) <= set(track):
        columns = ", ".join(TRACK_COLUMNS)
        raise InputError(f"predictor '{predictor.name}' must return a table with {columns}.")
    return track[TRACK_COLUMNS].astype(float)
