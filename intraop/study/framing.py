"""A recorded video through AffordView, to a new video and a table of its crops."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import pandas as pd

from intraop.affordance.framing import Crop, follow
from intraop.datamodel.errors import InputError
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import Frame
from intraop.io.tables import read_table, write_csv
from intraop.io.video import open_video
from intraop.io.video_writer import write_video

CROP_COLUMNS = ["time_s", *Crop._fields]


def frame_video(
    video: Path | str,
    output: Path | str,
    targets: pd.DataFrame,
    *,
    side_by_side: bool = False,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Write the auto-framed video as MP4, and its crops as a CSV of the same stem.

    Every frame keeps its time. Sound and metadata are left out. `side_by_side` puts the original
    on the left, with the crop outlined. Returns the crops.
    """
    output = Path(output)
    source = open_video(video)
    _check_output(output, Path(video))
    _check_targets(targets, source.size_px, source.duration_s)
    rows = []

    def framed() -> Iterator[Frame]:
        for frame, crop in follow(source.frames(), source.size_px, targets):
            rows.append((frame.time_s, *crop))
            progress("Framing", frame.time_s / source.duration_s)
            image = crop.apply(frame.image)
            if side_by_side:
                image = cv2.hconcat([frame.image, image])
                box = tuple(round(value) for value in crop)
                cv2.rectangle(image, box, (255, 255, 255), max(1, len(image) // 360))
            yield Frame(frame.time_s, image)

    write_video(output, framed(), preset="superfast")
    crops = pd.DataFrame(rows, columns=CROP_COLUMNS)
    write_csv(crops, output.with_suffix(".csv"))
    return crops


def _check_output(output: Path, video: Path) -> None:
    """Only an earlier result may be replaced, which is known by the crop table beside it."""
    if output.suffix.lower() != ".mp4":
        raise InputError("the framed video is an MP4. Give it a name that ends in .mp4.", output)
    if video.resolve() in (output.resolve(), output.resolve().parent):
        raise InputError("the output would replace or join the recording. Name another.", output)
    table = output.with_suffix(".csv")
    if output.exists() or table.exists():
        try:
            read_table(table, CROP_COLUMNS)
        except InputError:
            raise InputError(
                "this file is not an earlier framing result, and the video or its table of crops "
                "would replace it. Name another output.",
                table if table.exists() else output,
            ) from None


def _check_targets(targets: pd.DataFrame, size_px: tuple[int, int], duration_s: float) -> None:
    """A track with points but none that can be used belongs to another video or another unit."""
    points = targets.dropna(subset=["x_px", "y_px"])
    if points.empty:
        return
    if points.time_s.min() > duration_s or points.time_s.max() < 0:
        raise InputError(
            f"the targets run from {points.time_s.min():g} to {points.time_s.max():g} s, and the "
            f"video from 0 to {duration_s:g} s. Give times in seconds since its first frame."
        )
    if not (points.x_px.between(0, size_px[0]) & points.y_px.between(0, size_px[1])).any():
        raise InputError(
            "no target lies inside the video's {} x {} pixels. "
            "Give a track made on this video.".format(*size_px)
        )
