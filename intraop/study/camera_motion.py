"""Predictors against the camera's later moves, from files: `intraop evaluate camera-motion`."""

from pathlib import Path

import pandas as pd

from intraop.affordance.camera_motion import find_camera_moves, targets_before_moves
from intraop.affordance.hotspot import unseen_model
from intraop.affordance.predictors import BuiltIn
from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.datamodel.progress import Progress, no_progress
from intraop.io.camera_moves import read_camera_moves
from intraop.io.tracks import read_track
from intraop.io.video import VIDEO_SUFFIXES, open_video
from intraop.study.hotspot import load_hotspot_models

_RATE_HZ = 25.0


def evaluate_camera_motion(
    video: Path | str,
    *,
    labels: Path | str | None = None,
    model: Path | str | None = None,
    track: Path | str | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Each candidate's target before each move, for `affordance.directional_consistency`.

    The candidates are `tips`, a hotspot `model` that never saw the video, and a `track`. Moves come
    from `labels`, or else from the video. If the labels name clips, `video` is the clips' folder,
    and `track` a folder with a CSV file for each.
    """
    models = load_hotspot_models(model, _RATE_HZ) if model else []
    listed = dict(list(read_camera_moves(labels).groupby("clip"))) if labels else {"": None}
    videos = _clip_files(Path(video), list(listed), VIDEO_SUFFIXES)
    track_files = _clip_files(Path(track), list(listed), frozenset({".csv"})) if track else {}
    parts = []
    for done, (clip, moves) in enumerate(listed.items()):
        source, within = open_video(videos[clip]), no_progress if clip else progress
        progress("Comparing targets with the camera's moves", done / len(listed))
        tracks = {"track": read_track(track_files[clip])} if track else {}
        if moves is None:
            moves = find_camera_moves(source, within)
        if moves.empty:
            raise InputError("the camera never pans from rest, so nothing can be scored.", video)
        if not moves["time_s"].between(0, source.duration_s + 1e-3).all():
            reason = f"a move lies outside this video (0 to {source.duration_s:g} s)."
            raise InputError(f"{reason} Give seconds since its first frame.", videos[clip])
        if models:
            tracks["hotspot"] = unseen_model(models, source).predict(source, within)
        tracks["tips"] = BuiltIn("tips", max_rate_hz=_RATE_HZ).predict(source, within)
        targets = targets_before_moves(moves, tracks, source.size_px)
        targets.insert(1, "clip", clip)
        parts.append(targets)
    return pd.concat(parts, ignore_index=True)


def _clip_files(folder: Path, clips: list[str], suffixes: frozenset[str]) -> dict[str, Path]:
    """Each clip's file. A spreadsheet turns clip 001 into 1, so numbers match as numbers."""
    if clips == [""]:
        return {"": folder}
    if not folder.is_dir():
        raise InputError("the labels name clips, so give the folder with a file for each.", folder)

    def key(name: str) -> str:
        stem = Path(name).stem if Path(name).suffix.lower() in VIDEO_SUFFIXES else name
        return stem.lstrip("0") if stem.isdecimal() else name_key(stem)

    present = [file for file in folder.iterdir() if file.suffix.lower() in suffixes]
    files = {}
    for clip in clips:
        found = [file for file in present if key(file.stem) == key(clip)]
        if len(found) != 1:
            raise InputError(f"there are {len(found)} files for clip '{clip}', not one.", folder)
        files[clip] = found[0]
    return files
