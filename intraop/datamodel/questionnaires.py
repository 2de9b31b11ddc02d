"""The SURG-TLX questionnaire (Wilson et al., 2011): its dimensions, and one surgeon's answers."""

from dataclasses import dataclass

DIMENSIONS = {
    "mental": "Mental demands",
    "physical": "Physical demands",
    "temporal": "Temporal demands",
    "complexity": "Task complexity",
    "stress": "Situational stress",
    "distractions": "Distractions",
}
N_CHOICES = 15
MAX_WEIGHT = 5


def subscale_metric(dimension: str, *, weighted: bool) -> str:
    """A subscale's name in metrics.csv."""
    return f"surg_tlx_{dimension}{'_weighted' if weighted else ''}"


@dataclass(frozen=True)
class SurgTlx:
    """In the order of `DIMENSIONS`. A skipped rating is NaN; without choices, no weights."""

    ratings: tuple[float, ...]
    weights: tuple[int, ...] | None
