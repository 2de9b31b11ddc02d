"""Planning a paired study, by the power of the two-sided paired t test."""

import math

from intraop.datamodel.errors import InputError


def paired_power(dz: float, pairs: int, *, alpha: float = 0.05) -> float:
    """The chance that this many pairs find an effect of `dz`."""
    if not (math.isfinite(dz) and pairs >= 2 and 0 < alpha < 1):
        raise InputError("power needs a finite dz, two or more pairs, and alpha between 0 and 1.")
    import pingouin  # GPL-3.0, and slow to import

    return float(pingouin.power_ttest(d=dz, n=pairs, alpha=alpha, contrast="paired"))


def pairs_needed(dz: float, *, power: float = 0.8, alpha: float = 0.05) -> int:
    """The fewest pairs that find an effect of `dz` with at least this power."""
    if not (abs(dz) >= 0.01 and 0 < power < 1):
        raise InputError("the size of dz must be at least 0.01, and power between 0 and 1.")
    if paired_power(dz, 2, alpha=alpha) >= power:
        return 2
    import pingouin

    return math.ceil(pingouin.power_ttest(d=abs(dz), power=power, alpha=alpha, contrast="paired"))
