"""The user's overrides of EEG cleaning: decisions/channels.csv and decisions/components.csv."""

import math
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from filelock import FileLock

from intraop.datamodel.eeg_cleaning import Action, ComponentDecision, EegDecisions, EegQuality
from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.names import name_key
from intraop.io.filenames import find_table
from intraop.io.tables import Table, read_table, write_csv

_ALIASES = {"channel": ["channels", "electrode", "electrodes"], "action": ["decision", "status"]}
_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(["keep", "good"], "keep"),
    **dict.fromkeys(["remove", "bad", "reject", "drop", "exclude", "interpolate"], "remove"),
}


def read_eeg_decisions(
    decisions_dir: Path | str, session: str, sessions: Iterable[str] | None = None
) -> EegDecisions:
    """One session's decisions; none if the files are absent.

    Given the study's `sessions`, a row that names any other is refused.
    """
    known = None if sessions is None else list(sessions)
    channels: dict[str, tuple[str, Action]] = {}
    if table := _read(decisions_dir, "channels", ["session", "channel", "action"]):
        cells = table.text("channel", required=True)
        for row, action in _actions(table, session, known):
            for name in cells[row].replace(",", " ").replace(";", " ").split():
                if channels.setdefault(name_key(name), (name, action))[1] != action:
                    raise table.error(row, f"'{name}' is both kept and removed. Choose one.")
    components = []
    if table := _read(decisions_dir, "components", ["session", "action"]):
        for row, action in _actions(table, session, known):
            components.append(ComponentDecision(action, _weights(table, row)))
    return EegDecisions(
        tuple(sorted(name for name, action in channels.values() if action == "remove")),
        tuple(sorted(name for name, action in channels.values() if action == "keep")),
        tuple(components),
    )


def record_component(
    decisions_dir: Path | str, session: str, quality: EegQuality, component: int, action: str
) -> Path:
    """Keep or remove the component that the report numbers so, from now on. Returns the file.

    The component's map is stored, since its number can change whenever ICA is fitted again.
    """
    if name_key(action) not in _ACTIONS:
        raise InputError(f"'{action}' is not an action. Use keep or remove.")
    if not quality.components:
        raise InputError("this EEG has no components, since it was not cleaned.")
    if not 1 <= component <= len(quality.components):
        raise InputError(
            f"there is no component {component}. This EEG has 1 to {len(quality.components)}."
        )
    chosen = quality.components[component - 1]
    weights = chosen.map_uv / abs(chosen.map_uv).max()
    row = {
        "session": session,
        "action": _ACTIONS[name_key(action)],
        "seen_as": f"component {component}, {chosen.label} {chosen.probability:.0%}",
        "map": " ".join(
            f"{name.replace(' ', '_')}={weight:.3f}"
            for name, weight in zip(quality.channels, weights, strict=True)
        ),
    }
    folder = Path(decisions_dir)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".components.lock"):
        earlier = _read(folder, "components", ["session", "action"])
        if earlier and earlier.path.suffix.lower() != ".csv":
            raise InputError("decisions are added only to a CSV file. Save it so.", earlier.path)
        path = earlier.path if earlier else folder / "components.csv"
        write_csv(pd.DataFrame([*(earlier.cells.to_dict("records") if earlier else []), row]), path)
    return path


def _read(folder: Path | str, stem: str, columns: list[str]) -> Table | None:
    path = find_table(Path(folder) / stem)
    return read_table(path, columns, _ALIASES) if path else None


def _actions(table: Table, session: str, known: list[str] | None) -> list[tuple[int, Action]]:
    """The session's rows. Every row is checked, whichever session it is for."""
    rows = []
    actions = table.text("action", required=True)
    for row, name in table.text("session", required=True).items():
        if known is not None and name_key(name) not in map(name_key, known):
            raise table.error(row, f"there is no session '{name}'. {suggestion(name, known)}")
        if name_key(actions[row]) not in _ACTIONS:
            raise table.error(row, f"the action is '{actions[row]}'. Use keep or remove.")
        if name_key(name) == name_key(session):
            rows.append((row, _ACTIONS[name_key(actions[row])]))
    return rows


def _weights(table: Table, row: int) -> tuple[tuple[str, float], ...]:
    pairs = [word.rpartition("=") for word in table.text("map")[row].split()]
    try:
        weights = tuple((name, float(weight)) for name, _, weight in pairs)
    except ValueError:
        weights = ()
    if len(weights) < 3 or not all(name and math.isfinite(weight) for name, weight in weights):
        raise table.error(
            row,
            "the component's map is missing or damaged, and a number alone changes with every "
            "fit. Delete the row, and record the decision with `intraop component`.",
        )
    return weights
