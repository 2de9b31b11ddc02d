"""A study as a BIDS data set that is fit to share."""

import os
import re
import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.results import Problem
from intraop.datamodel.sessions import SessionRow
from intraop.io.atomic import PARTIAL_PREFIX
from intraop.io.bids.layout import BIDS_VERSION, DESCRIPTION, write_json, write_tsv
from intraop.study.bids_session import SessionExport
from intraop.study.bids_tables import STUDY_FOLDER, write_study_tables
from intraop.study.plan import CACHE_FOLDER
from intraop.study.study import Study

_README = f"""\
EEG and eye tracking of surgeons at work, exported by intraop.

Each subject is a surgeon or an assistant, and each session is one operation. The events give its
phases and the verbal instructions. Names, dates, free-text markers, video and audio were left out.

An EEG file holds its parts back to back: see RecordingParts in its sidecar. Eye tracking lies
beside the EEG if both ran without a pause on matched clocks. Otherwise it lies under beh/, with
events of its own, whose onsets are its timestamps less the first.

{STUDY_FOLDER.as_posix()}/ holds the settings, decisions, questionnaires and maps between clocks.
To compute the metrics again: intraop init my-study --recordings THIS_FOLDER
"""
_SESSION_COLUMNS = {
    "condition": "The condition that the operation was done under.",
    "pair": "Operations of one pair are compared with each other.",
    "order": "The operation's place within its pair.",
    "role": "Whether the subject was the surgeon or the assistant.",
}


def export_bids(
    study: Study | Path | str, folder: Path | str, progress: Progress = no_progress
) -> list[Problem]:
    """Write the study's EEG, eye tracking, phases and tables into a new or empty folder.

    The folder appears whole or not at all. Returns notes on what could not be carried over.
    """
    study = study if isinstance(study, Study) else Study.load(study)
    rows = [session.row for session in study]
    target = Path(folder).expanduser().resolve()
    _check_target(target, study.folder, rows)
    subjects, exports = _subjects(rows), []
    with _whole(target) as root:
        for number, (session, label) in enumerate(zip(study, _labels(rows), strict=True)):
            progress("Exporting sessions", number / len(rows))
            exports.append(SessionExport(session.plan, root, subjects[number], label))
            try:
                exports[-1].write(progress)
            except InputError as error:
                reason = f"session '{session.name}' cannot be exported: {error.reason}"
                raise InputError(reason, error.path) from None
        _describe(root, exports)
        write_study_tables(root / STUDY_FOLDER, study.settings, exports)
    return [note for export in exports for note in export.notes]


def _check_target(target: Path, study: Path, rows: Sequence[SessionRow]) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError("this exists already. Name a new or empty folder.", target)
    if os.path.ismount(target) or target == Path.cwd():
        raise InputError("this folder cannot be replaced. Name a new folder inside it.", target)
    paths = {getattr(row, stream).resolve() for row in rows for stream in row.streams}
    holders = {path if path.is_dir() else path.parent for path in paths}
    if (holders - {study, *study.parents}) & set(target.parents):
        raise InputError("this lies among recordings. Name a folder elsewhere.", target)
    if {study / "results", study / CACHE_FOLDER} & {target, *target.parents}:
        raise InputError("runs of the study write there. Name a folder elsewhere.", target)


@contextmanager
def _whole(target: Path) -> Iterator[Path]:
    partial = target.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}")
    partial.mkdir(parents=True)
    try:
        yield partial
        if target.exists():
            target.rmdir()
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _subjects(rows: Sequence[SessionRow]) -> list[dict[str, str]]:
    """Each session's subject labels by role. Surgeons have the numbers that results give them."""
    people = [
        (number, role, name_key(getattr(row, role)))
        for role in ("surgeon", "assistant")
        for number, row in enumerate(rows)
        if role == "surgeon" or row.assistant_gaze
    ]
    numbers: dict[object, int] = {}
    subjects: list[dict[str, str]] = [{} for _ in rows]
    for number, role, name in sorted(people, key=lambda person: not person[2]):
        subjects[number][role] = (
            f"{numbers.setdefault(name or (number, role), len(numbers) + 1):02}"
        )
    return subjects


def _labels(rows: Sequence[SessionRow]) -> list[str]:
    """The sessions' names in letters and digits, or numbers if that would confuse two."""
    labels = [re.sub(r"[^A-Za-z0-9]", "", row.session)[:40] for row in rows]
    if all(labels) and len({label.lower() for label in labels}) == len(labels):
        return labels
    return [f"{number:02}" for number in range(1, len(rows) + 1)]


def _describe(root: Path, exports: Sequence[SessionExport]) -> None:
    sessions = defaultdict(list)
    for export in exports:
        design = {name: getattr(export.plan.row, name) for name in ("condition", "pair", "order")}
        for role, subject in export.subjects.items():
            if (root / f"sub-{subject}" / f"ses-{export.label}").is_dir():
                row = {"session_id": f"ses-{export.label}", **design, "role": role}
                sessions[f"sub-{subject}"].append(row)
    if not sessions:
        raise InputError("the study has no EEG or gaze to export. List some in sessions.csv.")
    about = {name: {"Description": text} for name, text in _SESSION_COLUMNS.items()}
    for subject, own in sessions.items():
        write_tsv(pd.DataFrame(own), root / subject / f"{subject}_sessions.tsv")
        write_json(about, root / subject / f"{subject}_sessions.json")
    write_tsv(pd.DataFrame({"participant_id": sorted(sessions)}), root / "participants.tsv")
    description = {
        "Name": "EEG and eye tracking during surgery",
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "intraop", "Version": version("intraop")}],
    }
    write_json(description, root / DESCRIPTION)
    (root / "README").write_text(_README, encoding="utf-8")
