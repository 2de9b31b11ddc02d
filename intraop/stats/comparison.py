"""Each condition against the reference, for every metric and phase: comparisons.csv."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from intraop.stats.multiplicity import holm
from intraop.stats.permutation import PermutationTest, sign_flip, two_sample_permutation
from intraop.stats.tidy import conditions, in_order, tidy, with_subjects

COLUMNS = [
    *("metric", "phase", "condition", "reference", "n_pairs", "mean_condition", "mean_reference"),
    *("difference", "ci_low", "ci_high", "dz", "p", "p_holm", "sd_condition", "sd_reference"),
    *("unit", "method", "note"),
]
UNPAIRED_COLUMNS = ["n_condition", "n_reference", "d"]
EXCLUSION_COLUMNS = ["session", "pair", "metric", "phase", "reason"]


@dataclass(frozen=True)
class Comparison:
    """The tests, and each value or pair that they left out with the reason."""

    table: pd.DataFrame
    exclusions: pd.DataFrame


class Observation(NamedTuple):
    value: float
    session: str
    pair: str
    note: str


Cell = dict[str, Observation]
"""One metric in one phase under one condition, by subject."""


def compare(
    metrics: pd.DataFrame, reference: str, *, paired: bool = True, seed: int = 0
) -> Comparison:
    """Test each other condition minus `reference`, per metric and phase.

    `metrics` has `pair, condition, phase, metric, value`. Rows are matched by `pair` and get the
    sign-flip test; with `paired=False` they get the two-sample permutation test. `p_holm` is
    corrected over the phases of one metric and condition. A pair that lacks a value, and a metric
    that only one condition has, are listed in `exclusions`.
    """
    design = Design(metrics, reference, paired)
    return Comparison(
        comparison_table(design.tests(seed), paired),
        pd.DataFrame(list(dict.fromkeys(design.exclusions())), columns=EXCLUSION_COLUMNS),
    )


def comparison_table(rows: list[dict[str, Any]], paired: bool) -> pd.DataFrame:
    columns = COLUMNS if paired else COLUMNS + UNPAIRED_COLUMNS
    numbers = COLUMNS[COLUMNS.index("n_pairs") : COLUMNS.index("unit")]
    table = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(numbers, float))
    return table.astype({"n_pairs": int}) if paired else table


class Design:
    """A checked table, sorted into the cells that are compared."""

    def __init__(self, metrics: pd.DataFrame, reference: str, paired: bool) -> None:
        table = tidy(metrics, ["condition"])
        names = conditions(table, reference)
        table = with_subjects(table, paired) if names else table[:0].assign(subject="")
        placed = (table["condition"] != "") & (table["subject"] != "")
        self.paired = paired
        self.reference, *self.others = names or [reference]
        self.rows, self._unplaced = table[placed], table[~placed]
        self._cells: dict[tuple[str, str, str], Cell] = defaultdict(dict)
        self._measured: set[tuple[str, str]] = set()
        self._units: dict[str, str] = {}
        self._subjects: dict[str, dict[str, Observation]] = defaultdict(dict)
        columns = ["metric", "phase", "condition", "subject", "unit", *Observation._fields]
        for metric, phase, condition, subject, unit, *rest in self.rows[columns].to_numpy():
            observation = self._cells[metric, phase, condition][subject] = Observation(*rest)
            self._subjects[condition].setdefault(subject, observation)
            self._units[metric] = self._units.get(metric) or unit
            if not math.isnan(observation.value):
                self._measured.add((metric, condition))
        phases, present = table["phase"].unique(), {key[:2] for key in self._cells}
        self._phases = {
            metric: [phase for phase in phases if (metric, phase) in present]
            for metric in in_order(table["metric"])
        }

    def tests(self, seed: int, without: frozenset[str] = frozenset()) -> list[dict[str, Any]]:
        """The rows of comparisons.csv, leaving out the subjects in `without`."""
        rows = []
        for metric, phases in self._phases.items():
            families = [
                [self._test(metric, phase, other, seed, without) for phase in phases]
                for other in self.others
                if not self._lacking(metric, other)
            ]
            for family in families:
                for row, p_holm in zip(family, holm([row["p"] for row in family]), strict=True):
                    row["p_holm"] = p_holm
            rows += [row for phase_rows in zip(*families, strict=True) for row in phase_rows]
        return rows

    def exclusions(self) -> Iterator[tuple[str, str, str, str, str]]:
        """Rows of `EXCLUSION_COLUMNS`."""
        for row in self._unplaced.itertuples():
            reason = f"not compared: it has no {'pair' if row.condition else 'condition'}"
            metric, phase = ("", "") if row.session else (row.metric, row.phase)
            yield row.session, row.pair, metric, phase, reason
        for metric, phases in self._phases.items():
            for other in self.others:
                if lacking := self._lacking(metric, other):
                    yield "", "", metric, "", f"not compared: no values under '{lacking}'"
                    continue
                for phase in phases:
                    yield from self._dropped(metric, phase, other)

    def _lacking(self, metric: str, other: str) -> str:
        """The one of the two conditions that lacks a metric which some condition has."""
        names = [self.reference, *self.others]
        lacking = [name for name in names if (metric, name) not in self._measured]
        if lacking == names:
            return ""
        return next((name for name in (self.reference, other) if name in lacking), "")

    def _values(self, key: tuple[str, str, str], without: frozenset[str]) -> dict[str, float]:
        return {
            subject: observation.value
            for subject, observation in self._cells.get(key, {}).items()
            if not math.isnan(observation.value) and subject not in without
        }

    def _test(
        self, metric: str, phase: str, other: str, seed: int, without: frozenset[str]
    ) -> dict[str, Any]:
        treated = self._values((metric, phase, other), without)
        control = self._values((metric, phase, self.reference), without)
        # Sorted, so that the order of the rows cannot change a Monte Carlo result.
        if self.paired:
            pairs = sorted(treated.keys() & control.keys())
            x, y = [treated[pair] for pair in pairs], [control[pair] for pair in pairs]
            test = sign_flip(x, y, seed=seed)
            particular = {"n_pairs": test.n, "dz": test.effect_size}
        else:
            x, y = sorted(treated.values()), sorted(control.values())
            test = two_sample_permutation(x, y, seed=seed)
            particular = {"n_condition": len(x), "n_reference": len(y), "d": test.effect_size}
        return {
            "metric": metric,
            "phase": phase,
            "condition": other,
            "reference": self.reference,
            "mean_condition": math.fsum(x) / len(x) if x else math.nan,
            "mean_reference": math.fsum(y) / len(y) if y else math.nan,
            "sd_condition": np.std(x, ddof=1) if len(x) > 1 else math.nan,
            "sd_reference": np.std(y, ddof=1) if len(y) > 1 else math.nan,
            "difference": test.difference,
            "ci_low": test.ci_low,
            "ci_high": test.ci_high,
            "p": test.p,
            "unit": self._units[metric],
            "method": test.method,
            "note": _note(test, "pairs" if self.paired else "operations"),
            **particular,
        }

    def _dropped(
        self, metric: str, phase: str, other: str
    ) -> Iterator[tuple[str, str, str, str, str]]:
        both = self._subjects[self.reference] | self._subjects[other]
        for condition in (self.reference, other):
            cell, own = self._cells.get((metric, phase, condition), {}), self._subjects[condition]
            for subject in both if self.paired else own:
                found = cell.get(subject)
                if found and not math.isnan(found.value):
                    continue
                known = found or own.get(subject)
                if not (found or self.paired or (known and known.session)):
                    continue  # a row with no name is not expected in any other cell
                reason = f"no {'value' if known else 'operation'} under '{condition}'"
                reason = f"{'pair ' if self.paired else ''}left out of the test: {reason}"
                if found and found.note:
                    reason += f" ({found.note})"
                session, pair = (known.session, known.pair) if known else ("", subject)
                yield session, pair, metric, phase, reason


def _note(test: PermutationTest, subjects: str) -> str:
    if np.isnan(test.p):
        return f"too few {subjects} with values for a test"
    notes = []
    if np.isnan(test.ci_low):
        notes.append(f"too few {subjects} for p to fall below 0.05, or for a 95% interval")
    if np.isnan(test.effect_size):
        notes.append(f"no effect size: the {subjects} do not vary")
    return "; ".join(notes)
