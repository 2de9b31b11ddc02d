"""The predicted tracks that a session's gaze is compared with."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from intraop import affordance, io
from intraop.affordance.fingerprint import fingerprint
from intraop.affordance.hotspot import unseen_model
from intraop.datamodel.candidates import ASSISTANT
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import Detections
from intraop.datamodel.progress import Progress
from intraop.datamodel.video import TRACK_COLUMNS, FrameSource, Predictor
from intraop.study.hotspot import hotspot_model_files, load_hotspot_models
from intraop.study.instruments import load_detector
from intraop.study.pipeline import Pipeline
from intraop.study.plan import Plan
from intraop.study.steps import Files, Step

Track: TypeAlias = Step[pd.DataFrame] | pd.DataFrame
PREDICTION = "prediction"
HOTSPOT = "hotspot"
NEEDS_MAPPED_GAZE = (
    "a prediction is compared with gaze on the video. Add the video, and the glasses' folder with "
    "its scene video."
)
RESERVED_NAMES = (ASSISTANT, PREDICTION, HOTSPOT)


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
    if plan.settings.hotspot.model:
        makers[HOTSPOT] = lambda: _hotspot(pipeline).done()
    if plan.row.prediction:
        makers[PREDICTION] = partial(_from_file, pipeline)
    makers |= {own.name: partial(_predicted, pipeline, own) for own in plan.user_predictors}
    tracks = {name: pipeline.attempt(name, make, None) for name, make in makers.items()}
    return {name: track for name, track in tracks.items() if track is not None}


def video_readers(pipeline: Pipeline) -> list[Step]:
    """The study's own steps that read the whole video to predict from it."""
    settings = pipeline.plan.settings
    steps: list[Step] = [_detections(pipeline)] if settings.prediction.predictors else []
    return steps + ([_hotspot(pipeline)] if settings.hotspot.model else [])


def model_files(plan: Plan) -> dict[str, Files]:
    """The models that the settings name, by their key."""
    detector, hotspot = plan.settings.prediction.model, plan.settings.hotspot.model
    files = {}
    if detector:
        files["prediction.model"] = Files(plan.folder / detector, [plan.folder / detector])
    if hotspot:
        path = plan.folder / hotspot
        files["hotspot.model"] = Files(path, hotspot_model_files(path))
    return files


def _detections(pipeline: Pipeline) -> Step[Detections]:
    streams, settings = pipeline.streams, pipeline.plan.settings.prediction
    model = model_files(pipeline.plan).get("prediction.model")
    return streams.step(
        "detections",
        _detect,
        *(streams.video, model, settings.max_rate_hz),
        progress=streams.progress,
    )


def _hotspot(pipeline: Pipeline) -> Step[pd.DataFrame]:
    streams, rate_hz = pipeline.streams, pipeline.plan.settings.prediction.max_rate_hz
    seen_as = streams.step("fingerprint", fingerprint, streams.video).value
    inputs = streams.video, seen_as, model_files(pipeline.plan)["hotspot.model"], rate_hz
    return streams.step("hotspot_track", _predict_hotspot, *inputs, progress=streams.progress)


def _predict_hotspot(
    video: FrameSource, seen_as: str, models: Path, max_rate_hz: float, progress: Progress
) -> pd.DataFrame:
    return unseen_model(load_hotspot_models(models, max_rate_hz), seen_as).predict(video, progress)


def _built_in(pipeline: Pipeline, name: str) -> Track:
    streams, settings = pipeline.streams, pipeline.plan.settings.prediction
    detections = _detections(pipeline)
    averaging_s = settings.axes_averaging_s if name == "axes" else 0.0
    return streams.step(f"{name}_track", _track, name, detections, averaging_s).done()


def _track(name: str, detections: Detections, averaging_s: float) -> pd.DataFrame:
    return affordance.built_in_track(name, detections, averaging_s)


def _detect(
    video: FrameSource, model: Path | None, max_rate_hz: float, progress: Progress
) -> Detections:
    detector = load_detector(model)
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
