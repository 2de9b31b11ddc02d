"""Gaze from Tobii's glasses and Pro Lab, Pupil Labs' exports, XDF files and plain tables."""

from dataclasses import replace
from pathlib import Path

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze
from intraop.io.gaze.files import locate, recordings_at
from intraop.io.limits import damaged

__all__ = ["check_gaze", "gaze_files", "read_gaze", "scene_videos"]


def read_gaze(
    path: Path | str,
    *,
    recording: str | None = None,
    field_of_view_deg: tuple[float, float] | None = None,
) -> Gaze:
    """An eye-tracker recording in its own time, with lost values NaN.

    `path` is the recording's folder, any folder above it, or its gaze file. `recording` picks one
    where there are several. `field_of_view_deg` is the image's width and height, and gives degrees
    only to a recording that has no geometry of its own.
    """
    from intraop.io.gaze.geometry import with_field_of_view

    if field_of_view_deg and not all(0 < angle < 180 for angle in field_of_view_deg):
        raise InputError("the field of view needs a width and a height between 0 and 180 degrees.")
    found, recording = locate(Path(path), recording)
    with damaged(found.path, "gaze recording"):
        gaze = with_field_of_view(found.reader.read(found, recording), field_of_view_deg)
    return replace(gaze, notes=tuple(dict.fromkeys(gaze.notes)))


def check_gaze(path: Path | str, *, recording: str | None = None) -> float | None:
    """Raise what a look at the headers and first samples shows. Returns the duration, if known."""
    found, recording = locate(Path(path), recording)
    with damaged(found.path, "gaze recording"):
        return found.reader.check(found, recording)


def gaze_files(path: Path | str) -> list[Path]:
    """Every file whose content can change what `read_gaze` returns. No video is among them."""
    return [file for found in recordings_at(Path(path)) for file in found.files.values()]


def scene_videos(path: Path | str, *, recording: str | None = None) -> list[Path]:
    """The scene videos that are there, in order: of the recording picked, or else of all."""
    found = [locate(Path(path), recording)[0]] if recording else recordings_at(Path(path))
    return [video for one in found for video in one.videos.values()]
