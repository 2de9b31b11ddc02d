"""The `[lag]` section."""

from typing import Annotated

from pydantic import Field

from intraop.datamodel.settings.base import Section

_Radius = Annotated[float, Field(gt=0, le=30)]


class LagSettings(Section):
    radius_deg: _Radius = Field(
        default=1.5, description="Gaze and a candidate recur when they are at most this far apart."
    )
    other_radii_deg: tuple[_Radius, ...] = Field(
        default=(1.0, 2.0, 3.0),
        max_length=10,
        description="The lags are also given at these radii, to show how much they depend on it.",
    )
    max_lag_s: float = Field(
        default=3.0, ge=0.5, le=20, description="The profile runs from minus to plus this lag."
    )
    px_per_deg: float | None = Field(
        default=None,
        gt=0,
        description="Video pixels in a degree of view, for gaze that does not give its own.",
    )
