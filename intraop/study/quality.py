"""How much of each stream could be used, what was left out, and what could confound a result."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.results import QUALITY_COLUMNS
from intraop.datamodel.sessions import WEARERS
from intraop.study.pipeline import Pipeline


def quality_table(pipeline: Pipeline) -> pd.DataFrame:
    """A row for each stream."""
    rows = []
    for stream in pipeline.plan.row.streams:
        row: dict[str, Any] = {"session": pipeline.plan.row.session, "stream": stream}
        try:
            row |= _quality(pipeline, stream)
        except Exception as error:
            row["note"] = pipeline.record(stream, error).reason
        rows.append(row)
    return pd.DataFrame(rows, columns=QUALITY_COLUMNS)


def _quality(pipeline: Pipeline, stream: str) -> dict[str, Any]:
    outline = pipeline.streams.outline(stream)
    recorded_s, notes = outline.recorded.total_s, list(outline.notes)
    row: dict[str, Any] = {"recorded_s": recorded_s, "usable_s": usable(pipeline, stream).total_s}
    row["lost_share"] = max(0.0, 1 - row["usable_s"] / recorded_s)
    if stream == "eeg":
        quality = pipeline.streams.eeg_quality.value
        notes += quality.notes
        row["interpolated"] = " ".join(quality.interpolated)
        row["removed_components"] = len(quality.removed_components)
        row["borderline_components"] = sum(part.borderline for part in quality.components)
    if stream in WEARERS and pipeline.mapping.possible(stream):
        try:
            summary = pipeline.mapping.summary(stream)
            row["on_screen_share"] = summary.on_screen_share
            notes += summary.notes
        except InputError as error:
            notes.append(pipeline.record(stream, error).reason)
    elif stream in WEARERS and pipeline.plan.row.video:
        notes.append("it has no scene video, so its gaze is not mapped onto the video")
    return row | {"note": "; ".join(dict.fromkeys(notes))}


def usable(pipeline: Pipeline, stream: str) -> Intervals:
    streams = pipeline.streams
    if stream in WEARERS:
        return streams.tracked(stream).value
    recorded = streams.outline(stream).recorded
    if stream == "eeg":
        for masked in streams.eeg_quality.value.masked.values():
            recorded -= masked
    return recorded


def masked_time(pipeline: Pipeline) -> Iterator[dict[str, str]]:
    """Rows of exclusions.csv for the electrodes, components and time that cleaning left out."""
    quality = pipeline.streams.eeg_quality.value
    for cause, times in quality.masked.items():
        if times:
            yield {"stream": "eeg", "reason": f"{times.total_s:.1f} s masked: {cause}"}
    for name, cause in quality.bad_channels.items():
        fate = "interpolated" if name in quality.interpolated else "left out"
        yield {"stream": "eeg", "reason": f"electrode {name} {fate}: {cause}"}
    for part in quality.removed_components:
        why = "by the user" if part.overruled else f"as {part.label} ({part.probability:.0%})"
        yield {"stream": "eeg", "reason": f"component {part.number} removed {why}"}


def phase_facts(pipeline: Pipeline) -> pd.DataFrame:
    """`phase, metric, value, unit`: each phase's length, and the share that each stream lost."""
    rows = []
    streams = pipeline.plan.row.streams
    for phase, typed in pipeline.phasing.intervals.items():
        length_s = typed.total_s
        if np.isinf(length_s) and streams:
            length_s = pipeline.streams.outline(streams[0]).recorded.total_s
        rows.append((phase, "phase_length_s", length_s if np.isfinite(length_s) else np.nan, "s"))
    for stream in ("eeg", "gaze"):
        if stream in streams:
            rows += pipeline.attempt(stream, partial(_losses, pipeline, stream), [])
    return pd.DataFrame(rows, columns=["phase", "metric", "value", "unit"])


def _losses(pipeline: Pipeline, stream: str) -> list[tuple[str, str, float, str]]:
    valid, rows = usable(pipeline, stream), []
    for phase, place in pipeline.placed(stream).items():
        whole_s = pipeline.phasing.intervals[phase].total_s
        if np.isinf(whole_s):
            whole_s = pipeline.streams.outline(stream).recorded.total_s
        # Rounded, or the drift between two clocks would count as loss.
        lost = round(max(0.0, 1 - (place.within & valid).total_s / whole_s), 3)
        rows.append((phase, f"{stream}_lost", lost, "share"))
    return rows
