"""Scores of the Surgery Task Load Index (Wilson et al., 2011)."""

import math
from collections.abc import Sequence

from intraop.datamodel.errors import InputError
from intraop.datamodel.measure import Measure
from intraop.datamodel.questionnaires import DIMENSIONS, MAX_WEIGHT, N_CHOICES, subscale_metric
from intraop.datamodel.settings.questionnaires import SurgTlxSettings


def surg_tlx_measures(ratings: Sequence[float], weights: Sequence[int] | None) -> list[Measure]:
    """One questionnaire's scores, in points of the scale that it was answered on.

    Ratings and weights are in the order mental, physical, temporal, complexity, stress,
    distractions. `surg_tlx` is Σ weight × rating / 15, and `surg_tlx_unweighted` the mean rating.
    `surg_tlx_mental` is that rating and `surg_tlx_mental_weighted` is weight × rating, and so on.
    A score that needs a missing rating, or weights where there are none, is empty with the reason.
    """
    if len(ratings) != len(DIMENSIONS):
        raise InputError(f"SURG-TLX has six ratings, but {len(ratings)} were given.")
    if weights is not None and (
        len(weights) != len(DIMENSIONS)
        or sum(weights) != N_CHOICES
        or not all(weight in range(MAX_WEIGHT + 1) for weight in weights)
    ):
        raise InputError("SURG-TLX has six whole weights from 0 to 5, which sum to 15.")
    plain = dict(zip(DIMENSIONS, map(float, ratings), strict=True))
    factors = [math.nan] * len(DIMENSIONS) if weights is None else list(weights)
    products = {name: plain[name] * factor for name, factor in zip(plain, factors, strict=True)}

    def measure(metric: str, value: float, used: Sequence[str], unit: str = "points") -> Measure:
        if not math.isnan(value):
            return Measure(metric, value, unit, math.nan)
        skipped = [DIMENSIONS[name].lower() for name in used if math.isnan(plain[name])]
        reason = f"no rating of {', '.join(skipped)}" if skipped else "no choices or weights given"
        return Measure.empty(metric, unit, reason, math.nan)

    return [
        measure("surg_tlx", sum(products.values()) / N_CHOICES, list(plain)),
        measure("surg_tlx_unweighted", sum(plain.values()) / len(plain), list(plain)),
        *(measure(subscale_metric(name, weighted=False), plain[name], [name]) for name in plain),
        *(
            measure(subscale_metric(name, weighted=True), products[name], [name], "weighted points")
            for name in plain
        ),
    ]


def surg_tlx_methods(settings: SurgTlxSettings) -> str:
    """One Markdown paragraph on how the questionnaire was scored."""
    scale = " from {:g} to {:g}".format(*settings.scale) if settings.scale else ""
    return (
        "Subjective workload was measured with the Surgery Task Load Index (SURG-TLX; Wilson et "
        f"al., 2011), whose six dimensions were each rated{scale}. The unweighted score is the "
        "mean rating. Where the 15 pairwise choices were made, a dimension's weight is the number "
        "that it won, its weighted subscale is weight × rating, and the weighted score is the sum "
        "of those divided by 15."
    )
