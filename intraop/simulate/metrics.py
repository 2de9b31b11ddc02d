"""A paired study's table of metrics with planted effects, without the recordings behind it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

PHASES = ("Prep", "Calot", "Clip", "Diss", "Pack", "Clean", "Retr")


def simulate_metrics(
    pairs: int = 12,
    *,
    phases: Sequence[str] = PHASES,
    metrics: Sequence[str] = ("tar",),
    dz: Mapping[str, float] | None = None,
    operation_share: float = 0.5,
    seed: int = 0,
) -> pd.DataFrame:
    """Rows as in metrics.csv for `control` and `assisted`, with alternating order and 5 surgeons.

    `dz` is the true standardised difference by phase, zero elsewhere. `operation_share` is the part
    of the variance within a pair that all the phases of an operation have in common.
    """
    rng = np.random.default_rng(seed)
    shape = (len(metrics), pairs, 2, len(phases))
    metric, pair, assisted, phase = np.indices(shape)
    effects = np.sqrt(2) * np.array([(dz or {}).get(name, 0.0) for name in phases])
    values = (
        10
        + rng.normal(0, 1.5, (*shape[:2], 1, 1))
        + rng.normal(0, np.sqrt(operation_share), (*shape[:3], 1))
        + rng.normal(0, np.sqrt(1 - operation_share), shape)
        + assisted * effects
    )
    columns = {
        "session": np.char.mod("op%03d", 2 * pair + assisted + 1),
        "pair": np.char.mod("pair%03d", pair + 1),
        "condition": np.where(assisted, "assisted", "control"),
        "order": 1 + (pair + assisted) % 2,
        "surgeon": np.char.mod("S%d", pair % 5 + 1),
        "phase": np.array(phases)[phase],
        "metric": np.array(metrics)[metric],
        "value": values,
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})
