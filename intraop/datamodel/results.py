"""What a run finds: for each session, and for the study."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from intraop.datamodel.centre_bias import CentreBias
from intraop.datamodel.errors import InputError
from intraop.datamodel.settings.study import Settings

METRIC_COLUMNS = [
    *("session", "pair", "condition", "phase"),
    *("metric", "value", "unit", "valid_s", "note"),
]
SYNC_COLUMNS = [
    *("session", "stream", "segment", "method"),
    *("offset_s", "drift_ppm", "error_s", "start_s", "end_s", "note"),
]
QUALITY_COLUMNS = [
    *("session", "stream", "recorded_s", "usable_s", "lost_share", "interpolated"),
    *("removed_components", "borderline_components", "on_screen_share", "note"),
]
EXCLUSION_COLUMNS = ["session", "pair", "stream", "phase", "metric", "reason"]


@dataclass(frozen=True)
class Problem:
    """Something that was asked for and failed. `reason` is shareable; `message` is not."""

    session: str
    stream: str
    reason: str
    message: str = ""
    """The whole error, with its file and any text quoted from it."""

    @classmethod
    def from_error(cls, session: str, stream: str, error: Exception) -> "Problem":
        if isinstance(error, InputError):
            return cls(session, stream, _shareable(stream, error), str(error))
        if isinstance(error, OSError):
            reason = f"a file could not be read or written ({error.strerror or 'no cause given'})."
            return cls(session, stream, reason, f"{reason} {error}")
        if isinstance(error, MemoryError):
            return cls(session, stream, *["memory ran out. Run again with --jobs 1."] * 2)
        reason = f"an unexpected {type(error).__name__}. Run with --verbose to see where."
        return cls(session, stream, reason, f"{reason} {error}")

    def __str__(self) -> str:
        place = ", ".join(part for part in (self.session, self.stream) if part)
        return ": ".join(part for part in (place, self.message or self.reason) if part)


def _shareable(stream: str, error: InputError) -> str:
    """An error in a table quotes its cells, which may be people's names or dates."""
    row = re.search(r"\brow \d+", error.reason)
    if not (row or (error.path and stream in ("phases", "events", "prediction"))):
        return error.reason
    where = f" at {row[0]}" if row else ""
    return f"its input was refused{where}. `intraop run` prints the file and the cause."


@dataclass
class SessionResult:
    """One session's share of the results. It holds no signals, so it is small."""

    session: str
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Its rows of each table in the results folder, by the table's name."""
    details: dict[str, Any] = field(default_factory=dict)
    """What its figures are drawn from."""
    problems: list[Problem] = field(default_factory=list)
    input_digests: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Results:
    """Everything in the results folder, as data."""

    settings: Settings
    reference: str | None
    tables: dict[str, pd.DataFrame]
    """By the name of the CSV file: `metrics`, `comparisons`, `models`, ..."""
    sessions: list[SessionResult]
    problems: list[Problem]
    methods: dict[str, str]
    """Paragraphs of the methods text, by heading."""
    centre_bias: dict[str, CentreBias]
    """All sessions' fixations together, by condition."""
