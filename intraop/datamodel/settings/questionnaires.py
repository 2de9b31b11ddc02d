"""[surg_tlx] and [utility]: the scales that the questionnaires were answered on."""

from pydantic import Field, field_validator

from intraop.datamodel.settings.base import Section


class RatingSettings(Section):
    """A scale has no default: ratings cannot tell 0 to 20 from 1 to 20 or 0 to 100."""

    scale: tuple[float, float] | None = Field(
        None,
        description="The lowest and the highest possible rating, such as [0, 20]. Required once "
        "the study has this questionnaire.",
    )

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("give the lowest rating and then the highest, such as [0, 20]")
        return scale


class SurgTlxSettings(RatingSettings):
    """The scale of the six SURG-TLX ratings."""


class UtilitySettings(RatingSettings):
    """The scale of the utility ratings."""
