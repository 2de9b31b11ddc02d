"""The options of `intraop ground`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from intraop.datamodel.settings.base import Section

Motion = Literal["diffeomorphic", "homography", "similarity"]
GlobalTransform = Literal["similarity", "homography"]
Side = Literal["left", "right", "top", "bottom"]


class GroundingSettings(Section):
    motion: Motion = Field(
        default="diffeomorphic", description="The motion model, or one of its RANSAC baselines."
    )
    transform: GlobalTransform = Field(
        default="similarity", description="The global part of the diffeomorphic model."
    )
    instrument: Side | None = Field(
        default=None, description="Follow the instrument that enters from this side."
    )
    min_clip_s: float = Field(default=10.0, ge=1, le=60, description="Shorter clips are dropped.")
    max_clip_s: float = Field(default=30.0, ge=2, le=120, description="Longer clips are divided.")
    max_hidden_s: float = Field(
        default=5.0, gt=0, description="A clip whose hotspot is hidden for longer is divided."
    )

    @model_validator(mode="after")
    def _divisible(self) -> Self:
        if self.max_clip_s < 2 * self.min_clip_s:
            raise ValueError("the longest clip must be at least twice as long as the shortest")
        return self
