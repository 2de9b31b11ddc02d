"""The recordings and tables below a folder."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Literal

from intraop.datamodel.errors import InputError
from intraop.io import xdf
from intraop.io.discover import headers
from intraop.io.eeg.files import is_header
from intraop.io.folders import entries, inside
from intraop.io.gaze.files import TABLE_SUFFIXES, Recording, folder_recording, recordings_at
from intraop.io.gaze.xdf import gaze_streams
from intraop.io.video import VIDEO_SUFFIXES

Kind = Literal["eeg", "gaze", "video", "phases", "events"]
_DEPTH = 12
_PART_GAP_S = 5.0


@dataclass(frozen=True)
class Found:
    kind: Kind
    path: Path
    start: datetime | None = None
    """By the device's clock. It has a zone only if the header gives one, or gives UTC."""
    duration_s: float | None = None


def find_recordings(folder: Path | str) -> list[Found]:
    """Everything below a folder that sessions.csv can name, in natural order of its path.

    A damaged recording is listed without its times: `intraop check` says what is wrong with it.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError("there is no such folder. Check the path.", folder)
    return list(_walk(folder, set(), _DEPTH))


def _walk(folder: Path, visited: set[Path], depth: int) -> Iterator[Found]:
    if folder.resolve() in visited or not depth:
        return
    visited.add(folder.resolve())
    try:
        content = entries(folder)
        glasses = folder_recording(folder)
    except PermissionError:
        return
    skipped = {"results", "decisions"} if inside(folder, "sessions.csv") else set()
    if glasses:
        yield _gaze(glasses)
        skipped |= {"segments", "meta", *(file.name for file in glasses.files.values())}
    files = [path for path in content if path.is_file() and path.name not in skipped]
    found = [one for file in files for one in _identify(file)]
    yield from found
    # Videos beside a gaze recording are its scene and eye videos.
    scenes = {
        video
        for one in found
        if one.kind == "gaze"
        for video in recordings_at(one.path)[0].videos.values()
    }
    if not (glasses or inside(folder, "gaze.pldata") or inside(folder, "gaze ps1.raw")):
        videos = [f for f in files if f.suffix.lower() in VIDEO_SUFFIXES and f not in scenes]
        yield from _videos(videos, whole_folder=not scenes)
    for child in content:
        if child.is_dir() and child.name not in skipped:
            yield from _walk(child, visited, depth - 1)


def _gaze(recording: Recording) -> Found:
    return Found("gaze", recording.path, *headers.gaze_times(recording))


def _identify(file: Path) -> Iterator[Found]:
    suffix = file.suffix.lower()
    if suffix == ".xdf":
        kinds: list[Kind] = ["eeg"]
        with suppress(InputError, SyntaxError, ValueError, OSError):
            streams = [one for one in xdf.list_streams(file) if one.has_samples]
            kinds = ["eeg"] if any(one.kind == "eeg" for one in streams) else []
            kinds += ["gaze"] if gaze_streams(streams) else []
        yield from (Found(kind, file) for kind in kinds)
    elif is_header(file):
        yield Found("eeg", file, *headers.eeg_times(file))
    elif suffix in {".eaf", ".boris"}:
        yield Found("phases", file)
    elif re.search(r"gazedata.*\.gz$", file.name.lower()):
        with suppress(InputError):
            yield _gaze(recordings_at(file)[0])
    elif suffix in TABLE_SUFFIXES and (table := headers.table_kind(file)):
        yield Found(table, file)  # type: ignore[arg-type]


def _videos(files: list[Path], whole_folder: bool) -> list[Found]:
    """One video each; or their folder, if each starts as the one before it ends."""
    videos = [Found("video", file, *headers.video_times(file)) for file in files]
    timed = [(one.start, one.duration_s) for one in videos if one.start and one.duration_s]
    if len(videos) < 2 or len(timed) < len(videos) or not whole_folder:
        return videos
    for (start, duration_s), (later, _) in pairwise(timed):
        if later <= start or abs((later - start).total_seconds() - duration_s) > _PART_GAP_S:
            return videos
    return [replace(videos[0], path=files[0].parent, duration_s=sum(s for _, s in timed))]
