"""A recorded video through AffordView, to a new video and a table of its crops."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import pandas as pd

from intraop.affordance.framing import Crop, follow
from intraop.affordance.instruments import detect_instruments
from intraop.affordance.latest_rows import check_track_fits
from intraop.affordance.targets import tips_track
from intraop.datamodel.errors import InputError
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import Frame
from intraop.io.tables import read_table, write_csv
from intraop.io.video import open_video
from intraop.io.video_writer import write_video

CROP_COLUMNS = ["time_s", *Crop._fields]
_DETECTION_HZ = 10


def frame_video(
    video: Path | str,
    output: Path | str,
    targets: pd.DataFrame | None = None,
    *,
    instrument_zoom: bool = True,
    side_by_side: bool = False,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Write the auto-framed video as MP4, and its crops as a CSV of the same stem.

    `targets` is a track; by default it is the centre of the instruments' tips. Without
    `instrument_zoom`, the crop is always the widest one centred on the target. `side_by_side` puts
    the original on the left, with the crop outlined. Every frame keeps its time; sound and metadata
    are left out. Returns the crops.
    """
    output = Path(output)
    source = open_video(video)
    _check_output(output, Path(video))
    if targets is not None:
        check_track_fits(targets, source)
    tips = None
    if targets is None or instrument_zoom:
        found = detect_instruments(source, max_rate_hz=_DETECTION_HZ, progress=progress)
        targets = tips_track(found) if targets is None else targets
        if instrument_zoom:  # a frame with no instrument gets an empty row, which ends the last
            tips = pd.DataFrame({"time_s": found.times_s}).merge(found.table, how="left")
    rows = []

    def framed() -> Iterator[Frame]:
        for frame, crop in follow(source.frames(), source.size_px, targets, tips):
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
