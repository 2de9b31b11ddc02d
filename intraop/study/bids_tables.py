"""The study that an exported data set carries, for what BIDS has no place for."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from intraop.datamodel.names import name_key
from intraop.datamodel.questionnaires import DIMENSIONS
from intraop.datamodel.settings.study import Settings
from intraop.io.bids.events import INSTRUCTION
from intraop.io.clocks import clock_table
from intraop.io.settings import settings_text
from intraop.io.tables import write_csv
from intraop.study.bids_session import SessionExport

STUDY_FOLDER = Path("code/intraop")
# The other sections are about files that are not exported, and can hold paths and free text.
_SECTIONS = {"protocol", "seed", "design", "eeg", "gaze", "surg_tlx", "utility"}

Row = dict[str, Any]


def write_study_tables(folder: Path, settings: Settings, exports: Sequence[SessionExport]) -> None:
    write_csv(pd.DataFrame([_session(one, folder) for one in exports]), folder / "sessions.csv")
    kept = settings.model_dump(include=_SECTIONS, exclude_defaults=True)
    if settings.phases.aliases:  # a phase named here may be rated, though a session lacks it
        kept["phases"] = {"aliases": dict.fromkeys(settings.phases.aliases, ())}
    (folder / "study.toml").write_text(settings_text(kept), encoding="utf-8")
    clocks = clock_table({one.plan.row.session: one.clocks for one in exports})
    if len(clocks):
        write_csv(clocks, folder / "decisions/clocks.csv")
    for name, rows_of in {
        "surg_tlx": _surg_tlx,
        "utility": _utility,
        "decisions/channels": _channels,
        "decisions/components": _components,
    }.items():
        rows = [{"session": one.plan.row.session} | row for one in exports for row in rows_of(one)]
        if rows:
            write_csv(pd.DataFrame(rows), folder / f"{name}.csv")


def _session(export: SessionExport, folder: Path) -> Row:
    own = export.plan.row
    row = {name: getattr(own, name) for name in ("session", "pair", "condition", "order")}
    row["surgeon"] = f"surgeon {int(export.subjects['surgeon'])}" if own.surgeon else ""
    row |= {s: Path(os.path.relpath(path, folder)).as_posix() for s, path in export.files.items()}
    events = pd.DataFrame({"time_s": export.instructions_s, "event": INSTRUCTION})
    for kind, clock in export.typed_in.items():
        row |= {kind: f"{kind}/ses-{export.label}.csv", f"{kind}_clock": clock}
        write_csv(export.phases if kind == "phases" else events, folder / row[kind])
    return row


def _surg_tlx(export: SessionExport) -> Iterator[Row]:
    if answers := export.plan.surg_tlx:
        weights = zip(DIMENSIONS, answers.weights or (), strict=False)
        ratings = dict(zip(DIMENSIONS, answers.ratings, strict=True))
        yield ratings | {f"{name}_weight": weight for name, weight in weights}


def _utility(export: SessionExport) -> Iterator[Row]:
    aliases = export.plan.settings.phases.aliases
    names = {name_key(other): phase for phase, others in aliases.items() for other in others}
    for phase, rating in export.plan.utility:
        yield {"phase": names.get(name_key(phase), phase), "rating": rating}


def _channels(export: SessionExport) -> Iterator[Row]:
    decisions = export.plan.eeg_decisions
    yield from ({"channel": name, "action": "remove"} for name in decisions.bad_channels)
    yield from ({"channel": name, "action": "keep"} for name in decisions.good_channels)


def _components(export: SessionExport) -> Iterator[Row]:
    for one in export.plan.eeg_decisions.components:
        yield {"action": one.action, "map": " ".join(f"{n}={w!r}" for n, w in one.weights)}
