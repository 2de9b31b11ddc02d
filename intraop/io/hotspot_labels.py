"""The folder of labels that `intraop ground` writes and `intraop train hotspot` reads."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.hotspots import (
    CLIP_COLUMNS,
    HOTSPOT_COLUMNS,
    GroundedVideo,
    Labels,
    covariances,
)
from intraop.io.atomic import replacing
from intraop.io.tables import Table, read_table, write_csv

HOTSPOTS, CLIPS, RECORD = "hotspots.csv", "clips.csv", "grounding.json"
_FORMAT = 1


class _Record(msgspec.Struct):
    format: int
    video: str
    """Relative to the folder, so that the two can be moved together."""
    size_px: tuple[int, int]
    duration_s: float
    settings: dict[str, Any]
    fingerprint: str


def write_labels(folder: Path, grounded: GroundedVideo, settings: dict[str, Any]) -> None:
    """The record is written last: a folder without one is unfinished."""
    (folder / RECORD).unlink(missing_ok=True)
    write_csv(grounded.labels.hotspots, folder / HOTSPOTS)
    write_csv(grounded.labels.clips, folder / CLIPS)
    video = grounded.video.resolve()
    if video.anchor == folder.resolve().anchor:  # no relative path leads to another drive
        video = Path(os.path.relpath(video, folder.resolve()))
    record = _Record(
        _FORMAT,
        video.as_posix(),
        grounded.size_px,
        grounded.duration_s,
        settings,
        grounded.fingerprint,
    )
    with replacing(folder / RECORD) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def label_folders(path: Path | str) -> list[Path]:
    """The folder itself if it holds labels, or else the folders in it that do."""
    path = Path(path)
    inner = [path] if (path / RECORD).is_file() else [f.parent for f in path.glob(f"*/{RECORD}")]
    if not inner:
        raise InputError(
            f"there are no finished labels ({RECORD}) here or one folder down. "
            "Name a folder that `intraop ground` wrote.",
            path,
        )
    return sorted(inner)


def read_labels(folder: Path | str) -> GroundedVideo:
    """A folder's labels. A clip is left out if its row was deleted from either table."""
    folder = Path(folder)
    try:
        record = msgspec.json.decode((folder / RECORD).read_bytes(), type=_Record)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        reason = "the labels are unfinished or damaged. Run `intraop ground` again."
        raise InputError(reason, folder / RECORD) from error
    if record.format != _FORMAT:
        raise InputError("the labels are in a newer format. Update intraop.", folder / RECORD)
    table = read_table(folder / HOTSPOTS, HOTSPOT_COLUMNS)
    hotspots = _numbers(table, HOTSPOT_COLUMNS, HOTSPOT_COLUMNS[:8])
    if len(flat := hotspots.index[np.linalg.eigvalsh(covariances(hotspots))[:, 0] <= 0]):
        raise table.error(flat[0], "the variances and covariance describe no ellipse.")
    table = read_table(folder / CLIPS, CLIP_COLUMNS[:3])
    words = {name: table.text(name) for name in ("enters_from", "note")}
    numeric = [name for name in CLIP_COLUMNS if name not in words]
    clips = _numbers(table, numeric, ["start_s", "end_s"]).assign(**words)[CLIP_COLUMNS]
    hotspots = hotspots[hotspots["clip"].isin(clips["clip"])].sort_values("time_s")
    labels = Labels(hotspots.reset_index(drop=True), clips.reset_index(drop=True))
    return GroundedVideo(
        labels, folder / record.video, record.size_px, record.duration_s, record.fingerprint
    )


def _numbers(table: Table, names: list[str], required: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: table.numbers(name, required=name in required) for name in names})
