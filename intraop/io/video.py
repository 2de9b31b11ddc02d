"""Videos as frame sources: one file, or a folder of the parts that a recorder split it into."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from intraop.datamodel.errors import InputError
from intraop.datamodel.video import Frame

if TYPE_CHECKING:
    from intraop.io.video_file import VideoFile

VIDEO_SUFFIXES = frozenset(
    {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ts"}
    | {".webm", ".wmv"}
)


@dataclass(frozen=True)
class Video:
    """A FrameSource over files played back to back, timed by their presentation times."""

    files: tuple["VideoFile", ...]
    first_frame_s: float = 0.0

    @property
    def parts(self) -> tuple[tuple[float, float], ...]:
        """Each file's start and end in this video's time."""
        edges_s = np.cumsum([self.first_frame_s, *(file.duration_s for file in self.files)])
        return tuple(zip(edges_s[:-1].tolist(), edges_s[1:].tolist(), strict=True))

    @property
    def size_px(self) -> tuple[int, int]:
        return self.files[0].size_px

    @property
    def duration_s(self) -> float:
        """The time at which the last frame ends."""
        return self.parts[-1][1]

    @property
    def rate_hz(self) -> float:
        """The mean frame rate. Take times from the frames, never from this."""
        return max(self.files, key=lambda file: file.duration_s).rate_hz

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader did that the user should know. Shareable."""
        notes = []
        for number, file in enumerate(self.files, 1):
            name = f"Part {number} of the video" if len(self.files) > 1 else "The video"
            if file.interlaced:
                notes.append(f"{name} is interlaced: the first field of each frame is used.")
            if file.lost_tail_s:
                notes.append(f"{name} is damaged: its last {file.lost_tail_s:.1f} s are missing.")
        return tuple(notes)

    def frames(
        self,
        start_s: float = 0.0,
        end_s: float = np.inf,
        *,
        width_px: int | None = None,
        grey: bool = False,
        max_rate_hz: float | None = None,
    ) -> Iterator[Frame]:
        """Frames with start_s <= time_s < end_s, scaled to `width_px`, thinned to `max_rate_hz`."""
        for file, (first_s, last_s) in zip(self.files, self.parts, strict=True):
            if first_s < end_s and last_s > start_s:
                for time_s, image in file.images(
                    start_s - first_s, end_s - first_s, width_px, grey, max_rate_hz
                ):
                    yield Frame(first_s + time_s, image)


def video_files(path: Path | str) -> list[Path]:
    """The file itself, or a folder's videos in natural order (1, 2, 10). None is opened."""
    path = Path(path)
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError("there is no such video or folder. Check the path.", path)
    files = [
        file
        for file in path.iterdir()
        if file.suffix.lower() in VIDEO_SUFFIXES and file.is_file() and file.name[0] != "."
    ]
    if not files:
        raise InputError(
            f"this folder holds no video ({', '.join(sorted(VIDEO_SUFFIXES))}). "
            "Name a video file, or the folder that holds its parts.",
            path,
        )
    files.sort(key=_natural_order)
    for first, second in pairwise(files):
        if _natural_order(first) == _natural_order(second):
            raise InputError(
                "another video in this folder has the same name and number, so the parts have no "
                "order. Keep one copy of each part in the folder.",
                second,
            )
    return files


def open_video(path: Path | str) -> Video:
    """A video file, or a folder of its parts. Time is seconds since the first frame."""
    from intraop.io.video_file import probe

    files = tuple(probe(file) for file in video_files(path))
    for file in files:
        if file.size_px != files[0].size_px:
            raise InputError(
                "the parts of this video differ in size ({} x {} and {} x {} pixels). "
                "Keep only one recording's parts in the folder.".format(
                    *files[0].size_px, *file.size_px
                ),
                file.path,
            )
    return Video(files)


def open_scene(path: Path | str, zero_s: float = 0.0) -> Video:
    """A scene video in its gaze recording's time, which is `zero_s` plus presentation time.

    Its first frame is seldom at zero.
    """
    from intraop.io.video_file import probe

    file = probe(Path(path))
    return Video((file,), zero_s + file.first_frame_s)


def _natural_order(file: Path) -> list[str | int]:
    pieces = re.split(r"(\d+)", file.stem.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
