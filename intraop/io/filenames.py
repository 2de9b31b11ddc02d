"""File names: those that users give their files, and those made from their labels."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from intraop.datamodel.errors import InputError


def find_file(stem: Path, suffixes: Sequence[str]) -> Path | None:
    """The one file with this stem and one of the suffixes, in any letter case."""
    names = {f"{stem.name}{suffix}" for suffix in suffixes}
    found = sorted(p for p in stem.parent.glob("*") if p.name.lower().replace("-", "_") in names)
    if len(found) > 1:
        listed = " and ".join(path.name for path in found)
        raise InputError(f"it holds both {listed}. Keep the one that is current.", stem.parent)
    return found[0] if found else None


def find_table(stem: Path) -> Path | None:
    return find_file(stem, [".csv", ".tsv", ".xlsx"])


def safe_stem(label: str) -> str:
    """A name that is safe on every file system, and differs when the labels differ."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", label.lower())[:48].strip("_-")
    reserved = re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d|", plain)  # devices on Windows
    if plain == label and not reserved:
        return plain
    return f"{plain}+{hashlib.sha256(label.encode()).hexdigest()[:8]}".lstrip("+")
