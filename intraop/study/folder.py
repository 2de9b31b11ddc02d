"""What the user wrote in a study folder, read and checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TypeVar

from intraop.datamodel.errors import InputError
from intraop.datamodel.questionnaires import SurgTlx
from intraop.datamodel.sessions import SessionRow, SyncPoint
from intraop.datamodel.settings.study import Settings
from intraop.io.alignment_decisions import Marked, read_known_points, read_monitor_corners
from intraop.io.eeg_decisions import read_eeg_decisions
from intraop.io.events import read_events
from intraop.io.filenames import find_file, find_table
from intraop.io.questionnaires import read_surg_tlx, read_utility
from intraop.io.sessions import read_sessions
from intraop.io.settings import read_settings
from intraop.io.sync_points import read_sync_points
from intraop.study.study_annotations import Annotations, read_study_annotations
from intraop.workload.instructions import is_named

T = TypeVar("T")

_STUDY_FILES = ["surg_tlx", "utility"]
_DECISION_FILES = [
    "sync_points",
    "channels",
    "components",
    "monitor_corners",
    "known_points",
    "clocks",
]


@dataclass
class StudyFolder:
    path: Path
    settings: Settings = field(default_factory=Settings)
    rows: list[SessionRow] = field(default_factory=list)
    sync_points: dict[str, list[SyncPoint]] = field(default_factory=dict)
    monitor_corners: Marked = field(default_factory=dict)
    known_points: Marked = field(default_factory=dict)
    surg_tlx: dict[str, SurgTlx] = field(default_factory=dict)
    utility: dict[str, list[tuple[str, float]]] = field(default_factory=dict)
    annotations: Annotations | None = None
    faults: list[InputError] = field(default_factory=list)
    """Everything that could not be read. What it would have given stands at its default."""

    def attempt(self, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except InputError as error:
            self.faults.append(error)
            return None

    def read_table(self, stem: str, read: Callable[[Path], T]) -> T | None:
        path = self.attempt(lambda: find_table(self.path / stem))
        return self.attempt(lambda: read(path)) if path else None


def read_study_folder(path: Path, settings: Settings | None = None) -> StudyFolder:
    """Read as much as can be read, so that every fault is found in one go."""
    if path.name.lower() in {"study.toml", "sessions.csv"} and path.is_file():
        path = path.parent
    if not find_table(path / "sessions"):
        found = "it has no sessions.csv" if path.is_dir() else "there is no such folder"
        raise InputError(f"{found}. Name a study folder, or start one with `intraop init`.", path)
    folder = StudyFolder(path.resolve())
    if settings is None:
        settings = folder.attempt(lambda: _settings(folder.path))
    folder.settings = settings or Settings()
    folder.rows, faults = folder.read_table("sessions", read_sessions) or ([], [])
    folder.faults += faults
    if not folder.rows:
        return folder

    names = [row.session for row in folder.rows]
    decisions = folder.path / "decisions"
    if folder.attempt(lambda: read_eeg_decisions(decisions, "", names)):
        for name in names:
            folder.attempt(partial(read_eeg_decisions, decisions, name))
    folder.faults += _misnamed(folder.path, _STUDY_FILES)
    folder.faults += _misnamed(decisions, _DECISION_FILES)
    folder.attempt(lambda: _check_instruction_labels(folder))
    for stem, read in (
        ("monitor_corners", read_monitor_corners),
        ("known_points", read_known_points),
    ):
        marked = folder.read_table(f"decisions/{stem}", partial(read, sessions=names))
        setattr(folder, stem, marked or {})
    points = folder.read_table("decisions/sync_points", lambda file: read_sync_points(file, names))
    folder.sync_points = points or {}
    if settings:  # the questionnaires cannot be checked without their scales
        answers = folder.read_table(
            "surg_tlx", lambda f: read_surg_tlx(f, settings.surg_tlx, names)
        )
        folder.surg_tlx = answers or {}
        rated = folder.read_table("utility", lambda f: read_utility(f, settings.utility, names))
        for session, phase, rating in [] if rated is None else rated.to_numpy():
            folder.utility.setdefault(session, []).append((phase, rating))
    if folder.settings.annotations.reference:
        folder.annotations = folder.attempt(lambda: read_study_annotations(folder.path))
    return folder


def _misnamed(folder: Path, stems: list[str]) -> Iterator[InputError]:
    """Tables that would be passed over, though their names are nearly those of absent ones."""
    try:
        absent = [stem for stem in stems if not find_table(folder / stem)]
    except InputError:  # reported when that table is read
        return
    for path in sorted(folder.glob("[!.~]*.*")):
        typed = path.name.lower().split(".")[0]
        near = get_close_matches(typed, absent, n=1, cutoff=0.85)
        if near and path.suffix.lower() in {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"}:
            yield InputError(f"it is not read. Save it as {near[0]}.csv, or move it away.", path)


def _check_instruction_labels(folder: StudyFolder) -> None:
    """A misspelt label would count as no instruction."""
    labels = folder.settings.events.instructions or ()
    names: set[str] = set()
    for path in {row.events for row in folder.rows if row.events and labels}:
        try:
            names |= set(read_events(path)["event"])
        except InputError:  # reported with its session, and it may hold the label
            return
    for label in labels:
        if names and not is_named(names, [label]).any():
            raise InputError(
                f"[events] instructions has '{label}', which no session's events have. "
                "Correct or remove it."
            )


def _settings(folder: Path) -> Settings:
    # Notepad adds .txt, and Windows hides it.
    path = find_file(folder / "study", [".toml", ".toml.txt"])
    return read_settings(path) if path else Settings()
