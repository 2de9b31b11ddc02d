"""The built-in predictors, and their sentences for the methods text."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from intraop.affordance.detector import InstrumentDetector
from intraop.affordance.instruments import detect_instruments
from intraop.affordance.targets import MIN_CROSSING_DEG, PICTURE_STEP_S, axes_track, tips_track
from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.instruments import Detections
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.settings.prediction import BuiltInPredictor, PredictionSettings
from intraop.datamodel.video import FrameSource, Predictor

_DEFAULTS = PredictionSettings()


def centre_track(times_s: np.ndarray, size_px: tuple[int, int]) -> pd.DataFrame:
    """The centre of the frame at each time."""
    return pd.DataFrame({"time_s": times_s, "x_px": size_px[0] / 2, "y_px": size_px[1] / 2})


def built_in_track(name: str, detections: Detections, averaging_s: float = 0.0) -> pd.DataFrame:
    """A built-in predictor's track from detections, which several predictors can share."""
    _check_name(name)
    if name == "centre":
        return centre_track(detections.times_s, detections.size_px)
    return tips_track(detections) if name == "tips" else axes_track(detections, averaging_s)


@dataclass(frozen=True)
class BuiltIn:
    """`centre`, `tips` or `axes` as a `Predictor`."""

    name: str
    averaging_s: float = 0.0
    max_rate_hz: float | None = None
    detector: InstrumentDetector | None = None

    def __post_init__(self) -> None:
        _check_name(self.name)

    def predict(self, video: FrameSource, progress: Progress = no_progress) -> pd.DataFrame:
        if self.name == "centre":
            frames = video.frames(width_px=16, grey=True, max_rate_hz=self.max_rate_hz)
            return centre_track(np.array([frame.time_s for frame in frames]), video.size_px)
        detections = detect_instruments(
            video, self.detector, max_rate_hz=self.max_rate_hz, progress=progress
        )
        return built_in_track(self.name, detections, self.averaging_s)


def built_in_predictor(
    name: str, settings: PredictionSettings = _DEFAULTS, detector: InstrumentDetector | None = None
) -> Predictor:
    """`centre`, `tips` or `axes`. If the settings name a model, pass it loaded, as `detector`."""
    if settings.model and detector is None and name != "centre":
        raise InputError(
            "the settings name a model, which was not loaded. "
            "Pass detector=intraop.study.instruments.load_detector(settings.model)."
        )
    return BuiltIn(name, settings.axes_averaging_s, settings.max_rate_hz, detector)


def _check_name(name: str) -> None:
    if name not in get_args(BuiltInPredictor):
        known = get_args(BuiltInPredictor)
        raise InputError(f"'{name}' is not a built-in predictor. {suggestion(name, known)}")


def prediction_methods(settings: PredictionSettings) -> str:
    """One Markdown paragraph on the predictors that ran; empty if none did."""
    sentences = []
    detected = {"tips", "axes"} & set(settings.predictors)
    if detected:
        training = (
            "supplied by the investigators"
            if settings.model
            else "a MobileNetV3-small (Howard et al., 2019) pretrained on ImageNet and trained on "
            "drawn scenes only"
        )
        sentences.append(
            "Instruments were detected in the laparoscopic video, at up to "
            f"{settings.max_rate_hz:g} frames a second, by a convolutional network ({training})."
        )
    if "tips" in settings.predictors:
        sentences.append(
            "The `tips` target was the single instrument tip, the midpoint of two, or the centroid "
            "of the polygon of three or more, without smoothing."
        )
    if "axes" in settings.predictors:
        averaging = (
            f"averaged, again without outliers, over pictures {PICTURE_STEP_S:g} s apart in a "
            f"centred window of {settings.axes_averaging_s:g} s"
            if settings.axes_averaging_s
            else "not averaged over time"
        )
        sentences.append(
            "The `axes` target (after Sasaki et al.) was the centre of gravity of the "
            "intersections of the instruments' axes, leaving out those with a local outlier factor "
            "above 1.5 (Breunig et al., 2000), those outside the frame and axes within "
            f"{MIN_CROSSING_DEG:g}° of parallel; with no intersection left it was the centre of "
            f"the tips. It was {averaging}."
        )
    if "centre" in settings.predictors:
        sentences.append("The `centre` target was the centre of the frame.")
    if detected:
        sentences.append(
            "Time without a detected instrument was treated as missing. These targets derive from "
            "the instruments and have not been validated against surgeons' gaze."
        )
    return " ".join(sentences)
