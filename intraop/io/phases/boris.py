"""A BORIS project file. Its exported tables are read like any other table."""

from pathlib import Path
from typing import Any

import msgspec

from intraop.datamodel.errors import InputError
from intraop.io.limits import check_size
from intraop.io.phases.stretches import Stretch, Switch, chosen_tier, paired
from intraop.io.tables import read_text


class _Behaviour(msgspec.Struct):
    code: str
    type: str


class _Event(msgspec.Struct, array_like=True):
    time_s: float
    subject: str
    code: str


class _Observation(msgspec.Struct):
    events: list[_Event]
    offset_s: float = msgspec.field(name="time offset", default=0.0)


class _Project(msgspec.Struct):
    behaviors_conf: dict[Any, _Behaviour]
    observations: dict[str, _Observation]


def read_boris_project(path: Path, subject: str | None) -> tuple[list[Stretch], list[str]]:
    """The state events of the project's one observation. Rows count its events."""
    check_size(path)
    try:
        project = msgspec.json.decode(read_text(path), type=_Project, strict=False)
    except (msgspec.DecodeError, RecursionError):
        raise InputError("this is not a readable BORIS project. Export its events.") from None
    if len(project.observations) != 1:
        found = f"the project holds {len(project.observations)} observations"
        raise InputError(f"{found}. Export this operation's events as a table.")
    (observation,) = project.observations.values()
    states = {one.code for one in project.behaviors_conf.values() if "state" in one.type.lower()}
    events = [(row, one) for row, one in enumerate(observation.events, 1) if one.code in states]
    subject = chosen_tier(sorted({one.subject for _, one in events}), subject, "subject")
    switches = []
    running: set[str] = set()
    for row, event in sorted(events, key=lambda pair: pair[1].time_s):
        if event.subject == subject:
            running ^= {event.code}  # a state's events start and stop it in turn
            switches.append(Switch(row, event.code, event.time_s, event.code in running))
    return without_offset(paired(switches), observation.offset_s)


def without_offset(stretches: list[Stretch], offset_s: float) -> tuple[list[Stretch], list[str]]:
    """Times in the video, from times to which BORIS added the observation's offset."""
    moved = [
        one._replace(start_s=one.start_s - offset_s, end_s=one.end_s - offset_s)
        for one in stretches
    ]
    note = "BORIS's time offset was taken off the phases, to give times in its video."
    return moved, [note] if offset_s else []
