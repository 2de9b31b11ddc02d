"""Fixed effects as columns, coded and named as R's `model.matrix` does with treatment contrasts."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from intraop.datamodel.errors import InputError
from intraop.stats.formula import Term

MAX_COLUMNS = 1000

Weights = Mapping[str, np.ndarray]
"""For each variable, rows of weights over a factor's levels, or a column of a number's values."""


class Coding:
    """Turns observations, and averages over them, into rows of the design matrix."""

    def __init__(self, terms: Sequence[Term], table: pd.DataFrame) -> None:
        self.terms = list(terms)
        self.levels: dict[str, list[str]] = {}
        self._values: dict[str, np.ndarray] = {}
        for name in dict.fromkeys(name for term in terms for name in term):
            self._read(name, table[name])
        self._skipped = self._reference_levels_skipped()
        labels = [[self._labels(term, name) for name in term] for term in terms]
        widths = [math.prod(map(len, parts)) for parts in labels]
        if sum(widths) > MAX_COLUMNS:
            raise InputError(
                f"the fixed effects need {sum(widths)} columns, over the limit of {MAX_COLUMNS}. "
                "Check that columns of numbers are not stored as text."
            )
        self.names = [
            ":".join(reversed(parts)) or "(Intercept)"
            for term_labels in labels
            for parts in product(*reversed(term_labels))
        ]
        ends = np.cumsum(widths)
        self.columns = {
            term: slice(end - width, end)
            for term, width, end in zip(terms, widths, ends, strict=True)
        }
        observed = {
            name: np.eye(len(self.levels[name]))[values] if name in self.levels else values[:, None]
            for name, values in self._values.items()
        }
        self.matrix = self._encode(observed, len(table), self.terms)

    def marginal_means(self, at: Mapping[str, Sequence[int]]) -> np.ndarray:
        """Rows for these levels, with other factors weighted equally and numbers at their mean."""
        weights = self._averages() | {
            name: np.eye(len(self.levels[name]))[list(levels)] for name, levels in at.items()
        }
        return self._encode(weights, len(next(iter(at.values()))), self.terms)

    def type3(self, term: Term) -> np.ndarray:
        """The term's columns, averaged equally over the factors that it interacts with."""
        weights = self._averages()
        columns = self.columns[term]
        row, stride = np.arange(columns.stop - columns.start), 1
        for name in term:
            if name not in self.levels:
                weights[name] = np.ones((1, 1))
                continue
            levels, skipped = np.eye(len(self.levels[name])), self._skipped[term, name]
            contrasts = levels[skipped:] - skipped * levels[0]
            weights[name] = contrasts[row // stride % len(contrasts)]
            stride *= len(contrasts)
        return self._encode(weights, len(row), self.containing(term))

    def containing(self, term: Term) -> list[Term]:
        """The term, and those that cross it with further factors."""
        allowed = {*term, *self.levels}
        return [other for other in self.terms if set(term) <= set(other) <= allowed]

    def _read(self, name: str, column: pd.Series) -> None:
        if is_bool_dtype(column):
            column = column.map({False: "FALSE", True: "TRUE"})
        elif is_numeric_dtype(column.infer_objects()):
            self._values[name] = column.to_numpy(float)
            if np.isinf(self._values[name]).any():
                raise InputError(f"'{name}' holds an infinite value. Make it missing or mend it.")
            return
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, levels = pd.factorize(column, sort=True)
        else:
            typed = column.astype(str)
            # R sorts as a dictionary does: by letter, and only then lower case before upper.
            levels = pd.Index(sorted(typed.unique(), key=lambda s: (s.casefold(), s.swapcase())))
            codes = levels.get_indexer(typed)
        if len(levels) < 2:
            raise InputError(f"'{name}' has one level only. Take it out of the formula.")
        self._values[name], self.levels[name] = codes, [str(level) for level in levels]

    def _reference_levels_skipped(self) -> dict[tuple[Term, str], int]:
        """A factor loses its first level in a term whose margin is already in the model."""
        skipped = {}
        for place, term in enumerate(self.terms):
            for name in term:
                if name in self.levels:
                    margin = set(term) - {name}
                    earlier = [(), *self.terms[:place]]
                    skipped[term, name] = int(any(margin <= set(other) for other in earlier))
        if skipped and () not in self.terms:
            skipped[next(iter(skipped))] = 0
        return skipped

    def _labels(self, term: Term, name: str) -> list[str]:
        if name not in self.levels:
            return [name]
        return [name + level for level in self.levels[name][self._skipped[term, name] :]]

    def _averages(self) -> dict[str, np.ndarray]:
        means = {name: np.full((1, 1), values.mean()) for name, values in self._values.items()}
        sizes = {name: len(levels) for name, levels in self.levels.items()}
        return means | {name: np.full((1, size), 1 / size) for name, size in sizes.items()}

    def _encode(self, weights: Weights, n_rows: int, terms: Sequence[Term]) -> np.ndarray:
        matrix = np.zeros((n_rows, len(self.names)))
        for term in terms:
            block = np.ones((n_rows, 1))
            for name in term:
                coded = weights[name][:, self._skipped.get((term, name), 0) :]
                block = (coded[:, :, None] * block[:, None, :]).reshape(n_rows, -1)
            matrix[:, self.columns[term]] = block
        return matrix
