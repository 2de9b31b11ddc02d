"""Predict where to grasp, from a picture and a dissection point.

A model is an ONNX file, which holds no code. Its metadata give `intraop.model` ("anchors"),
`intraop.format`, `intraop.variant` and `intraop.scenes`, the fingerprints of its training scenes.
In format 1, `image` is the whole picture squeezed to the input's shape (1 x height x width x 3,
uint8 RGB), and points are shares of the picture's width and height from its top left corner:

- `dissection` (1 x 2) is the second input;
- `grasp` (1 x 2) is the only output of the `keypoint` variant;
- `origin` (1 x 2), `vectors` (1 x 3 x 2) and `case` (1 x 3 probabilities) are the anchor.
"""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from intraop.affordance.latest_rows import LatestRows, check_track_fits
from intraop.affordance.onnx_model import open_model
from intraop.datamodel.anchors import WORKING_WIDTH_PX, Anchor, GraspScene
from intraop.datamodel.errors import InputError
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import TRACK_COLUMNS, FrameSource

MODEL_FORMAT = 1
OUTPUTS = ("grasp", "origin", "vectors", "case")


def squeezed(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """A picture of any shape as the network takes it."""
    return cv2.resize(image, size_px, interpolation=cv2.INTER_AREA)


def fingerprint(scene: GraspScene) -> str:
    """Knows a labelled scene again after it is renamed or saved anew, and reveals nothing of it."""
    points = ",".join(f"{value:.3f}" for value in (*scene.dissection_px, *scene.grasp_px))
    return hashlib.sha256(points.encode()).hexdigest()[:16]


class GraspModel:
    """The bytes of a model from `intraop train anchors`."""

    def __init__(self, model: bytes) -> None:
        self._session, about = open_model(model, "anchors", MODEL_FORMAT)
        self.variant: str = about["intraop.variant"]
        self.trained_on = frozenset(about["intraop.scenes"].split())
        self._input_px = tuple(self._session.get_inputs()[0].shape[2:0:-1])

    def predict(
        self, image: np.ndarray, dissection_px: ArrayLike, size_px: tuple[int, int] | None = None
    ) -> GraspScene:
        """The scene with its grasp point, and its anchor unless the variant is `keypoint`.

        `image` is uint8 RGB. Points are in its pixels, or in those of `size_px` if it is a smaller
        copy. The grasp is kept inside the picture.
        """
        size_px = size_px or (image.shape[1], image.shape[0])
        size = np.array(size_px, float)
        point_px = np.asarray(dissection_px, float)
        if not ((point_px >= -1) & (point_px <= size)).all():
            raise InputError(
                "the dissection point ({:g}, {:g}) is outside the picture's {:g} x {:g} pixels. "
                "Give x and y from its top left corner.".format(*point_px, *size)
            )
        inputs = {
            "image": squeezed(image, self._input_px)[None],
            "dissection": ((point_px + 0.5) / size).astype(np.float32)[None],
        }
        grasp, *parts = (output[0] for output in self._session.run(None, inputs))
        x_px, y_px = np.clip(grasp * size - 0.5, 0, size - 1).tolist()
        anchor = None
        if parts:
            origin, vectors, case = parts
            adhesion, first, second = vectors * size
            anchor = Anchor(origin * size - 0.5, adhesion, first, second, case.argmax() + 1)
        return GraspScene("", image, size_px, tuple(point_px.tolist()), (x_px, y_px), anchor)


@dataclass(frozen=True)
class GraspPredictor:
    """A `Predictor` of the grasp point. Any track, such as gaze, gives the dissection point."""

    model: GraspModel
    dissection: pd.DataFrame
    name: str = "grasp"

    def predict(self, video: FrameSource, progress: Progress = no_progress) -> pd.DataFrame:
        """A row for each frame, NaN where the dissection point is unknown or outside the frame."""
        check_track_fits(self.dissection, video)
        size_px, dissection = video.size_px, LatestRows(self.dissection, video.size_px)
        rows = []
        for frame in video.frames(width_px=min(size_px[0], WORKING_WIDTH_PX)):
            progress("Predicting grasps", frame.time_s / video.duration_s)
            point_px, grasp_px = dissection.point_at(frame.time_s), (np.nan, np.nan)
            if np.isfinite(point_px).all():
                grasp_px = self.model.predict(frame.image, point_px, size_px).grasp_px
            rows.append((frame.time_s, *grasp_px))
        return pd.DataFrame(rows, columns=TRACK_COLUMNS)
