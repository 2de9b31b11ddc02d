"""Instruments and predicted targets from files: `intraop instruments` and `intraop predict`."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from intraop.affordance.detector import MIN_SCORE, InstrumentDetector
from intraop.affordance.geometry import label_image
from intraop.affordance.identities import MIN_FOLLOWED_SCORE
from intraop.affordance.instruments import (
    WORKING_HEIGHT_PX,
    Finder,
    InstrumentFrame,
    TipTable,
    follow_instruments,
)
from intraop.affordance.masks import instruments_in_mask
from intraop.affordance.predictors import BuiltIn
from intraop.affordance.targets import fill_gaps
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import Instrument
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import Frame
from intraop.io.images import MaskFolder, image_files, read_image, write_mask
from intraop.io.models import read_model
from intraop.io.video import VIDEO_SUFFIXES, open_video
from intraop.io.video_writer import write_video
from intraop.report.instrument_preview import draw_instruments
from intraop.study.hotspot import hotspot_predictor
from intraop.vision.circle import PictureArea, find_picture_area

Refiner = Callable[[np.ndarray, list[Instrument], PictureArea], list[Instrument]]
"""Improves the instruments of an image, as `intraop.training.sam2.Sam2Refiner` does."""

_REFINING_HEIGHT_PX = 720
_PREVIEW_HEIGHT_PX = 540
_STILL_PREVIEW_S = 1.0


def load_detector(path: Path | str | None = None) -> InstrumentDetector:
    """The detector in an ONNX file, or the shipped one. Loading runs no code from the file."""
    return read_model(path, InstrumentDetector) if path else InstrumentDetector()


def predict_video(
    video: Path | str,
    method: str | None = None,
    *,
    model: Path | str | None = None,
    averaging_s: float = 0.0,
    max_rate_hz: float | None = None,
    fill: bool = False,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """A predictor's track with a row for every frame, and that row's `status`.

    The method is `hotspot` if `model` is a hotspot model, and else `tips` unless one is named.
    A row is `ok`, or `lost` if no instrument was found. Those are empty, unless `fill` bridges
    them as `intraop.affordance.fill_gaps` does. Lag profiles leave them out either way.
    """
    if not 0 <= averaging_s <= 10 or not (max_rate_hz is None or 0 < max_rate_hz < np.inf):
        raise InputError("averaging must be from 0 to 10 s, and a rate must be above 0.")
    frames = open_video(video)
    hotspot = hotspot_predictor(model, frames, max_rate_hz) if model else None
    if method and (method == "hotspot") != bool(hotspot):
        raise InputError("a hotspot model goes with the method 'hotspot', and with no other.")
    if averaging_s and method != "axes":
        raise InputError("only the method 'axes' is averaged. Leave out the averaging.")
    detector = load_detector(model) if model and not hotspot else None
    predictor = hotspot or BuiltIn(method or "tips", averaging_s, max_rate_hz, detector)
    track = predictor.predict(frames, progress)
    track["status"] = np.where(track.x_px.notna(), "ok", "lost")
    return fill_gaps(track, frames.size_px) if fill else track


def find_instruments(
    source: Path | str,
    *,
    model: Path | str | None = None,
    masks: Path | str | None = None,
    refine: Refiner | None = None,
    save_masks: Path | str | None = None,
    preview: Path | str | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """A row for each tip in a video (a file or a folder of parts), an image or a folder of them.

    Images are taken one by one: `frame` is the file's stem, `time_s` is empty, and `instrument`
    counts from 1 in each. `masks` is a folder of another tool's masks, used in place of a detector.
    `save_masks` is a new or empty folder for a mask of each frame, and `preview` an MP4 file.
    """
    source = Path(source)
    if masks and model:
        raise InputError("masks take the place of a model. Give one or the other.")
    if save_masks and Path(save_masks).exists() and any(Path(save_masks).iterdir()):
        raise InputError("this folder is not empty. Name a new one for the masks.", save_masks)
    stills = _stills(source)
    names = [file.stem for file in stills]
    folder = MaskFolder(masks) if masks else None
    find = _finder(folder, model, refine, names)
    if stills:
        frames = _in_stills(stills, find, progress)
    else:
        video = open_video(source)
        if folder and not 0.9 < len(folder) / (video.duration_s * video.rate_hz) < 1.1:
            raise InputError(
                f"there are {len(folder)} masks for about {video.duration_s * video.rate_hz:.0f} "
                "frames. Give one mask for every frame, numbered from 000000.png.",
                masks,
            )
        height_px = _REFINING_HEIGHT_PX if refine else WORKING_HEIGHT_PX
        frames = follow_instruments(video, find, height_px=height_px, progress=progress)
    tips = TipTable()

    def recorded() -> Iterator[InstrumentFrame]:
        for number, frame in enumerate(frames):
            tips.add(frame)
            if save_masks:
                name = names[number] if stills else f"{number:06d}"
                labels = label_image(frame.instruments, frame.size_px)
                write_mask(Path(save_masks) / f"{name}.png", labels)
            yield frame

    if preview:
        write_video(preview, _previews(recorded()))
    else:
        deque(recorded(), maxlen=0)
    table = tips.table()
    return table.assign(frame=np.array(names)[table.frame], time_s=np.nan) if stills else table


def _stills(source: Path) -> list[Path]:
    stills = image_files(source)
    if stills and source.is_dir():
        if any(file.suffix.lower() in VIDEO_SUFFIXES for file in source.iterdir()):
            reason = "this folder holds both images and videos. Name the video, or move one kind."
            raise InputError(reason, source)
        if repeated := [stem for stem, n in Counter(file.stem for file in stills).items() if n > 1]:
            raise InputError(f"two images are both named '{repeated[0]}'. Rename one.", source)
    return stills


def _finder(
    masks: MaskFolder | None, model: Path | str | None, refine: Refiner | None, names: list[str]
) -> Finder:
    detector = None if masks else load_detector(model)

    def find(number: int, image: np.ndarray, area: PictureArea) -> list[Instrument]:
        if masks:
            labels = masks.read(names[number] if names else number, area.size_px)
            found = instruments_in_mask(labels, area)
        elif detector:
            found = detector.detect(image, area, MIN_SCORE if names else MIN_FOLLOWED_SCORE)
        return refine(image, found, area) if refine and found else found

    return find


def _in_stills(files: list[Path], find: Finder, progress: Progress) -> Iterator[InstrumentFrame]:
    for number, file in enumerate(files):
        progress("Finding instruments", number / len(files))
        image = read_image(file)
        area = find_picture_area(image)
        found = dict(enumerate(find(number, image, area), 1))
        yield InstrumentFrame(number * _STILL_PREVIEW_S, image, area.size_px, found)


def _previews(frames: Iterator[InstrumentFrame]) -> Iterator[Frame]:
    """All at the first frame's shape, since a video has only one."""
    size_px = None
    for frame in frames:
        width, height = frame.size_px
        own_px = (round(_PREVIEW_HEIGHT_PX * width / height), _PREVIEW_HEIGHT_PX)
        size_px = size_px or own_px
        labels = label_image(frame.instruments, frame.size_px, own_px)
        drawn = draw_instruments(cv2.resize(frame.image, own_px), labels, frame.instruments, width)
        yield Frame(frame.time_s, cv2.resize(drawn, size_px))
