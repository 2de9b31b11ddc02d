"""Corrections for multiple tests, as R's `p.adjust` makes them."""

import numpy as np
from numpy.typing import ArrayLike

from intraop.datamodel.errors import InputError


def holm(p: ArrayLike) -> np.ndarray:
    """Holm's step-down p values, in input order. A missing p stays missing and is not counted."""
    adjusted, ascending = _ordered(p)
    tests_left = np.arange(len(ascending), 0, -1)
    adjusted[ascending] = np.maximum.accumulate(adjusted[ascending] * tests_left)
    return np.minimum(adjusted, 1.0)


def benjamini_hochberg(p: ArrayLike) -> np.ndarray:
    """False-discovery-rate p values, in input order. A missing p stays missing, uncounted."""
    adjusted, ascending = _ordered(p)
    descending, tests = ascending[::-1], len(ascending)
    scaled = adjusted[descending] * tests / np.arange(tests, 0, -1)
    adjusted[descending] = np.minimum.accumulate(scaled)
    return adjusted


def _ordered(p: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the p values, and the places of those present from smallest to largest."""
    values = np.array(p, dtype=float, ndmin=1)
    if values.ndim != 1 or ((values < 0) | (values > 1)).any():
        raise InputError("p values must be one list of numbers from 0 to 1.")
    return values, np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
