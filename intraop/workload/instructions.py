"""Verbal instructions to the camera assistant, from a table of events."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.measure import Measure
from intraop.datamodel.names import name_key

UNITS = {"instructions": "count", "instruction_rate": "1/min"}


def is_named(names: Iterable[str], labels: Sequence[str]) -> np.ndarray:
    patterns = [re.escape(name_key(label)).replace(r"\*", ".*") for label in labels]
    pattern = re.compile("|".join(patterns))
    return np.array([bool(pattern.fullmatch(name_key(name))) for name in names], dtype=bool)


def require_during(times_s: pd.Series, session: Intervals) -> None:
    """Refuse events that all miss the session: they would count as no instruction at all."""
    if len(times_s) and session and not session.contains(times_s).any():
        raise InputError(
            f"no event lies within the session, which spans {session.starts_s[0]:g} to "
            f"{session.ends_s[-1]:g} s. Give times since the recording began, not times of day."
        )


def instruction_times_s(events: pd.DataFrame, labels: Sequence[str] | None = None) -> np.ndarray:
    """When the events with these labels happened; `*` in a label stands for any text.

    By default they are the events with "instruction" in their name. Without any such event it is
    unknown whether there were no instructions or they go by other names, so that is refused.
    """
    chosen = is_named(events["event"], labels or ["*instruction*"])
    if labels is None and len(events) and not chosen.any():
        raise InputError(
            "no event is named 'instruction'. Say which events are verbal instructions in "
            'study.toml: [events] instructions = ["left", "zoom*"], or ["*"] for all of them.'
        )
    return events["time_s"].to_numpy(float)[chosen]


def instruction_measures(times_s: np.ndarray, within: Intervals) -> list[Measure]:
    """The count of instructions in `within`, and their rate if its length is known."""
    count, length_s = float(within.contains(times_s).sum()), within.total_s
    if not 0 < length_s < np.inf:
        reason = "the length of the session is unknown"
        return [
            Measure("instructions", count, UNITS["instructions"], np.nan),
            Measure.empty("instruction_rate", UNITS["instruction_rate"], reason),
        ]
    values = {"instructions": count, "instruction_rate": 60 * count / length_s}
    return [Measure(name, value, UNITS[name], length_s) for name, value in values.items()]
