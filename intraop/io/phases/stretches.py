"""What every source of phases shares: pairing starts with ends, naming, and the checks."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.datamodel.phases import Phases
from intraop.io.limits import MAX_HOURS

MAX_STRETCHES = 10_000
_FAULTS_SHOWN = 10
_ROUNDING_S = 1e-6


class Stretch(NamedTuple):
    row: int
    phase: str
    start_s: float
    end_s: float


class Switch(NamedTuple):
    """A phase starting or ending."""

    row: int
    phase: str
    time_s: float
    starts: bool


def paired(switches: Iterable[Switch]) -> list[Stretch]:
    """Join each start to its phase's next end. What has no partner keeps NaN in its place."""
    stretches = []
    running: dict[str, Stretch] = {}
    for row, phase, time_s, starts in sorted(switches, key=lambda one: (one.time_s, one.starts)):
        started = running.pop(name_key(phase), None)
        if starts:
            running[name_key(phase)] = Stretch(row, phase, time_s, math.nan)
            stretches += [started] if started else []
        else:
            stretches.append((started or Stretch(row, phase, math.nan, 0))._replace(end_s=time_s))
    return [*stretches, *running.values()]


def chosen_tier(tiers: Collection[str], tier: str | None, kind: str) -> str:
    """The tier asked for; else the only one, or the one called `phase` or `phases`."""
    if len(tiers) <= 1 and not (tier and any(tiers)):
        return next(iter(tiers), "")
    wanted = {name_key(tier)} if tier else {"phase", "phases"}
    matches = [name for name in tiers if name_key(name) in wanted]
    if len(matches) != 1:
        found = f"there is no {kind} '{tier}'" if tier else f"several {kind}s could hold the phases"
        names = ", ".join(f"'{name}'" for name in tiers)
        raise InputError(f"{found}. Set `tier` under [phases] to one of: {names}.")
    return matches[0]


def checked(
    stretches: Sequence[Stretch], aliases: Mapping[str, Sequence[str]], notes: Iterable[str] = ()
) -> Phases:
    """The stretches under their study-wide names. One error lists the faults."""
    if not 0 < len(stretches) <= MAX_STRETCHES:
        found = f"it holds {len(stretches)} phase rows"
        raise InputError(f"{found}. Give 1 to {MAX_STRETCHES}, each with a start and an end.")
    names = {name_key(other): name for name, others in aliases.items() for other in (name, *others)}
    named = [
        one._replace(phase=names.setdefault(name_key(one.phase), " ".join(one.phase.split())))
        for one in stretches
    ]
    if faults := list(_faults(named)):
        more = [f"and {len(faults) - _FAULTS_SHOWN} more."] if len(faults) > _FAULTS_SHOWN else []
        raise InputError("\n  ".join(faults[:_FAULTS_SHOWN] + more))
    rows = pd.DataFrame(sorted(named, key=lambda one: one.start_s))
    return Phases(rows.astype({"start_s": float, "end_s": float}), tuple(notes))


def _faults(stretches: Iterable[Stretch]) -> Iterator[str]:
    whole = []
    for one in stretches:
        subject = f"row {one.row}: phase '{one.phase}'"
        if not one.phase:
            yield f"row {one.row}: the phase has no name. Fill it in."
        elif math.isnan(one.start_s):
            yield f"{subject} has no start. Give one."
        elif math.isnan(one.end_s):
            yield f"{subject} has no end. Give one."
        elif one.end_s <= one.start_s:
            when = "before it starts" if one.end_s < one.start_s else "as it starts"
            yield f"{subject} ends at {one.end_s:g} s, {when} at {one.start_s:g} s. Correct it."
        elif max(-one.start_s, one.end_s) > MAX_HOURS * 3600:
            yield f"{subject} lies past the limit of {MAX_HOURS} hours. Check the times' unit."
        else:
            whole.append(one)
    latest = None
    for one in sorted(whole, key=lambda one: one.start_s):
        if latest and one.start_s < latest.end_s - _ROUNDING_S:
            yield (
                f"row {one.row}: phase '{one.phase}' starts at {one.start_s:g} s and overlaps "
                f"'{latest.phase}' (row {latest.row}), which ends at {latest.end_s:g} s. "
                "Correct one of them."
            )
        if not latest or one.end_s > latest.end_s:
            latest = one
