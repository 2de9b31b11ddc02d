"""Numbers as the tests take them, and the rounding error within which two of them are tied."""

import numpy as np
from numpy.typing import ArrayLike

from intraop.datamodel.errors import InputError


def sample(values: ArrayLike) -> np.ndarray:
    """One list of floats, in which NaN is a missing value."""
    array = np.asarray(values, dtype=float)
    if array.ndim != 1 or np.isinf(array).any():
        raise InputError("a sample must be one list of finite numbers, with NaN where missing.")
    return array


def paired_differences(x: ArrayLike, y: ArrayLike | None) -> tuple[np.ndarray, float]:
    """`x - y` (or `x`) over the complete pairs, and the tolerance for ties between them."""
    first = sample(x)
    second = np.zeros_like(first) if y is None else sample(y)
    if len(first) != len(second):
        raise InputError(
            f"paired samples must be equally long, but have {len(first)} and {len(second)} values."
        )
    complete = ~np.isnan(first - second)
    first, second = first[complete], second[complete]
    return first - second, tie_tolerance(np.concatenate([first, second]), first - second)


def tie_tolerance(values: np.ndarray, differences: np.ndarray) -> float:
    """In binary, 100.3 - 100.2 is not 0.1: the error scales with the values, not the difference.

    The second term serves differences that the caller has already taken.
    """
    rounding = 4 * np.finfo(float).eps * len(values) * np.abs(values).max(initial=0.0)
    return float(max(rounding, 1e-10 * np.abs(differences).max(initial=0.0)))
