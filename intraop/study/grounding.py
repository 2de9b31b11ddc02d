"""Hotspot labels from files: `intraop ground`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.affordance.fingerprint import fingerprint
from intraop.affordance.grounding.blocks import Block, Position, ground_blocks, join_blocks
from intraop.affordance.identities import MIN_FOLLOWED_SCORE
from intraop.affordance.instruments import Finder
from intraop.affordance.masks import instruments_in_mask
from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.hotspots import GroundedVideo, Labels, covariances
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.names import name_key
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.settings.grounding import GroundingSettings
from intraop.datamodel.video import Frame
from intraop.io.hotspot_labels import CLIPS, HOTSPOTS, RECORD, write_labels
from intraop.io.images import MaskFolder, image_files
from intraop.io.phases import read_phases
from intraop.io.video import Video, open_video, video_files
from intraop.io.video_writer import write_video
from intraop.report.hotspot_preview import captioned, draw_hotspot
from intraop.study.cache import Cache, digest
from intraop.study.instruments import load_detector
from intraop.study.versions import code_version

PREVIEW = "preview.mp4"
_BLOCKS = ".blocks"
_PREVIEW_WIDTH_PX = 640
_PREVIEW_RATE_HZ = 12.5
_DEFAULTS = GroundingSettings()


def ground_video(
    video: Path | str,
    output: Path | str,
    settings: GroundingSettings = _DEFAULTS,
    *,
    masks: Path | str | None = None,
    model: Path | str | None = None,
    phases: Path | str | None = None,
    only: Sequence[str] = (),
    preview: bool = True,
    progress: Progress = no_progress,
) -> Labels:
    """Label a video's hotspots, and write them to the folder `output`.

    Instruments come from a folder of `masks`, or from a detector (`model`, or the shipped one).
    `phases` is a phases file in the video's time, and `only` names the phases to label. An
    interrupted run goes on where it stopped, if its inputs, settings and code are unchanged.
    """
    video, output = Path(video), Path(output)
    _check_output(output, video)
    source = open_video(video)
    within = _chosen_phases(phases, only, source)
    find = _instrument_finder(source, masks, model)
    files = [*video_files(video), *(image_files(masks) if masks else [])]
    stamps = [(f.name, (s := f.stat()).st_size, s.st_mtime_ns) for f in files]
    key = digest((stamps, model and Path(model).read_bytes(), settings, within, code_version()))
    cache, blocks = Cache(output / _BLOCKS), list[Block]()
    with suppress(KeyError):
        while True:
            blocks.append(cache.load(str(len(blocks)), key))
    start = blocks[-1].end if blocks else Position()
    for block in ground_blocks(source, find, settings, within, start, progress):
        cache.store(str(len(blocks)), key, block)
        blocks.append(block)
    labels = join_blocks(blocks)
    progress("Taking the video's fingerprint", 0.0)
    grounded = GroundedVideo(labels, video, source.size_px, source.duration_s, fingerprint(source))
    (output / PREVIEW).unlink(missing_ok=True)
    write_labels(output, grounded, settings.model_dump())
    if preview and len(labels.clips):
        write_video(output / PREVIEW, _preview(source, labels, progress), crf=26)
    return labels


def _check_output(output: Path, video: Path) -> None:
    if output.is_file():
        raise InputError("this is a file. Name a folder for the labels after -o.", output)
    if output.resolve() == video.resolve() or (output / PREVIEW).resolve() == video.resolve():
        raise InputError("the labels would be written over the video. Name a new folder.", output)
    ours = (output / _BLOCKS).is_dir() or (output / RECORD).is_file()
    if not ours and any((output / name).exists() for name in (HOTSPOTS, CLIPS, PREVIEW)):
        reason = "this folder holds files that the labels would replace. Name a new folder."
        raise InputError(reason, output)


def _chosen_phases(path: Path | str | None, only: Sequence[str], video: Video) -> Intervals | None:
    if path is None:
        if only:
            raise InputError("phases were chosen, but no phases file was given. Add --phases FILE.")
        return None
    phases = read_phases(path)
    known = {name_key(name): intervals for name, intervals in phases.intervals.items()}
    chosen = Intervals()
    for name in only or known:
        if name_key(name) not in known:
            advice = suggestion(name, phases.intervals)
            raise InputError(f"there is no phase '{name}'. {advice}", path)
        chosen |= known[name_key(name)]
    if not len(chosen & Intervals([(0, video.duration_s)])):
        raise InputError(
            f"the chosen phases lie outside the video (0 to {video.duration_s:.0f} s). "
            "Give their times in seconds since its first frame.",
            path,
        )
    return chosen


def _instrument_finder(video: Video, masks: Path | str | None, model: Path | str | None) -> Finder:
    if masks and model:
        raise InputError("masks take the place of a model. Give one or the other.")
    if not masks:
        detector = load_detector(model)
        return lambda _, image, area: detector.detect(image, area, MIN_FOLLOWED_SCORE)
    folder, frames = MaskFolder(masks), video.duration_s * video.rate_hz
    if len(folder) > 1.02 * frames + 2:  # too few show when one is missed; too many never would
        raise InputError(
            f"there are {len(folder)} masks for about {frames:.0f} frames, so they are of another "
            "video or frame rate. Give one mask for each frame, numbered from 000000.png.",
            masks,
        )
    return lambda number, _, area: instruments_in_mask(folder.read(number, area.size_px), area)


def _preview(video: Video, labels: Labels, progress: Progress) -> Iterator[Frame]:
    """Every stretch of clips.csv, back to back, with its label or the reason that it has none."""
    hotspots, shown_s = labels.hotspots, 0.0
    scale = _PREVIEW_WIDTH_PX / video.size_px[0]
    centres, tips = (
        (hotspots[[f"{name}x_px", f"{name}y_px"]].to_numpy() + 0.5) * scale - 0.5
        for name in ("", "active_")
    )
    spreads, times_s = covariances(hotspots) * scale**2, hotspots["time_s"].to_numpy()
    stretches = labels.clips[["clip", "start_s", "end_s", "note"]].itertuples(index=False)
    for done, (clip, start_s, end_s, note) in enumerate(stretches):
        progress("Drawing the preview", done / len(labels.clips))
        for frame in video.frames(
            start_s, end_s, width_px=_PREVIEW_WIDTH_PX, max_rate_hz=_PREVIEW_RATE_HZ
        ):
            text = f"{frame.time_s:.1f} s, " + (note if pd.isna(clip) else f"clip {clip}")
            row = np.searchsorted(times_s, frame.time_s - 1e-4)
            if row < len(times_s) and times_s[row] < frame.time_s + 1e-4:
                image = draw_hotspot(frame.image, centres[row], spreads[row], tips[row], text)
            else:
                image = captioned(frame.image, text if pd.isna(clip) else f"{text}, tissue lost")
            yield Frame(max(0.0, shown_s + frame.time_s - start_s), image)
        shown_s += end_s - start_s
