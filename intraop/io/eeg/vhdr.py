"""The text files of a BrainVision recording, and the files that they name."""

import re
from pathlib import Path

from intraop.datamodel.errors import InputError
from intraop.io.folders import inside
from intraop.io.limits import check_size
from intraop.io.tables import read_text

Sections = dict[str, dict[str, str]]
_COMPANIONS = {"datafile": ("data", [".eeg", ".dat"]), "markerfile": ("marker", [".vmrk"])}


def read_sections(path: Path) -> Sections:
    """Each section's `key=value` lines, with section names and keys in lower case."""
    check_size(path)
    sections: Sections = {}
    # configparser refuses the free text that recorders put under [Comment].
    section: dict[str, str] = {}
    for line in map(str.strip, read_text(path).splitlines()):
        if title := re.fullmatch(r"\[(.+)\]", line):
            section = sections.setdefault(title[1].lower(), {})
        elif "=" in line and not line.startswith(";"):
            key, value = line.split("=", 1)
            # A repeated marker number must not hide the earlier marker.
            key = key.strip().lower()
            section[f"{key}+{len(section)}" if key in section else key] = value.strip()
    return sections


def companion(header: Path, common: dict[str, str], key: str) -> tuple[Path | None, list[str]]:
    """The data or marker file, and a note if it is not the one that the header names."""
    kind, suffixes = _COMPANIONS[key]
    stated = common.get(key, "").replace("$b", header.stem)
    named = inside(header.parent, stated)
    usual = [Path(stated).suffix] if named else [Path(stated).suffix, *suffixes]
    alike = (inside(header.parent, header.stem + suffix) for suffix in usual if suffix)
    own = next(filter(None, alike), None)
    if named and own and not named.samefile(own):
        raise InputError(
            f"the header names another recording's {kind} file, while one with its own name "
            "lies beside it. Correct DataFile and MarkerFile in the header.",
            f"{header} (names {named.name}, beside {own.name})",
        )
    if named or not own:
        return named, []
    return own, [
        f"The {kind} file that the header names is gone, so the one with the header's own name "
        "was read."
    ]
