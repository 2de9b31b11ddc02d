"""The `[hotspot]` section, and the options of `intraop train hotspot`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from intraop.datamodel.settings.base import Section

_SidePx = Annotated[int, Field(ge=64, le=1024, multiple_of=32)]


class HotspotSettings(Section):
    model: Path | None = Field(
        default=None,
        description="A model from `intraop train hotspot`, or a folder of cross-fitted ones, "
        "relative to the study. A model is never scored on a video that trained it.",
    )


class HotspotTraining(Section):
    segformer: str | None = Field(
        default=None, description="A SegFormer checkpoint (folder or Hub name) to start from."
    )
    size_px: tuple[_SidePx, _SidePx] | None = Field(
        default=None, description="The network's input: 384 x 224, or 512 x 512 for SegFormer."
    )
    steps: int = Field(default=2000, ge=1, description="Training steps.")
    batch_size: int = Field(default=16, ge=1, le=256, description="Frames in each step.")
    min_distance: float = Field(
        default=0.05,
        ge=0,
        le=1,
        description="Least mean distance from tip to hotspot in a clip's first half, in widths.",
    )
    held_out: float = Field(
        default=0.2, ge=0, lt=1, description="The share of operations kept for testing."
    )
    folds: int | None = Field(default=None, ge=2, description="Cross-fit this many models.")
    seed: int = Field(default=0, ge=0, lt=2**32, description="Seeds the split and the training.")

    @property
    def input_px(self) -> tuple[int, int]:
        return self.size_px or ((512, 512) if self.segformer else (384, 224))
