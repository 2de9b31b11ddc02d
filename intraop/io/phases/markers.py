"""Phases from the markers in an EEG recording."""

import re
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.datamodel.phases import Phases
from intraop.io.phases.stretches import Switch, checked, paired

_WORD = r"(?P<word>start|begin|end|stop)"
_NAMED = [
    re.compile(rf"(?P<phase>.*[^\s_:/-])[\s_:/-]+{_WORD}", re.IGNORECASE),
    re.compile(rf"{_WORD}[\s_:/-]+(?P<phase>.+)", re.IGNORECASE),
]
_MARKERS_SHOWN = 12


def phases_from_markers(
    markers: pd.DataFrame,
    names: Mapping[str, Sequence[str]] = MappingProxyType({}),
    *,
    aliases: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> Phases:
    """Phases in the EEG's own time, from `Eeg.markers`. Rows count the markers.

    `names` gives each phase's start and end marker, as `{"calot": ("S 1", "S 2")}`; one marker for
    both starts and ends it in turn. Without `names`, markers read `calot start`, `end calot`.
    """
    switches = list(_listed(markers, names) if names else _worded(markers))
    if not switches:
        found = ", ".join(f"'{name}'" for name in markers.marker.unique()[:_MARKERS_SHOWN])
        # Free-text markers can hold names, and reasons are shared.
        codes = all(re.fullmatch(r"[A-Z]? *\d+", name) for name in markers.marker.unique())
        raise InputError(
            f"none of the EEG's {len(markers)} markers starts a phase"
            f"{f' (they are {found})' if found and codes else ''}. "
            "Name each phase's start and end marker in `markers` under [phases]."
        )
    return checked(paired(switches), aliases)


def _key(marker: str) -> str:
    """`S  1`, `s1` and MNE's `Stimulus/S  1` are one marker."""
    return re.sub(r"^(stimulus|response|comment)/| ", "", name_key(marker))


def _listed(markers: pd.DataFrame, names: Mapping[str, Sequence[str]]) -> Iterator[Switch]:
    keys = markers.marker.map(_key).to_numpy()
    for phase, (start, end) in names.items():
        rows = ((keys == _key(start)) | (keys == _key(end))).nonzero()[0]
        running = False
        for row in rows:
            starts = not running if _key(start) == _key(end) else keys[row] == _key(start)
            # An end marker that several phases share ends only the one that is running.
            shared = sum(_key(end) in map(_key, pair) for pair in names.values()) > 1
            if starts or running or not shared:
                yield Switch(int(row) + 1, phase, markers.time_s.iloc[row], starts)
            running = starts


def _worded(markers: pd.DataFrame) -> Iterator[Switch]:
    for row, (time_s, marker) in enumerate(zip(markers.time_s, markers.marker, strict=True), 1):
        match = _NAMED[0].fullmatch(marker) or _NAMED[1].fullmatch(marker)
        if match and name_key(match["phase"]) != "recording":
            yield Switch(row, match["phase"], time_s, match["word"].lower() in {"start", "begin"})
