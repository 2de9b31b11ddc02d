"""events.tsv: phases and verbal instructions."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.clocks import Clock
from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.io.bids.layout import TASK, named, write_json, write_tsv
from intraop.io.phases.stretches import Stretch, checked
from intraop.io.tables import read_table

INSTRUCTION = "instruction"
SHORTEST_PHASE_S = 2.0
_NO_PHASE = r"(?i)(bad|edge)([ _].*)?|boundary|n/a|"


def write_events(
    stem: Path,
    phases: Mapping[str, Intervals],
    instructions_s: Iterable[float],
    joins_s: Iterable[float] = (),
) -> None:
    rows = [(start, end - start, name, "phase") for name in phases for start, end in phases[name]]
    rows += [(at_s, 0.0, INSTRUCTION, INSTRUCTION) for at_s in instructions_s if np.isfinite(at_s)]
    rows += [(at_s, 0.0, "boundary", "pause") for at_s in joins_s]
    table = pd.DataFrame(sorted(rows), columns=["onset", "duration", "trial_type", "kind"])
    if table.empty:
        return
    write_tsv(table.round(6), named(stem, "events.tsv"))
    kinds = {
        "phase": "A phase of the operation, named under trial_type.",
        INSTRUCTION: "A verbal instruction to the camera assistant.",
        "pause": "The recording paused here. Do not filter across it.",
    }
    about = {"TaskName": TASK, "kind": {"Description": "What the row marks.", "Levels": kinds}}
    write_json(about, named(stem, "events.json"))


def read_events(path: Path, clock: Clock) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The phases and the instructions, with their onsets converted by `clock`.

    Phases are the named events that last 2 s or more. If they overlap, that is refused.
    """
    table = read_table(path, ["onset", "duration"])
    onset_s, duration_s = table.numbers("onset"), table.numbers("duration")
    times_s = {"start_s": clock.convert(onset_s), "end_s": clock.convert(onset_s + duration_s)}
    names = table.text("trial_type")
    lasting = (duration_s >= SHORTEST_PHASE_S) & ~names.str.fullmatch(_NO_PHASE)
    said = (names.str.lower() == INSTRUCTION) & onset_s.notna()
    instructions = pd.DataFrame({"time_s": times_s["start_s"][said], "event": INSTRUCTION})
    if not (lasting & ~said).any():
        return pd.DataFrame(), instructions
    rows = pd.DataFrame({"phase": names} | times_s)[lasting & ~said]
    try:
        phases = checked([Stretch(*row) for row in rows.itertuples()], {})
    except InputError as error:
        raise InputError(error.reason.splitlines()[0], path) from None
    return phases.rows.drop(columns="row"), instructions
