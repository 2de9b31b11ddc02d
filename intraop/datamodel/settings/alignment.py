"""The [alignment] section."""

from pydantic import Field

from intraop.datamodel.settings.base import Section

MAX_GAZE_TO_SCENE_S = 0.5
_MEANING = (
    "Seconds by which the {}'s glasses stamp gaze later than their scene video. "
    "Left out, it is estimated from head turns, and applied if the estimate is firm."
)


class GazeToScene(Section):
    surgeon: float | None = Field(
        default=None,
        ge=-MAX_GAZE_TO_SCENE_S,
        le=MAX_GAZE_TO_SCENE_S,
        description=_MEANING.format("surgeon"),
    )
    assistant: float | None = Field(
        default=None,
        ge=-MAX_GAZE_TO_SCENE_S,
        le=MAX_GAZE_TO_SCENE_S,
        description=_MEANING.format("assistant"),
    )


class AlignmentSettings(Section):
    gaze_to_scene_s: GazeToScene = Field(
        default=GazeToScene(), description="The delay of each wearer's gaze."
    )
    max_error_deg: float = Field(
        default=0.5,
        ge=0.1,
        le=5,
        description="A sample is left unmapped when the monitor's position is more doubtful than "
        "this, as happens a second or so after its picture was last matched.",
    )
