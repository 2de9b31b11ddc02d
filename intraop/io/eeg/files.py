"""Which files make up an EEG recording."""

import re
from contextlib import suppress
from pathlib import Path

from intraop.datamodel.errors import InputError
from intraop.io.bids.layout import inherited
from intraop.io.eeg.vhdr import companion, read_sections
from intraop.io.folders import below, entries, inside

_HEADERS = (".vhdr", ".edf", ".bdf", ".set", ".fif", ".fif.gz", ".xdf")
_HEADER_OF = {".eeg": ".vhdr", ".dat": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}
_SIDECARS = ("eeg.json", "channels.tsv", "electrodes.tsv", "coordsystem.json")
_SPLIT = re.compile(r"(-\d+(?=\.fif)|_split-\d+)", re.IGNORECASE)


def is_header(path: Path) -> bool:
    """Whether this is the file by which a recording is known: not a later part of a FIF."""
    name = path.name.lower()
    return name.endswith(_HEADERS) and (".fif" not in name or _fif_parts(path)[0] == path)


def header_of(path: Path) -> Path:
    """The header that a folder or a companion file leads to."""
    if not path.exists():
        raise InputError("there is no such file or folder. Check the path.", path)
    if path.is_dir():
        headers = [file for file in below(path, depth=3) if is_header(file)]
        if len(headers) != 1:
            found = f"the folder holds {len(headers) or 'no'} EEG recordings"
            raise InputError(f"{found}. Name the recording's own file.", path)
        return headers[0]
    if path.name.lower().endswith(_HEADERS):
        return path
    if suffix := _HEADER_OF.get(path.suffix.lower()):
        if header := inside(path.parent, path.stem + suffix):
            return header
        raise InputError(f"its {suffix} header is missing. Copy it into the same folder.", path)
    kinds = "BrainVision (.vhdr), .edf, .bdf, EEGLAB (.set), .fif or .xdf"
    raise InputError(f"this kind of file is not read as EEG. Give {kinds}.", path)


def eeg_files(path: Path | str) -> list[Path]:
    """Every file whose content can change what `read_eeg` returns, the header first."""
    header = header_of(Path(path))
    files: list[Path | None] = [header, *location_files(header)]
    suffix = header.suffix.lower()
    if suffix == ".vhdr":
        with suppress(InputError):  # reading says what is wrong
            common = read_sections(header).get("common infos", {})
            files += [companion(header, common, key)[0] for key in ("datafile", "markerfile")]
    elif suffix == ".set":
        own = inside(header.parent, f"{header.stem}.fdt")
        others = [file for file in entries(header.parent) if file.suffix.lower() == ".fdt"]
        files += [own] if own else others
    elif ".fif" in header.name.lower():
        files += _fif_parts(header)
    files += [file for ending in _SIDECARS for file in inherited(header, ending, free="space")]
    return [file for file in dict.fromkeys(files) if file]


def location_files(header: Path) -> list[Path]:
    """The .locs files that may name a recording's channels: its own stem's, else all beside it."""
    beside = [file for file in entries(header.parent) if file.suffix.lower() in {".locs", ".loc"}]
    return [file for file in beside if file.stem == header.stem] or beside


def _fif_parts(path: Path) -> list[Path]:
    """MNE names parts `a.fif, a-1.fif`, or `a_split-01_eeg.fif, a_split-02_eeg.fif`."""
    whole = _SPLIT.sub("", path.name)
    parts = [file for file in entries(path.parent) if _SPLIT.sub("", file.name) == whole]
    if "_split-" not in path.name and path.with_name(whole) not in parts:
        return [path, *(f for f in entries(path.parent) if f.name.startswith(f"{path.stem}-"))]
    return sorted(parts, key=lambda file: file.name != whole) or [path]
