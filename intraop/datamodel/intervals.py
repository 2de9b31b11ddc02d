"""Sets of time intervals: valid time, phases, blinks, artefacts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def true_runs(mask: ArrayLike) -> np.ndarray:
    """The (first, stop) indices of each run of True, as an (n, 2) array."""
    padded = np.concatenate([[False], np.asarray(mask, dtype=bool), [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


@dataclass(frozen=True, eq=False, init=False)
class Intervals:
    """An immutable set of half-open intervals [start_s, end_s), sorted and disjoint.

    Intervals that overlap or touch are joined. `&`, `|` and `-` are the set operations.
    """

    bounds_s: np.ndarray

    def __init__(self, bounds_s: ArrayLike = ()) -> None:
        bounds = np.array(bounds_s, dtype=float).reshape(-1, 2)
        if not (bounds[:, 0] <= bounds[:, 1]).all():
            raise ValueError("Each interval needs a start and an end that is not before it.")
        bounds = bounds[bounds[:, 0] < bounds[:, 1]]
        if len(bounds) > 1:
            bounds = bounds[np.argsort(bounds[:, 0], kind="stable")]
            reach_s = np.maximum.accumulate(bounds[:, 1])
            apart = bounds[1:, 0] > reach_s[:-1]
            bounds = np.column_stack([bounds[np.r_[True, apart], 0], reach_s[np.r_[apart, True]]])
        bounds.flags.writeable = False
        object.__setattr__(self, "bounds_s", bounds)

    @classmethod
    def always(cls) -> "Intervals":
        return cls([(-np.inf, np.inf)])

    @property
    def starts_s(self) -> np.ndarray:
        return self.bounds_s[:, 0]

    @property
    def ends_s(self) -> np.ndarray:
        return self.bounds_s[:, 1]

    @property
    def durations_s(self) -> np.ndarray:
        return self.ends_s - self.starts_s

    @property
    def total_s(self) -> float:
        return float(self.durations_s.sum())

    def index_of(self, time_s: ArrayLike) -> np.ndarray:
        """For each time, the number of the interval that holds it, or -1."""
        position = np.searchsorted(self.bounds_s.ravel(), np.asarray(time_s), side="right")
        return np.where(position % 2 == 1, position // 2, -1)

    def contains(self, time_s: ArrayLike) -> np.ndarray:
        return self.index_of(time_s) >= 0

    def padded(self, margin_s: float) -> "Intervals":
        """Widened on both sides; a negative margin narrows, and drops what vanishes."""
        bounds = self.bounds_s + np.array([-margin_s, margin_s])
        return Intervals(bounds[bounds[:, 0] < bounds[:, 1]])

    def at_least(self, duration_s: float) -> "Intervals":
        return Intervals(self.bounds_s[self.durations_s >= duration_s])

    def __invert__(self) -> "Intervals":
        return Intervals(np.concatenate([[-np.inf], self.bounds_s.ravel(), [np.inf]]))

    def __or__(self, other: "Intervals") -> "Intervals":
        return Intervals(np.vstack([self.bounds_s, other.bounds_s]))

    def __and__(self, other: "Intervals") -> "Intervals":
        return ~(~self | ~other)

    def __sub__(self, other: "Intervals") -> "Intervals":
        return ~(~self | other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Intervals) and np.array_equal(self.bounds_s, other.bounds_s)

    def __hash__(self) -> int:
        return hash(self.bounds_s.tobytes())

    def __len__(self) -> int:
        return len(self.bounds_s)

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return ((start_s, end_s) for start_s, end_s in self.bounds_s.tolist())

    def __repr__(self) -> str:
        return f"Intervals({list(self)})"
