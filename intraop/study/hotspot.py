"""Hotspot models from files."""

from functools import partial
from pathlib import Path

from intraop.affordance.hotspot import HotspotPredictor, unseen_model
from intraop.datamodel.errors import InputError
from intraop.datamodel.video import FrameSource
from intraop.io.models import read_model


def hotspot_model_files(path: Path | str) -> list[Path]:
    """The model itself, or the cross-fitted models in a folder."""
    path = Path(path)
    if not path.is_dir():
        return [path]
    if not (files := sorted(path.glob("[!.]*.onnx"))):
        raise InputError("this folder holds no model (.onnx). Check the path.", path)
    return files


def load_hotspot_models(
    path: Path | str, max_rate_hz: float | None = None
) -> list[HotspotPredictor]:
    """The models of a file or folder, for `unseen_model`. Loading runs no code from them."""
    opener = partial(HotspotPredictor, max_rate_hz=max_rate_hz)
    return [read_model(file, opener) for file in hotspot_model_files(path)]


def hotspot_predictor(
    path: Path | str, video: FrameSource, max_rate_hz: float | None = None
) -> HotspotPredictor | None:
    """A file's model, or the one in a folder that never saw the video. None for other files."""
    if Path(path).is_dir():
        return unseen_model(load_hotspot_models(path, max_rate_hz), video)
    try:
        return load_hotspot_models(path, max_rate_hz)[0]
    except InputError:
        return None
