"""Predict the hotspot from a single frame, with a model from `intraop train hotspot`.

A model is an ONNX file, which holds no code. Its metadata give `intraop.model` ("hotspot"),
`intraop.format`, `intraop.network`, and `intraop.trained_on`: its videos' fingerprints, separated
by spaces. In format 1 the input `image` is the whole frame squeezed to 1 x height x width x 3
(uint8 RGB), and the output `heatmap` (1 x rows x columns) is the logarithm of the heatmap, up to
a constant.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import pandas as pd

from intraop.affordance.fingerprint import fingerprint, same_recording
from intraop.affordance.onnx_model import open_model
from intraop.datamodel.errors import InputError
from intraop.datamodel.hotspots import HOTSPOT_LEVEL
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import TRACK_COLUMNS, Frame, FrameSource

MODEL_FORMAT = 1
_MIN_CONTRAST = 2.0
"""In grey levels. A frame with less, as when the camera is unplugged, shows nothing."""


class HotspotPredictor:
    """A `Predictor`, from the bytes of a model. It needs no torch."""

    name = "hotspot"

    def __init__(self, model: bytes, max_rate_hz: float | None = None) -> None:
        self.model, self.max_rate_hz = model, max_rate_hz
        self._session, self.about = open_model(model, "hotspot", MODEL_FORMAT)
        self.trained_on = tuple(self.about.get("intraop.trained_on", "").split())
        _, height, width, _ = self._session.get_inputs()[0].shape
        self.input_px: tuple[int, int] = (width, height)

    def __reduce__(self) -> tuple[type, tuple[bytes, float | None]]:
        return type(self), (self.model, self.max_rate_hz)

    def has_seen(self, video: FrameSource | str) -> bool:
        """Whether this video, given as itself or by its `fingerprint`, went into the model."""
        own = video if isinstance(video, str) else fingerprint(video)
        return any(same_recording(own, seen) for seen in self.trained_on)

    def heatmap(self, image: np.ndarray) -> np.ndarray:
        """A coarse map over the whole of a uint8 RGB image, whose peak is 1."""
        squeezed = network_input(image, self.input_px)
        return heat(self._session.run(["heatmap"], {"image": squeezed[None]})[0][0])

    def locate(self, image: np.ndarray, size_px: tuple[int, int] | None = None) -> np.ndarray:
        """x and y in a frame of `size_px`, by default the image's own. NaN if it is blank."""
        if cv2.meanStdDev(image)[1].max() < _MIN_CONTRAST:
            return np.full(2, np.nan)
        return centroid_px(self.heatmap(image), size_px or (image.shape[1], image.shape[0]))

    def predict(self, video: FrameSource, progress: Progress = no_progress) -> pd.DataFrame:
        """Each frame's raw centroid. Nothing is smoothed, so nothing adds a lag."""
        rows = []
        for frame in network_frames(video, self.input_px, max_rate_hz=self.max_rate_hz):
            progress("Predicting the hotspot", frame.time_s / video.duration_s)
            rows.append((frame.time_s, *self.locate(frame.image, video.size_px).tolist()))
        return pd.DataFrame(rows, columns=TRACK_COLUMNS, dtype=float)


def unseen_model(models: Sequence[HotspotPredictor], video: FrameSource | str) -> HotspotPredictor:
    """The first model that never saw this video, which is given as itself or by its fingerprint."""
    own = video if isinstance(video, str) else fingerprint(video)
    for model in models:
        if not model.has_seen(own):
            return model
    raise InputError(
        "the hotspot model was trained on this video, so its score here would flatter it. "
        "Train on other operations, or cross-fit with `intraop train hotspot --folds`."
    )


def network_frames(
    video: FrameSource,
    input_px: tuple[int, int],
    start_s: float = 0.0,
    end_s: float = np.inf,
    max_rate_hz: float | None = None,
) -> Iterator[Frame]:
    """Frames as the network takes them, in training and in use alike."""
    width, height = video.size_px
    width_px = min(width, max(input_px[0], round(input_px[1] * width / height)))
    for frame in video.frames(start_s, end_s, width_px=width_px, max_rate_hz=max_rate_hz):
        yield Frame(frame.time_s, network_input(frame.image, input_px))


def network_input(image: np.ndarray, input_px: tuple[int, int]) -> np.ndarray:
    large = image.shape[1] >= 1.5 * input_px[0]
    return cv2.resize(image, input_px, interpolation=cv2.INTER_AREA if large else cv2.INTER_LINEAR)


def heat(logarithm: np.ndarray) -> np.ndarray:
    return np.exp((logarithm - logarithm.max()).clip(-30))


def centroid_px(heatmap: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """The weighted centre of where a heatmap exceeds 0.1 of its peak, in a frame of `size_px`.

    The faint rest covers most of the frame, and would pull every prediction to its middle.
    """
    weights = np.where(heatmap > HOTSPOT_LEVEL, heatmap, 0)
    sums = weights.sum(axis=0), weights.sum(axis=1)
    shares = [along @ (np.arange(len(along)) + 0.5) / along.sum() / len(along) for along in sums]
    return np.array(shares) * size_px - 0.5


def hotspot_methods(models: Sequence[HotspotPredictor]) -> str:
    """One Markdown paragraph on the model, or the cross-fitted models, that ran."""
    width, height = models[0].input_px
    training = (
        f"Each session was predicted by one of {len(models)} cross-fitted models, which had not "
        "been trained on its video."
        if len(models) > 1
        else f"The model was developed on {len(models[0].trained_on)} operations, none of which "
        "it was scored on."
    )
    return (
        "The `hotspot` target was the unsmoothed centroid of a heatmap (where above "
        f"{HOTSPOT_LEVEL:g} of its peak) predicted from each frame alone, at {width} × {height} "
        f"pixels, by {models[0].about.get('intraop.network', 'a network')}. It was trained, "
        "without gaze, on labels derived in hindsight from the active instrument's tip (after Gu "
        f"et al., arXiv:2608.02471). {training}"
    )
