"""Names, sidecars and tables, as BIDS has them."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.io.folders import entries
from intraop.io.limits import check_size
from intraop.io.tables import read_text, without_formulas

BIDS_VERSION = "1.11.1"
DESCRIPTION = "dataset_description.json"
TASK = "surgery"
_NAME = re.compile(r"((?:[a-z]+-[A-Za-z0-9+]+_)*)([a-z]+\..+)")
_LEVELS = 4  # the data type's folder, the session's, the subject's and the root


def parts(path: Path) -> tuple[dict[str, str], str]:
    """`sub-1_run-2_eeg.edf` is `({"sub": "1", "run": "2"}, "eeg.edf")`."""
    match = _NAME.fullmatch(path.name)
    if not match:
        return {}, ""
    return dict(pair.split("-") for pair in match[1].split("_") if pair), match[2]


def named(stem: Path, ending: str) -> Path:
    return stem.with_name(f"{stem.name}_{ending}")


def inherited(path: Path, ending: str, *, free: str = "") -> list[Path]:
    """The files with this ending that describe a recording, the most specific last.

    They may have any value of the entity `free`.
    """
    own, folders = parts(path)[0], list(path.absolute().parents[:_LEVELS])
    if "sub" not in own:
        return []
    depth = next((n for n, one in enumerate(folders) if (one / DESCRIPTION).is_file()), 0)
    found = []
    for folder in folders[depth::-1]:
        files = [file for file in entries(folder) if parts(file)[1] == ending]
        found += [
            file
            for file in sorted(files, key=lambda file: len(parts(file)[0]))
            if all(key == free or own.get(key) == label for key, label in parts(file)[0].items())
        ]
    return found


def sidecar(path: Path, ending: str) -> dict[str, Any]:
    """A recording's metadata, in which a more specific file overrides a more general one."""
    return {key: v for file in inherited(path, ending) for key, v in read_json(file).items()}


def read_json(path: Path) -> dict[str, Any]:
    check_size(path)
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InputError("this sidecar is not a JSON object. Correct it, or copy it again.", path)
    return content


def write_json(content: Mapping[str, Any], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = without_formulas(table).replace("", None)
    cells.to_csv(path, sep="\t", na_rep="n/a", index=False, lineterminator="\n")
