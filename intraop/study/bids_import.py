"""A study's first tables, from a BIDS data set."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from intraop import io
from intraop.datamodel.clocks import Clock
from intraop.datamodel.errors import InputError
from intraop.io.atomic import replacing
from intraop.io.bids.events import read_events
from intraop.io.bids.layout import DESCRIPTION, inherited, parts, sidecar
from intraop.io.clocks import Clocks, clock_table
from intraop.io.discover.grouping import COLUMNS
from intraop.io.filenames import find_table
from intraop.io.folders import below, entries
from intraop.io.gaze.bids import onset_clock
from intraop.io.limits import damaged
from intraop.io.tables import read_table, read_text, write_csv
from intraop.study.bids_tables import STUDY_FOLDER

_EEG_ENDINGS = ["eeg.vhdr", "eeg.edf", "eeg.bdf", "eeg.set"]

Files = dict[str, pd.DataFrame | str]
"""Tables and text, by their place in the study."""


def bids_root(folder: Path) -> Path | None:
    """The folder if it is a data set, or else the one data set that is all the data it holds."""
    inner = [path for path in entries(folder) if path.is_dir() and path.name != "decisions"]
    return next((p for p in [folder, *inner[:1] * (len(inner) == 1)] if _is_root(p)), None)


def draft_from_bids(root: Path, study: Path) -> pd.DataFrame:
    """Write the study's other files, and return its sessions. Nothing is ever replaced."""
    carried = find_table(root / STUDY_FOLDER / "sessions")
    sessions, files = _carried(carried, study) if carried else _drafted(root, study)
    for name in files:
        if existing := find_table((study / name).with_suffix("")) or (study / name).exists():
            path = study / name if existing is True else existing
            raise InputError("the data set has its own version of this file. Move it away.", path)
    for name, content in files.items():
        if isinstance(content, str):
            with replacing(study / name) as partial:
                partial.write_text(content, encoding="utf-8", newline="")
        else:
            write_csv(content, study / name)
    return sessions


def _is_root(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file() and any(folder.glob("sub-*"))


def _carried(table: Path, study: Path) -> tuple[pd.DataFrame, Files]:
    """The study that `export_bids` put into the data set."""
    folder, sessions = table.parent, read_table(table, ["session"]).cells.reset_index(drop=True)
    for stream in sessions.columns.intersection(["eeg", "gaze", "assistant_gaze"]):
        sessions[stream] = [cell and _cell(folder / cell, study) for cell in sessions[stream]]
    paths = [
        *(path for name in ("phases", "events", "decisions") for path in entries(folder / name)),
        *(folder / name for name in ("study.toml", "surg_tlx.csv", "utility.csv")),
    ]
    return sessions, {p.relative_to(folder).as_posix(): read_text(p) for p in paths if p.is_file()}


def _drafted(root: Path, study: Path) -> tuple[pd.DataFrame, Files]:
    """A session for each EEG or eye-tracking recording. Those of one run share a session."""
    runs: dict[str, dict[str, Path]] = {}
    for stream, path in _recordings(root):
        name = "_".join(f"{k}-{v}" for k, v in parts(path)[0].items() if k != "recording")
        runs.setdefault(name, {}).setdefault(stream, path)
    rows, clocks = [], {}
    files: Files = {}
    for number, (name, paths) in enumerate(runs.items(), start=1):
        # Session names appear in results, and a long number may be a date or a patient's.
        session = f"op{number:02}" if re.search(r"\d{6}", name) else name
        row = {"session": session} | {s: _cell(path, study) for s, path in paths.items()}
        row |= _design(next(iter(paths.values())))
        try:
            clocks[session] = _clocks(paths)
            for kind, table in _typed(paths).items():
                clock = "eeg" if "eeg" in paths else "gaze"
                row |= {kind: f"{kind}/{session}.csv", f"{kind}_clock": clock}
                files[row[kind]] = table
        except InputError as error:
            row["remark"] = f"Its events were not taken as phases: {error.reason}"
        rows.append(row)
    if any(clocks.values()):
        files["decisions/clocks.csv"] = clock_table(clocks)
    table = pd.DataFrame(rows)
    columns = list(dict.fromkeys([*COLUMNS, *table]))
    return table.fillna("").reindex(columns=columns, fill_value=""), files


def _recordings(root: Path) -> Iterator[tuple[str, Path]]:
    for subject in entries(root):
        for path in below(subject, depth=2) if subject.name.startswith("sub-") else ():
            entities, ending = parts(path)
            if "sub" in entities and ending in _EEG_ENDINGS:
                yield "eeg", path
            elif ending == "physio.tsv.gz" and _tracks_eyes(path):
                yield "gaze", path


def _tracks_eyes(path: Path) -> bool:
    return sidecar(path, "physio.json").get("PhysioType") == "eyetrack"


def _design(path: Path) -> dict[str, str]:
    """The subject, and what its sessions.tsv says of the comparison."""
    entities = parts(path)[0]
    design = {"surgeon": f"sub-{entities['sub']}"}
    for file in inherited(path, "sessions.tsv")[-1:] if "ses" in entities else ():
        cells = read_table(file, ["session_id"]).cells
        for own in cells[cells["session_id"] == f"ses-{entities['ses']}"].to_dict("records"):
            if own.get("role") == "assistant":  # the operation is compared through its surgeon
                return {}
            design |= {
                k: own[k] for k in ("pair", "condition", "order") if own.get(k, "n/a") != "n/a"
            }
    return design


def _clocks(paths: dict[str, Path]) -> Clocks:
    """StartTime ties eye tracking to the EEG in its own folder, if that has no pause."""
    if len(paths) < 2 or paths["gaze"].parent != paths["eeg"].parent:
        return {}
    if len(io.read_eeg(paths["eeg"]).runs) > 1:
        return {}
    return {("gaze", "eeg"): _to_onsets(paths["gaze"])}


def _typed(paths: dict[str, Path]) -> dict[str, pd.DataFrame]:
    """The phases and the instructions: in the EEG's time, or without one in the gaze's."""
    files = inherited(paths.get("eeg") or paths["gaze"], "events.tsv")
    if not files:
        return {}
    clock = Clock.identity() if "eeg" in paths else _to_onsets(paths["gaze"]).inverse()
    found = read_events(files[-1], clock)
    typed = {kind: t for kind, t in zip(("phases", "events"), found, strict=True) if len(t)}
    if typed and "eeg" in paths:
        eeg = io.read_eeg(paths["eeg"])
        if len(eeg.valid) > 1:
            raise InputError("the EEG has pauses, and onsets may count them or not.")
    return typed


def _to_onsets(path: Path) -> Clock:
    with damaged(path, "gaze recording"):
        return onset_clock(path)


def _cell(path: Path, study: Path) -> str:
    """Relative to the study if it lies inside it. Links stay, since DataLad names data by them."""
    path, study = (Path(os.path.normpath(one.absolute())) for one in (path, study))
    return (path.relative_to(study) if path.is_relative_to(study) else path).as_posix()
