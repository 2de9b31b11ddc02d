"""Phases in a table: a row per stretch, a row per start or stop, or a row per frame."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.io.phases.boris import without_offset
from intraop.io.phases.stretches import Stretch, Switch, chosen_tier, paired
from intraop.io.tables import MissingColumnsError, Table, read_table, read_text
from intraop.io.times import boris_offset_s, seconds, time_headers

CHOLEC80_RATE_HZ = 25.0
_BRIEFEST_S = 0.2
_ALIASES = {
    "phase": ["phases", "phase_name", "surgical_phase", "behavior", "behaviour", "trial_type"],
    "start_s": time_headers("start", "start_time", "begin", "begin_time", "onset", "from"),
    "end_s": time_headers("end", "end_time", "stop", "stop_time", "finish", "to"),
    "duration_s": time_headers("duration"),
    "time_s": time_headers("time"),
    "frame": ["frames", "frame_number", "frame_id"],
}
_LAYOUTS = [["phase", "start_s"], ["phase", "time_s"], ["phase", "frame"]]
_LOOSE_NAMES = ["name", "label", "step", "annotation"]


def read_phase_table(
    path: Path, frame_rate_hz: float | None, tier: str | None
) -> tuple[list[Stretch], list[str]]:
    table = _table(path)
    if "frame" in table and "start_s" not in table:
        rate_hz = frame_rate_hz or CHOLEC80_RATE_HZ
        note = f"Phases were counted in frames, at {rate_hz:g} a second."
        return list(_by_frame(table, rate_hz)), [note]
    if table.text("observation_id").nunique() > 1:
        raise InputError("the table holds several observations. Export one operation at a time.")
    kind = table.text("status" if "status" in table else "behavior_type").str.upper()
    table = replace(table, cells=table.cells[kind != "POINT"])
    if table.headers["phase"] == "behavior":
        subject = chosen_tier(list(table.text("subject").unique()), tier, "subject")
        table = replace(table, cells=table.cells[table.text("subject") == subject])
    stretches = _by_stretch(table) if "start_s" in table else _by_switch(table, kind)
    return without_offset(stretches, boris_offset_s(table))


def _table(path: Path) -> Table:
    for layout in _LAYOUTS:
        with suppress(MissingColumnsError):
            return read_table(path, layout, _ALIASES)
    if path.suffix.lower() == ".txt":
        lines = pd.Series(read_text(path).splitlines(), dtype=str).str.strip()
        lines.index += 1
        lines = lines[lines != ""]
        cells = lines.str.extract(re.compile(r"^(?P<frame>\d+)\s+(?P<phase>\w+)$"))
        cells = cells[lines.str.lower().str.split().str.join(" ") != "frame phase"]
        if len(cells) and cells.notna().all(axis=None):
            return Table(cells, path)
    return read_table(path, ["phase", "start_s", "end_s"], _ALIASES | {"phase": _LOOSE_NAMES})


def _by_stretch(table: Table) -> list[Stretch]:
    names = table.text("phase")
    about = "phase '" + names + "'"
    start_s = seconds(table, "start_s", about=about)
    if "end_s" in table:
        end_s = seconds(table, "end_s", about=about)
    else:
        end_s = start_s + seconds(table, "duration_s", about=about)
    if 0 < end_s.max() < 1 and (end_s - start_s).max() < _BRIEFEST_S:
        raise InputError(
            f"no phase lasts {_BRIEFEST_S:g} s. A spreadsheet may have turned times into fractions "
            "of a day. Write seconds, or 00:01:01."
        )
    rows = zip(names.index, names, start_s, end_s, strict=True)
    # A row with only a remark in another column is no phase.
    return [Stretch(*row) for row in rows if row[1] or not np.isnan(row[2:]).all()]


def _by_switch(table: Table, kind: pd.Series) -> list[Stretch]:
    names, kind = table.text("phase"), kind[table.cells.index]
    time_s = seconds(table, "time_s", required=True, about="phase '" + names + "'")
    if (unknown := ~kind.isin(["START", "STOP", "END"])).any():
        row = unknown.idxmax()
        advice = "Give the columns phase, start_s and end_s."
        raise table.error(row, f"phase '{names[row]}' has a time but no end. {advice}")
    return paired(map(Switch, names.index, names, time_s, kind == "START"))


def _by_frame(table: Table, rate_hz: float) -> Iterator[Stretch]:
    """Each row lasts for the file's usual step. Frames that are left out belong to no phase."""
    labelled = pd.DataFrame(
        {"frame": table.numbers("frame", required=True), "phase": table.labels("phase")}
    )
    labelled = labelled.drop_duplicates().sort_values("frame", kind="stable")
    if labelled.empty:
        return
    if (twice := labelled.frame.duplicated()).any():
        row = twice.idxmax()
        reason = f"phase '{labelled.phase[row]}' overlaps another at the same frame. Keep one."
        raise table.error(row, reason)
    frames, names = labelled.frame.to_numpy(), labelled.phase.to_numpy()
    steps, same = np.diff(frames), names[1:] == names[:-1]
    if not same.any():
        reason = f"phase '{names[-1]}' has no end. List every frame, or give start_s and end_s."
        raise table.error(labelled.index[-1], reason)
    step = np.median(steps[same])
    joined = np.r_[steps <= 1.5 * step, False]
    ends = np.where(joined, np.roll(frames, -1), frames + step)
    lasts = np.flatnonzero(~(joined & np.r_[same, False]))
    for first, last in zip(np.r_[0, lasts[:-1] + 1], lasts, strict=True):
        if names[first]:
            row = int(labelled.index[first])
            yield Stretch(row, names[first], frames[first] / rate_hz, ends[last] / rate_hz)
