"""[phases]: how phase files and markers are read."""

from typing import Self

from pydantic import Field, model_validator

from intraop.datamodel.names import name_key
from intraop.datamodel.settings.base import Section


class PhaseSettings(Section):
    aliases: dict[str, tuple[str, ...]] = Field(
        default={},
        description="For each phase, the other names that files give it.",
    )
    frame_rate_hz: float | None = Field(
        default=None,
        gt=0,
        le=1000,
        description="Frames a second in a Frame/Phase file. Unset: the video's rate, else 25.",
    )
    tier: str | None = Field(
        default=None,
        description="The ELAN tier or BORIS subject that holds the phases, if there are several.",
    )
    markers: dict[str, tuple[str, str]] = Field(
        default={},
        description="For each phase, the EEG markers that start and end it.",
    )

    @model_validator(mode="after")
    def _each_alias_names_one_phase(self) -> Self:
        owners: dict[str, str] = {}
        for phase, others in self.aliases.items():
            for name in (phase, *others):
                if owners.setdefault(name_key(name), phase) != phase:
                    raise ValueError(
                        f"'{name}' stands for both '{owners[name_key(name)]}' and '{phase}'"
                    )
        return self
