"""Which eye-tracker recordings a path holds, and which files make up each."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from intraop.datamodel.errors import InputError
from intraop.io.bids.layout import inherited, parts
from intraop.io.choices import GAZE_CHOICE, pick
from intraop.io.folders import entries, inside
from intraop.io.limits import check_size
from intraop.io.tables import read_text

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
GYROSCOPE, SYNC_PORT = "recording-gyroscope_physio", "recording-eye1_physioevents"
_DEPTH = 7
_GLASSES3_FILES = {"gaze": "gazedata", "events": "eventdata", "imu": "imudata"}
_GLASSES2_FILES = {"live": "livedata.json", "camera": "et.tslv", "segment": "segment.json"}
_PUPIL_GAZE = ["gaze.csv", "gaze_positions.csv"]
_PUPIL_FILES = {
    "info": "info.json",
    "camera": "scene_camera.json",
    "frames": "world_timestamps.csv",
    "events": "events.csv",
    "imu": "imu.csv",
    "eyes": "3d_eye_states.csv",
    "pupils": "pupil_positions.csv",
    "annotations": "annotations.csv",
}


@dataclass(frozen=True)
class Recording:
    format: str
    """The module in this package that reads it."""
    path: Path
    files: dict[str, Path]
    """By their part in the recording; for Glasses 2, as `1/live`."""
    videos: dict[str, Path] = field(default_factory=dict)

    @property
    def reader(self) -> Any:
        """A module with `read(found, recording)` and `check(found, recording)`."""
        return import_module(f"intraop.io.gaze.{self.format}")

    def metadata(self, part: str) -> dict[str, Any]:
        return read_metadata(self.files.get(part))


def read_metadata(path: Path | None) -> dict[str, Any]:
    """A JSON object. A recording is still of use when its metadata are missing or damaged."""
    if path:
        with suppress(InputError, msgspec.DecodeError, RecursionError):
            check_size(path)
            return msgspec.json.decode(read_text(path), type=dict)
    return {}


def nested(metadata: Any, *keys: str) -> Any:
    for key in keys:
        metadata = metadata.get(key) if isinstance(metadata, dict) else None
    return metadata


def locate(path: Path, wanted: str | None) -> tuple[Recording, str | None]:
    """The recording at a path, and the name that is still to be picked inside its file."""
    found = recordings_at(path)
    if len(found) == 1 and (not wanted or found[0].format not in {"glasses2", "glasses3"}):
        return found[0], wanted
    names = {place: _names(one) for place, one in enumerate(found)}
    return found[pick(names, wanted, GAZE_CHOICE, path)], None


def recordings_at(path: Path) -> list[Recording]:
    if not path.exists():
        raise InputError("there is no such file or folder. Check the path.", path)
    if not path.is_dir():
        return [_file_recording(path)]
    found = list(device_recordings(path))
    tables = [file for file in entries(path) if file.suffix.lower() in {*TABLE_SUFFIXES, ".xdf"}]
    if not found and len(tables) != 1:
        if inside(path, "gaze.pldata") or inside(path, "gaze ps1.raw"):
            raise InputError("this is a raw Pupil Labs recording. Export it as CSV.", path)
        raise InputError(
            "the folder holds no gazedata.gz, livedata.json.gz or Pupil Labs export. "
            "Name the recording's folder or its gaze file.",
            path,
        )
    return found or [_file_recording(tables[0])]


def device_recordings(folder: Path, depth: int = _DEPTH) -> Iterator[Recording]:
    """The recordings that are folders, at or below this one."""
    if found := folder_recording(folder):
        yield found
    elif gazes := _glasses3_gaze(folder):
        yield from map(_glasses3, gazes)
    elif depth:
        for child in entries(folder):
            if child.is_dir():
                yield from device_recordings(child, depth - 1)


def folder_recording(folder: Path) -> Recording | None:
    files = [file for file in entries(folder) if file.is_file()]
    if segments := [one for one in entries(folder / "segments") if one.name.isdigit()]:
        return _glasses2(folder, segments)
    if _packed(folder, "livedata.json"):
        return _glasses2(folder, [folder])
    marks = [file for file in files if file.suffix.lower() == ".g3"] or _glasses3_gaze(folder)
    if len(marks) == 1:
        return _glasses3(marks[0])
    exports = (inside(folder, name) for name in _PUPIL_GAZE) if files else ()
    return next((_pupil(file) for file in exports if file and _is_pupil(file)), None)


def _file_recording(path: Path) -> Recording:
    name, folder, opening = path.name.lower(), path.parent, _opening(path)
    if name.endswith(".xdf"):
        return Recording("xdf", path, {"gaze": path})
    if name.endswith("_physio.tsv.gz"):
        return _bids(path)
    if name.endswith(".g3") or _is_glasses3_gaze(opening):
        return _glasses3(path)
    if opening.startswith(b"{") and b'"ts"' in opening and "livedata" not in name:
        return Recording("glasses2", path, {"1/live": path})
    if folder.resolve().parent.name == "segments":
        folder = folder.resolve().parents[1]
    if path.suffix.lower() in TABLE_SUFFIXES:
        return _pupil(path) if _is_pupil(path) else Recording("table", path, {"gaze": path})
    if found := folder_recording(folder):
        return found
    raise InputError(
        "this is not a gaze recording that can be read. Give a Tobii Glasses folder, a Pro Lab or "
        "Pupil Labs export, an XDF file or a table.",
        path,
    )


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        opening = file.read(4000)
    with suppress(zlib.error):
        opening = zlib.decompressobj(31).decompress(opening, 4000)
    return opening.removeprefix(b"\xef\xbb\xbf").lstrip()


def _is_pupil(path: Path) -> bool:
    opening = _opening(path).replace(b"\0", b"").lower()
    return b"norm_pos_x" in opening or (b"timestamp [ns]" in opening and b"gaze x" in opening)


def _packed(folder: Path, name: str) -> Path | None:
    return inside(folder, f"{name}.gz") or inside(folder, name)


def _present(files: dict[str, Path | None]) -> dict[str, Path]:
    return {part: file for part, file in files.items() if file}


def _glasses3_gaze(folder: Path) -> list[Path]:
    """The gaze files in a folder, under whatever names."""
    return [
        file
        for file in entries(folder)
        if file.suffix.lower() in {".gz", ".json", ".jsonl", ""} and file.is_file()
        if file.stem.lower() == "gazedata" or _is_glasses3_gaze(_opening(file))
    ]


def _is_glasses3_gaze(opening: bytes) -> bool:
    return opening.startswith(b"{") and bool(re.search(rb'"type": ?"gaze"|"gaze2d"', opening))


def _glasses3(mark: Path) -> Recording:
    """From recording.g3 or the gaze file. Files renamed alike (`p1_gazedata.gz`) stay together."""
    folder, is_manifest = mark.parent, mark.suffix.lower() == ".g3"
    before, word, after = mark.stem.lower().partition("recording" if is_manifest else "gazedata")
    before = before if word else f"{before}_"
    # The usual names belong to a renamed file only if the folder holds no other recording.
    gazes = _glasses3_gaze(folder)
    alone = len(gazes) <= 1 and (is_manifest or mark in gazes)

    def part(stem: str, suffix: str = "", stated: object = None) -> Path | None:
        alike = _packed(folder, f"{before}{stem}{after}{suffix}")
        if not alone:
            return alike
        return inside(folder, str(stated or "")) or alike or _packed(folder, stem + suffix)

    manifest = mark if is_manifest else part("recording", ".g3")
    named = read_metadata(manifest)
    files = {
        key: part(stem, "", nested(named, key, "file")) for key, stem in _GLASSES3_FILES.items()
    }
    gaze = (files["gaze"] or (gazes[0] if alone and gazes else None)) if is_manifest else mark
    video = part("scenevideo", ".mp4", nested(named, "scenecamera", "file"))
    video = video or inside(folder, f"{(gaze or mark).stem}.mp4")
    files |= {"manifest": manifest, "gaze": gaze}
    return Recording("glasses3", folder if alone else mark, _present(files), _present({"1": video}))


def _glasses2(folder: Path, segments: list[Path]) -> Recording:
    files = {"manifest": inside(folder, "recording.json")}
    videos = {}
    for number, segment in enumerate(segments, 1):
        files |= {f"{number}/{key}": _packed(segment, n) for key, n in _GLASSES2_FILES.items()}
        videos[str(number)] = inside(segment, "fullstream.mp4")
    return Recording("glasses2", folder, _present(files), _present(videos))


def _pupil(gaze: Path) -> Recording:
    if gaze.name.lower() not in _PUPIL_GAZE:  # renamed, so the files beside it may be another's
        return Recording("pupil_labs", gaze, {"gaze": gaze})
    folder = gaze.parent
    files = {"gaze": gaze} | {part: inside(folder, name) for part, name in _PUPIL_FILES.items()}
    videos = [file for file in entries(folder) if file.suffix.lower() == ".mp4"]
    video = inside(folder, "world.mp4") or (videos[0] if len(videos) == 1 else None)
    return Recording("pupil_labs", folder, _present(files), _present({"1": video}))


def _bids(path: Path) -> Recording:
    """With the run's other physio files, by the end of their names, and all their sidecars."""

    def run_of(file: Path) -> dict[str, str]:
        return parts(file)[0] | {"recording": ""}

    files = {
        f"recording-{parts(file)[0].get('recording')}_{kind}": file
        for file in entries(path.parent)
        for kind in ("physio", "physioevents")
        if parts(file)[1] == f"{kind}.tsv.gz" and run_of(file) == run_of(path)
    }
    endings = ("physio.json", "physioevents.json", "events.json")
    sidecars = [one for file in files.values() for end in endings for one in inherited(file, end)]
    return Recording("bids", path, files | {str(one): one for one in sidecars})


def _names(found: Recording) -> list[str]:
    manifest = found.metadata("manifest")
    typed = [manifest.get("name"), nested(manifest, "rec_info", "Name")]
    return [found.path.resolve().name, *(name for name in typed if isinstance(name, str))]
