"""Phases from tables, Cholec80's text, BORIS, ELAN and EEG markers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from intraop.datamodel.errors import InputError
from intraop.datamodel.phases import Phases
from intraop.io.phases.boris import read_boris_project
from intraop.io.phases.elan import read_elan
from intraop.io.phases.markers import phases_from_markers
from intraop.io.phases.stretches import checked
from intraop.io.phases.table import read_phase_table

__all__ = ["Phases", "phases_from_markers", "read_phases"]


def read_phases(
    path: Path | str,
    *,
    aliases: Mapping[str, Sequence[str]] = MappingProxyType({}),
    frame_rate_hz: float | None = None,
    tier: str | None = None,
) -> Phases:
    """Read a phase file of any kind, and refuse rows that are reversed, endless or overlapping.

    `aliases` gives each phase's other names. `frame_rate_hz` applies to files that count frames
    (25 if None). `tier` picks an ELAN tier or a BORIS subject.
    """
    path = Path(path)
    try:
        if path.suffix.lower() == ".eaf":
            stretches, notes = read_elan(path, tier)
        elif path.suffix.lower() == ".boris":
            stretches, notes = read_boris_project(path, tier)
        else:
            stretches, notes = read_phase_table(path, frame_rate_hz, tier)
        return checked(stretches, aliases, notes)
    except InputError as error:
        raise InputError(error.reason, path) from None
