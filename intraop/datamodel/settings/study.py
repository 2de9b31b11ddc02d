"""All of study.toml."""

from pydantic import Field, PositiveInt, field_validator

from intraop.datamodel.names import name_key
from intraop.datamodel.sessions import Stream
from intraop.datamodel.settings.alignment import AlignmentSettings
from intraop.datamodel.settings.base import Protocol, Section
from intraop.datamodel.settings.design import DesignSettings
from intraop.datamodel.settings.eeg import EegSettings
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.datamodel.settings.hotspot import HotspotSettings
from intraop.datamodel.settings.lag import LagSettings
from intraop.datamodel.settings.phases import PhaseSettings
from intraop.datamodel.settings.prediction import PredictionSettings
from intraop.datamodel.settings.questionnaires import SurgTlxSettings, UtilitySettings


class ClockSettings(Section):
    phases: Stream | None = Field(None, description="Whose time the phases files are typed in.")
    events: Stream | None = Field(None, description="Whose time the events files are typed in.")

    @field_validator("phases", "events", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return name_key(value) if isinstance(value, str) else value


class EventSettings(Section):
    instructions: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="The events that are verbal instructions. * stands for any text.",
    )


class AnnotationSettings(Section):
    reference: str | None = Field(
        None, description="The group in annotations.csv that the others are compared with."
    )
    experts: str | None = Field(None, description="The group whose mean point is the truth.")
    size_px: tuple[PositiveInt, PositiveInt] | None = Field(
        None, description="The images' width and height, for the image-centre baseline."
    )


class Settings(Section):
    protocol: Protocol = Field("default", description="'published' follows the paper's formulas.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds every random step.")
    design: DesignSettings = DesignSettings()
    clocks: ClockSettings = ClockSettings()
    phases: PhaseSettings = PhaseSettings()
    events: EventSettings = EventSettings()
    eeg: EegSettings = EegSettings()
    gaze: GazeSettings = GazeSettings()
    alignment: AlignmentSettings = AlignmentSettings()
    prediction: PredictionSettings = PredictionSettings()
    hotspot: HotspotSettings = HotspotSettings()
    lag: LagSettings = LagSettings()
    surg_tlx: SurgTlxSettings = SurgTlxSettings()
    utility: UtilitySettings = UtilitySettings()
    annotations: AnnotationSettings = AnnotationSettings()

    @field_validator("protocol", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return name_key(value) if isinstance(value, str) else value
