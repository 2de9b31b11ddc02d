"""Picking one of the recordings that a file or folder holds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key

T = TypeVar("T")
GAZE_CHOICE = "--recording, or gaze_recording in sessions.csv"
EEG_CHOICE = "eeg_stream in sessions.csv"
_CHOICES_SHOWN = 30


def pick(names: Mapping[T, Sequence[str]], wanted: str | None, how: str, path: Path) -> T:
    """The one recording that goes by the name wanted, or the only one there is."""
    matching = [
        one
        for one, aliases in names.items()
        if not wanted or name_key(wanted) in map(name_key, aliases)
    ]
    if len(matching) == 1:
        return matching[0]
    found = f"it holds {len(names)} recordings"
    if wanted:
        found = f"{len(matching) or 'none'} of its {len(names)} recordings go by the name given"
    # Recordings are often named after people, so the names go with the path, not the reason.
    listed = ", ".join(f"'{aliases[0]}'" for aliases in list(names.values())[:_CHOICES_SHOWN])
    raise InputError(f"{found}. Pick one with {how}.", f"{path} (holding {listed})")
