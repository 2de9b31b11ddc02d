"""Build a survey folder from videos and their methods' tracks."""

import secrets
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from intraop.affordance.framing import follow
from intraop.affordance.latest_rows import check_track_fits
from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import Frame
from intraop.io.atomic import PARTIAL_PREFIX
from intraop.io.survey_videos import SurveyVideo, read_survey_videos
from intraop.io.tables import column_key
from intraop.io.tracks import read_track
from intraop.io.video import Video, open_video
from intraop.io.video_writer import write_video
from intraop.survey.selection import blinded_versions, most_different_clips
from intraop.survey.store import CLIPS, Survey

ORIGINAL = "original"
_MAX_WIDTH_PX = 960
_RUN_IN_S = 4.0
"""Framing starts this long before a clip, so that the clip does not open with a zoom."""


@dataclass(frozen=True)
class _Source:
    video: Video
    span_s: tuple[float, float]
    tracks: dict[str, pd.DataFrame | None]


def build_survey(
    videos: Path | str,
    folder: Path | str,
    comparisons: Sequence[tuple[str, str]] = (),
    *,
    clip_s: float = 30.0,
    clips_per_video: int = 3,
    versions: int = 3,
    seed: int | None = None,
    progress: Progress = no_progress,
) -> Survey:
    """Choose, frame and blind the clips, in a new folder.

    `videos` is a table of `video` and a column of track files for each method. A comparison is two
    methods, where `original` is the unframed video; by default the first method meets `original`
    and each of the others. Without a `seed`, nobody can work out the order and sides.
    """
    folder = Path(folder).resolve()
    if not (1 <= clip_s <= 300 and clips_per_video >= 1 and versions >= 1):
        raise InputError("clips last 1 to 300 s, and there must be at least one, in one version.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("this already exists, and may hold answers. Name a new folder.", folder)
    rows = read_survey_videos(videos)
    methods = _compared(list(rows[0].tracks), comparisons)
    used = {method for pair in methods.values() for method in pair}
    clips = []
    for number, row in enumerate(rows, 1):
        progress("Choosing clips", (number - 1) / len(rows))
        source = _load(row, used)
        for comparison, names in methods.items():
            first, second = (source.tracks[name] for name in names)
            for start_s, distance_px in most_different_clips(
                first, second, source.video.size_px, source.span_s, clip_s, clips_per_video
            ):
                clips.append((comparison, number, start_s, start_s + clip_s, distance_px))
    chosen = pd.DataFrame(clips, columns=["comparison", "video", "start_s", "end_s", "distance_px"])
    for comparison in methods:
        if (count := (chosen.comparison == comparison).sum()) < versions:
            raise InputError(
                f"'{comparison}' has {count} clips of {clip_s:g} s in which both targets are "
                f"mostly known and differ, and each of {versions} versions needs one. "
                "Add videos, or ask for shorter clips or fewer versions.",
                videos,
            )
    pairs = blinded_versions(chosen, versions, np.random.default_rng(seed))
    for column in ("left_clip", "right_clip"):
        pairs[column] = [f"{secrets.token_hex(12)}.mp4" for _ in range(len(pairs))]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=folder.parent) as scratch:
        partial = Path(scratch) / "survey"
        partial.mkdir(mode=0o700)
        for number, row in enumerate(rows, 1):
            source = _load(row, used)
            for done, pair in enumerate(pairs[pairs.video == number].itertuples()):
                progress("Framing clips", ((pairs.video < number).sum() + done) / len(pairs))
                shown = methods[pair.comparison][:: 1 if pair.candidate_side == "left" else -1]
                for method, name in zip(shown, (pair.left_clip, pair.right_clip), strict=True):
                    frames = _clip(source.video, source.tracks[method], pair.start_s, pair.end_s)
                    write_video(partial / CLIPS / name, frames, crf=22)
        Survey.create(partial, pairs)
        if folder.exists():
            folder.rmdir()
        partial.rename(folder)
    return Survey(folder)


def _compared(
    methods: list[str], comparisons: Sequence[tuple[str, str]]
) -> dict[str, tuple[str, str]]:
    if ORIGINAL in methods:
        raise InputError(f"'{ORIGINAL}' stands for the unframed video. Rename that column.")
    known = [*methods, ORIGINAL]
    pairs = [(column_key(first), column_key(second)) for first, second in comparisons]
    pairs = pairs or [(methods[0], other) for other in (ORIGINAL, *methods[1:])]
    for first, second in pairs:
        for method in (first, second):
            if method not in known:
                raise InputError(f"there is no method '{method}'. {suggestion(method, known)}")
        if first == second:
            raise InputError(f"'{first}' is compared with itself. Name two different methods.")
    return {f"{first} vs {second}": (first, second) for first, second in pairs}


def _load(row: SurveyVideo, methods: set[str]) -> _Source:
    video = open_video(row.video)
    tracks: dict[str, pd.DataFrame | None] = {ORIGINAL: None}
    for method in methods - {ORIGINAL}:
        tracks[method] = track = read_track(row.tracks[method])
        try:
            check_track_fits(track, video)
        except InputError as error:
            raise InputError(error.reason, row.tracks[method]) from None
    if row.start_s >= video.duration_s:
        reason = f"'start_s' is {row.start_s:g}, but this video ends at {video.duration_s:g} s."
        raise InputError(f"{reason} Give seconds since its first frame.", row.video)
    return _Source(video, (row.start_s, min(row.end_s, video.duration_s)), tracks)


def _clip(
    video: Video, track: pd.DataFrame | None, start_s: float, end_s: float
) -> Iterator[Frame]:
    """Both methods' clips have the same frames, times and size."""
    width = min(video.size_px[0], _MAX_WIDTH_PX)
    size_px = (width, round(video.size_px[1] * width / video.size_px[0]))
    frames = video.frames(max(0, start_s - _RUN_IN_S), end_s)
    cropped = ((f, None) for f in frames) if track is None else follow(frames, video.size_px, track)
    first_s = None
    for frame, crop in cropped:
        if frame.time_s >= start_s - 1e-6:
            first_s = frame.time_s if first_s is None else first_s
            image = crop.apply(frame.image) if crop else frame.image
            image = cv2.resize(image, size_px, interpolation=cv2.INTER_AREA)
            yield Frame(frame.time_s - first_s, image)
