"""The `[gaze]` section."""

from typing import Annotated

from pydantic import Field

from intraop.datamodel.settings.base import Section

_Angle = Annotated[float, Field(gt=1, lt=180)]


class GazeSettings(Section):
    field_of_view_deg: tuple[_Angle, _Angle] | None = Field(
        default=None,
        description="Width and height of the image in degrees, for recordings with no geometry.",
    )
    saccade_deg_s: float = Field(
        default=30.0, ge=5, le=500, description="Gaze that moves faster than this is not fixating."
    )
    min_fixation_s: float = Field(
        default=0.06, ge=0.02, le=1, description="Shorter fixations are dropped."
    )
    max_blink_s: float = Field(
        default=0.6,
        ge=0.1,
        le=2,
        description="Losing both eyes for longer than this is tracking loss, not a blink.",
    )
    ipa_window_s: float = Field(
        default=10.0,
        ge=2,
        le=60,
        description="Usable pupil time behind each threshold of the default IPA.",
    )
    entropy_bins: int = Field(
        default=20, ge=2, le=100, description="Bins along each side of the image, for entropy."
    )
    entropy_block: int = Field(
        default=200,
        ge=50,
        le=5000,
        description="Fixations in each block of the default entropies; fewer give no value.",
    )
