"""[design]: how the operations of a study are compared."""

from pydantic import Field

from intraop.datamodel.settings.base import Section


class Outcome(Section):
    """One declared primary outcome."""

    metric: str = Field(min_length=1, description="The metric's name in metrics.csv.")
    phase: str | None = Field(
        None, min_length=1, description="The phase. Without it, every phase that the metric has."
    )


class DesignSettings(Section):
    reference: str | None = Field(
        None,
        min_length=1,
        description="The condition that the others are compared with: differences are the other "
        "condition minus this one.",
    )
    paired: bool = Field(
        True,
        description="Whether operations are matched by `pair`. Set it to false for independent "
        "groups, which get the two-sample permutation test.",
    )
    primary: tuple[Outcome, ...] = Field(
        (),
        description="The primary outcomes, corrected together as one family, such as "
        '[{ metric = "tar", phase = "Calot" }].',
    )
