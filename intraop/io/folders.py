"""Finding the files of a recording, as they are after copying between systems."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information"}


def natural_key(path: Path) -> list[tuple[int, str]]:
    """Sorts 1, 2, 10."""
    parts = re.findall(r"([0-9]{0,30})([^0-9]*)", path.as_posix().casefold())
    return [(int(digits or -1), text) for digits, text in parts]


def entries(folder: Path) -> list[Path]:
    """A folder's content in natural order, without what operating systems hide there."""
    if not folder.is_dir():
        return []
    names = (n for n in os.listdir(folder) if n[0] not in ".~" and n not in _SYSTEM_FOLDERS)  # noqa: PTH208
    return sorted((folder / name for name in names), key=natural_key)


def below(folder: Path, depth: int) -> Iterator[Path]:
    """The files in a folder, and in its subfolders down to `depth` levels."""
    for path in entries(folder):
        if not path.is_dir():
            yield path
        elif depth:
            yield from below(path, depth - 1)


def inside(folder: Path, name: str) -> Path | None:
    """The file that a header names, in any letter case. A folder in `name` is never followed."""
    name = re.split(r"[/\\]", name)[-1]
    if not 0 < len(name.encode(errors="replace")) < 256:
        return None
    if (folder / name).is_file():
        return folder / name
    alike = (path for path in entries(folder) if path.name.casefold() == name.casefold())
    return next((path for path in alike if path.is_file()), None)
