"""The grid that opens the report: each session's streams at a glance."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from intraop.datamodel.results import Results
from intraop.datamodel.sessions import STREAMS

_HEADINGS = {"eeg": "EEG", "gaze": "Gaze", "assistant_gaze": "Assistant's gaze", "video": "Video"}
_GOOD_SHARE, _FAIR_SHARE = 0.8, 0.5


@dataclass(frozen=True)
class Cell:
    grade: str
    share: float
    headline: str
    facts: str
    note: str


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[tuple[str, list[Cell | None]]]
    notes: list[str]
    """The cells' notes, each once: most sessions have the same."""


def quality_grid(results: Results) -> Grid:
    quality = results.tables["quality"]
    streams = sorted(set(quality["stream"]), key=lambda s: (s == "video", STREAMS.index(s)))
    failed = {(problem.session, problem.stream) for problem in results.problems}
    cells = {
        (row["session"], row["stream"]): _cell(row, (row["session"], row["stream"]) in failed)
        for row in quality.to_dict("records")
    }
    rows = [(s.session, [cells.get((s.session, x)) for x in streams]) for s in results.sessions]
    notes = list(dict.fromkeys(cell.note for cell in cells.values() if cell.note))
    return Grid([_HEADINGS[stream] for stream in streams], rows, notes)


def _cell(row: dict[Any, Any], failed: bool) -> Cell:
    if pd.isna(row["usable_s"]):
        return Cell("poor", 0.0, "Failed", "", row["note"])
    share, facts = 1 - row["lost_share"], []
    if row["stream"] == "eeg":
        facts.append(f"interpolated: {row['interpolated'] or 'none'}")
        facts.append(f"ICs removed: {row['removed_components']:.0f}")
        if row["borderline_components"]:
            facts.append(f"borderline: {row['borderline_components']:.0f}")
    elif row["stream"] != "video":
        facts.append(f"lost: {row['lost_share']:.1%}")
        if pd.notna(row["on_screen_share"]):
            facts.append(f"on a monitor: {row['on_screen_share']:.0%}")
    grade = "poor" if failed or share < _FAIR_SHARE else "fair" if share < _GOOD_SHARE else "good"
    headline = f"{row['usable_s'] / 60:.1f} of {row['recorded_s'] / 60:.1f} min usable"
    return Cell(grade, share, headline, " · ".join(facts), row["note"])
