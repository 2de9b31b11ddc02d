"""False positives on simulated null studies, and power: python benchmarks/false_positives.py

Each study has 12 pairs and 7 phases. Exits with 1 if a default misses its target.
"""

import sys

import numpy as np
from timing import print_table

from intraop import stats
from intraop.simulate.metrics import PHASES, simulate_metrics

STUDIES = [f"study{number}" for number in range(1000)]
MAX_FALSE_PERCENT, MIN_POWER_PERCENT = 6.5, 80
NOISY_PHASE = PHASES[0]


def percent(found):
    return 100 * float(np.mean(found))


def null_row(operation_share, seed, noisy=False):
    # Each metric is drawn afresh, so one table holds all the studies.
    studies = simulate_metrics(metrics=STUDIES, operation_share=operation_share, seed=seed)
    if noisy:
        noise = np.random.default_rng(seed).normal(0, 1.5, len(studies))
        studies["value"] += noise * (studies["phase"] == NOISY_PHASE)
    tests = stats.compare(studies, "control").table
    smallest = tests.groupby("metric")[["p", "p_holm"]].min()
    row = {"Operation's share": f"{operation_share:.0%}{', one noisy phase' if noisy else ''}"}
    for protocol in ("published", "default"):
        models = stats.study_models(studies, "control", protocol=protocol).table
        effects = models.query("kind == 'type3' and term == 'condition'")
        assert len(effects) == len(STUDIES) and "not converged" not in set(effects["status"])
        row[f"Model, {protocol}"] = percent(effects["p"] < 0.05)
    contrasts = models.query("kind == 'contrast'").groupby("metric")["p_holm"].min()
    return row | {
        "Model's phases, Holm": percent(contrasts < 0.05),
        "Sign-flip, uncorrected": percent(smallest["p"] < 0.05),
        "Sign-flip, Holm": percent(smallest["p_holm"] < 0.05),
    }


def power_row():
    studies = simulate_metrics(phases=["all"], metrics=STUDIES, dz={"all": 1.0}, seed=4)
    tests = stats.compare(studies, "control").table
    true_difference = np.sqrt(2)
    covered = (tests["ci_low"] <= true_difference) & (true_difference <= tests["ci_high"])
    return {
        "Power at dz 1, sign-flip": percent(tests["p"] < 0.05),
        "Power of the t test, in theory": 100 * stats.paired_power(1.0, 12),
        "Interval holds the truth": percent(covered),
    }


if __name__ == "__main__":
    nulls = [null_row(0.0, 0), null_row(0.2, 1), null_row(0.5, 2), null_row(0.5, 3, noisy=True)]
    print(f"Percent of {len(STUDIES)} null studies with p < 0.05\n")
    print_table(nulls)
    print_table([power := power_row()])
    worst = max(row[test] for row in nulls for test in ("Model, default", "Sign-flip, Holm"))
    sys.exit(worst > MAX_FALSE_PERCENT or power["Power at dz 1, sign-flip"] < MIN_POWER_PERCENT)
