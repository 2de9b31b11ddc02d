"""What every section of the settings shares."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Protocol = Literal["default", "published"]


class Section(BaseModel):
    """Immutable, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
