"""The Box-Cox transformation, and the way back to the original unit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from intraop.datamodel.errors import InputError
from intraop.stats.samples import sample

_POWERS = (-2.0, 2.0)  # the range that MASS::boxcox searches


@dataclass(frozen=True)
class BoxCox:
    """((value + shift) ** power - 1) / power, or its limit, the logarithm, at power 0."""

    power: float
    shift: float = 0.0

    def apply(self, values: ArrayLike) -> np.ndarray:
        return special.boxcox(np.asarray(values, dtype=float) + self.shift, self.power)

    def invert(self, transformed: ArrayLike) -> np.ndarray:
        """A value past the transformation's range goes to the end of the original one."""
        transformed = np.asarray(transformed, dtype=float)
        end = 0.0 if self.power > 0 else np.inf
        inverse = special.inv_boxcox(transformed, self.power)
        return np.where(self.power * transformed <= -1, end, inverse) - self.shift

    def difference(self, baseline: np.ndarray, change: np.ndarray) -> np.ndarray:
        """A change from a transformed baseline, as a difference of medians in the original unit."""
        return self.invert(baseline + change) - self.invert(baseline)


def fit_box_cox(values: ArrayLike) -> BoxCox:
    """The power from -2 to 2 under which the values are most likely one normal sample.

    Missing values are left out. If any value is zero, all are first shifted by half the smallest
    positive one.
    """
    present = sample(values)
    present = present[~np.isnan(present)]
    if (present < 0).any() or len(np.unique(present)) < 2:
        raise InputError("a Box-Cox transformation needs values that vary and are not negative.")
    shift = 0.0 if present.all() else float(present[present > 0].min() / 2)
    # Dividing by the geometric mean takes the Jacobian out of the likelihood.
    scaled = (present + shift) / np.exp(np.log(present + shift).mean())
    best = optimize.minimize_scalar(
        lambda power: np.log(special.boxcox(scaled, power).var()),
        bounds=_POWERS,
        options={"xatol": 1e-10},
    )
    return BoxCox(float(best.x), shift)
