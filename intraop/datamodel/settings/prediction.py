"""The `[prediction]` section."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from intraop.datamodel.settings.base import Section

BuiltInPredictor = Literal["tips", "axes", "centre"]


class PredictionSettings(Section):
    predictors: tuple[BuiltInPredictor, ...] = Field(
        default=("tips", "axes"),
        description="The built-in predictors that are run on each video and compared with gaze.",
    )
    axes_averaging_s: float = Field(
        default=0.0,
        ge=0,
        le=10,
        description="Window over which `axes` is averaged; 0, 1 and 5 are the published ones.",
    )
    model: Path | None = Field(
        default=None,
        description="A detector from `intraop train instruments`, in place of the shipped one.",
    )
    max_rate_hz: float = Field(
        default=25.0, ge=1, le=25, description="Frames examined each second, at most."
    )

    @field_validator("predictors")
    @classmethod
    def _each_once(cls, names: tuple[BuiltInPredictor, ...]) -> tuple[BuiltInPredictor, ...]:
        return tuple(dict.fromkeys(names))
