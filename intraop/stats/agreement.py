"""Agreement between raters, and whether a method is as close to the truth as they are."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from intraop.datamodel.errors import InputError, suggestion

IccForm = Literal["ICC1", "ICC2", "ICC3", "ICC1k", "ICC2k", "ICC3k"]
RESAMPLES = 20_000
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Icc:
    """An intraclass correlation, its 95% interval and its F test against zero."""

    n_targets: int
    n_raters: int
    icc: float
    ci_low: float
    ci_high: float
    f: float
    df1: int
    df2: int
    p: float


def icc(ratings: ArrayLike, form: IccForm = "ICC3k") -> Icc:
    """Shrout and Fleiss's (1979) intraclass correlation of a targets-by-raters table.

    The default, ICC(3,k), is the consistency of the mean of these raters. A target that lacks a
    rating is left out.
    """
    forms = get_args(IccForm)
    if form not in forms:
        raise InputError(f"there is no form '{form}' of the ICC. {suggestion(form, forms)}")
    table = _by_rater(ratings)
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < 3 or not np.ptp(table, axis=0).any():
        raise InputError("an ICC needs three or more targets that all raters rated, and differ.")
    import pingouin  # GPL-3.0, and slow to import

    target, rater = np.indices(table.shape).reshape(2, -1)
    long = pd.DataFrame({"target": target, "rater": rater, "rating": table.ravel()})
    options = dict(pingouin.options)
    pingouin.options.clear()  # or it rounds the interval to two decimals
    pingouin.options["round"] = None
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            row = pingouin.intraclass_corr(long, "target", "rater", "rating").iloc[
                forms.index(form)
            ]
    finally:
        pingouin.options.update(options)
    low, high = map(float, row["CI95"])
    test = float(row["F"]), int(row["df1"]), int(row["df2"]), float(row["pval"])
    return Icc(len(table), table.shape[1], float(row["ICC"]), low, high, *test)


@dataclass(frozen=True)
class Equivalence:
    """`ratio` is `median_difference / margin`, and the interval is its 90% bootstrap interval."""

    n_images: int
    median_difference: float
    margin: float
    ratio: float
    ci_low: float
    ci_high: float
    equivalent: bool


def median_equivalence(
    method_errors: ArrayLike, rater_errors: ArrayLike, *, seed: int = 0
) -> Equivalence:
    """Is a method's error within the raters' own disagreement of theirs?

    Takes one error per image, and an images-by-raters table of errors. Per image, d is the
    method's error minus the raters' median, and w the median absolute difference between two
    raters' errors. The ratio is median d over median w. Images are resampled 20,000 times, and
    the method is equivalent if the 90% percentile interval lies within (-1, 1). Images without
    the method's error or without two raters' are left out.
    """
    method, raters = np.asarray(method_errors, dtype=float), _by_rater(rater_errors)
    if method.shape != raters.shape[:1]:
        raise InputError("the method needs one error for each row of the raters' table.")
    usable = np.isfinite(method) & (np.isfinite(raters).sum(axis=1) >= 2)
    method, raters, n = method[usable], raters[usable], int(usable.sum())
    if n < 5:
        raise InputError("equivalence needs five or more images with the method and two raters.")
    one, other = np.triu_indices(raters.shape[1], 1)
    differences = method - np.nanmedian(raters, axis=1)
    disagreements = np.nanmedian(np.abs(raters[:, one] - raters[:, other]), axis=1)
    difference, margin = float(np.median(differences)), float(np.median(disagreements))
    if margin == 0:
        raise InputError("the raters' errors are equal on most images, so there is no margin.")
    rng, ratios = np.random.default_rng(seed), []
    for batch in np.array_split(np.arange(RESAMPLES), math.ceil(RESAMPLES * n / _CELLS_AT_ONCE)):
        drawn = rng.integers(n, size=(len(batch), n))
        # A resample with no disagreement has a huge ratio, which counts against equivalence.
        margins = np.maximum(np.median(disagreements[drawn], axis=1), 1e-12 * margin)
        ratios.append(np.median(differences[drawn], axis=1) / margins)
    low, high = np.quantile(np.concatenate(ratios), [0.05, 0.95]).tolist()
    return Equivalence(n, difference, margin, difference / margin, low, high, -1 < low <= high < 1)


def _by_rater(values: ArrayLike) -> np.ndarray:
    table = np.asarray(values, dtype=float)
    if table.ndim != 2 or table.shape[1] < 2 or np.isinf(table).any():
        raise InputError("two or more raters are needed, as the columns of a table of numbers.")
    return table
