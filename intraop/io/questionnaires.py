"""SURG-TLX and utility ratings, from tables as people type them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.names import name_key
from intraop.datamodel.questionnaires import DIMENSIONS, MAX_WEIGHT, N_CHOICES, SurgTlx
from intraop.datamodel.settings.questionnaires import RatingSettings
from intraop.io.row_errors import parse_every_row
from intraop.io.tables import Table, column_key, read_table

_SESSION = {"session": ["session_id", "operation"]}
_DIMENSION_WORDS = {name: name for name in DIMENSIONS} | {"distraction": "distractions"}
_WEIGHT_WORDS = {"weight", "weights", "weighting", "w", "wt", "wins", "tally"}
_OTHER_WORDS = {"demand", "demands", "task", "situational", "rating", "score", "raw", "surg", "tlx"}
_OTHER_WORDS |= {"surgtlx", "of", "to", "r", "q"}
_NUMBERED_CHOICE = r"(choice|pair|pairwise|comparison|c)_?\d+"


def read_surg_tlx(
    path: Path | str, settings: RatingSettings, sessions: Iterable[str] | None = None
) -> dict[str, SurgTlx]:
    """Each session's answers: six ratings, and the 15 choices or the six weights.

    A bad answer is refused by its row, and so is a session not among `sessions`, if given. A row
    with no answers is skipped.
    """
    known = None if sessions is None else list(sessions)
    table = read_table(path, ["session"], _SESSION)
    return parse_every_row(table, lambda rows: _surg_tlx(rows, settings, known))


def _surg_tlx(
    table: Table, settings: RatingSettings, sessions: list[str] | None
) -> dict[str, SurgTlx]:
    columns = _Columns.find(table)
    ratings = pd.DataFrame(
        {name: _ratings(table, columns.ratings[name], settings, "surg_tlx") for name in DIMENSIONS}
    )
    typed = pd.DataFrame(
        {name: table.numbers(column) for name, column in columns.weights.items()},
        index=table.cells.index,
        columns=list(DIMENSIONS),
        dtype=float,
    )
    answers = {}
    for row, session in _sessions(table, sessions).items():
        weights = _typed_weights(table, row, typed.loc[row])
        won = _won(table, row, columns.choices)
        if weights and won and weights != won:
            raise table.error(row, f"the weights are {weights}, but the choices give {won}.")
        if not (weights or won or ratings.loc[row].notna().any()):
            continue
        if session in answers:
            raise table.error(row, f"session '{session}' has answered already. Keep one row.")
        answers[session] = SurgTlx(tuple(ratings.loc[row].tolist()), weights or won)
    return answers


def read_utility(
    path: Path | str, settings: RatingSettings, sessions: Iterable[str] | None = None
) -> pd.DataFrame:
    """`session, phase, rating`, with NaN for a rating left empty.

    A bad rating is refused by its row, and so is a session not among `sessions`, if given.
    """
    aliases = _SESSION | {"rating": ["utility", "utility_rating", "score"]}
    known = None if sessions is None else list(sessions)
    table = read_table(path, ["session", "phase", "rating"], aliases)
    return parse_every_row(table, lambda rows: _utility(rows, settings, known))


def _utility(table: Table, settings: RatingSettings, sessions: list[str] | None) -> pd.DataFrame:
    ratings = pd.DataFrame(
        {
            "session": _sessions(table, sessions),
            "phase": table.labels("phase", required=True),
            "rating": _ratings(table, "rating", settings, "utility"),
        }
    )
    for row, session, phase, _ in ratings[ratings.duplicated(["session", "phase"])].itertuples():
        raise table.error(row, f"session '{session}' has rated '{phase}' already. Keep one row.")
    return ratings.reset_index(drop=True)


def _sessions(table: Table, known: Iterable[str] | None) -> pd.Series:
    """The sessions, spelled as the study spells them."""
    typed = table.labels("session", required=True)
    if known is None:
        return typed
    spelled = {name_key(name): name for name in known}
    for row, name in typed.items():
        if name_key(name) not in spelled:
            advice = suggestion(name, spelled.values())
            raise table.error(row, f"the study has no session '{name}'. {advice}")
    return typed.map(lambda name: spelled[name_key(name)])


def _ratings(table: Table, column: str, settings: RatingSettings, section: str) -> pd.Series:
    if settings.scale is None:
        raise InputError(
            "the rating scale is not declared. Give its lowest and highest rating in study.toml, "
            f"such as `scale = [0, 20]` under [{section}].",
            table.path,
        )
    low, high = settings.scale
    ratings = table.numbers(column)
    for row, rating in ratings[(ratings < low) | (ratings > high)].items():
        raise table.error(
            row,
            f"'{column}' is {rating:g}, off the declared scale of {low:g} to {high:g}. "
            f"Mend the rating, or the scale under [{section}].",
        )
    return ratings


def _dimensions_in(typed: str) -> list[str]:
    words = re.findall(r"[a-z]+", name_key(typed))
    return list(dict.fromkeys(_DIMENSION_WORDS[word] for word in words if word in _DIMENSION_WORDS))


@dataclass
class _Columns:
    """Each dimension's column of ratings and of weights, and what each choice is between."""

    ratings: dict[str, str] = field(default_factory=dict)
    weights: dict[str, str] = field(default_factory=dict)
    choices: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def find(cls, table: Table) -> "_Columns":
        found = cls()
        for column in table.cells:
            named = _dimensions_in(column)
            rest = set(re.findall(r"[a-z]+", column)) - _DIMENSION_WORDS.keys() - _OTHER_WORDS
            if len(named) == 2 or re.fullmatch(_NUMBERED_CHOICE, column_key(column)):
                found.choices[column] = named or list(DIMENSIONS)
            elif len(named) == 1 and rest <= _WEIGHT_WORDS:
                kind = found.weights if rest else found.ratings
                if kind.setdefault(named[0], column) != column:
                    reason = f"'{kind[named[0]]}' and '{column}' mean the same. Rename one."
                    raise InputError(reason, table.path)
        found._check(table.path)
        return found

    def _check(self, path: Path) -> None:
        absent = [name for name in DIMENSIONS if name not in self.ratings]
        if self.weights:
            absent += [f"{name}_weight" for name in DIMENSIONS if name not in self.weights]
        if absent:
            listed = ", ".join(f"'{name}'" for name in absent)
            raise InputError(f"no column {listed} was found. Add or rename it.", path)
        pairs = [frozenset(offered) for offered in self.choices.values() if len(offered) == 2]
        if len(self.choices) not in (0, N_CHOICES) or len(set(pairs)) < len(pairs):
            raise InputError(
                f"{len(self.choices)} columns of choices were found. There must be one for each of "
                "the 15 pairs, named like 'mental_vs_physical', or 'choice_1' to 'choice_15'.",
                path,
            )


def _typed_weights(table: Table, row: int, typed: pd.Series) -> tuple[int, ...] | None:
    if typed.isna().all():
        return None
    for name, weight in typed.dropna().items():
        if weight not in range(MAX_WEIGHT + 1):
            reason = f"the weight of '{name}' is {weight:g}. Give the choices it won, from 0 to 5."
            raise table.error(row, reason)
    if typed.sum() != N_CHOICES:
        raise table.error(row, f"the weights sum to {typed.sum():g}, not 15. Count them again.")
    # The others already sum to 15, so an empty cell can only be a dimension that never won.
    return tuple(int(weight) for weight in typed.fillna(0))


def _won(table: Table, row: int, choices: dict[str, list[str]]) -> tuple[int, ...] | None:
    cells = {column: table.cells.at[row, column] for column in choices}
    if not any(cells.values()):
        return None
    wins: Counter[str] = Counter()
    for column, cell in cells.items():
        chosen = _dimensions_in(cell)
        if len(chosen) != 1 or chosen[0] not in choices[column]:
            found, offered = f"'{cell}'" if cell else "empty", " or ".join(choices[column])
            raise table.error(row, f"'{column}' is {found}. Name the one chosen: {offered}.")
        wins[chosen[0]] += 1
    name, most = wins.most_common(1)[0]
    if most > MAX_WEIGHT:
        raise table.error(row, f"'{name}' is chosen {most} times, but is offered in only 5 pairs.")
    return tuple(wins[name] for name in DIMENSIONS)
