"""What following the monitors leaves behind."""

from array import array
from dataclasses import dataclass, field, replace

import numpy as np

from intraop.alignment.head_motion import HeadPath
from intraop.alignment.scene_search import Lock

SURROUND_PX = (30, 18)
_MIN_POSES = 3


@dataclass(frozen=True)
class Sighting:
    """A stretch in which one monitor was followed without being lost."""

    poses: np.ndarray
    """Rows of the time, the box on screen and the nine values of the pose in the room."""
    matches: np.ndarray
    """Rows of the time, the offset and the frame's length."""
    surround: np.ndarray
    """The room round the screen, to know it again by: summed grey, and times in view."""
    marked_as: int | None


@dataclass
class SightingLog:
    """A sighting as it is written, packed tightly since it can last for hours."""

    poses: array = field(default_factory=lambda: array("d"))
    matches: array = field(default_factory=lambda: array("d"))
    surround: np.ndarray = field(default_factory=lambda: np.zeros((*SURROUND_PX[::-1], 2)))
    marked_as: int | None = None

    def sighting(self) -> Sighting:
        poses, matches = np.reshape(self.poses, (-1, 14)), np.reshape(self.matches, (-1, 3))
        return Sighting(poses, matches, self.surround, self.marked_as)


@dataclass(frozen=True)
class Run:
    """What was seen while one part of the video was on screen."""

    part: int
    head: HeadPath
    sightings: list[Sighting]
    in_step_s: float
    """The last time at which a monitor kept step with the video."""
    next_lock: Lock | None
    """Where the video was found instead, if the run ended because it was lost."""

    def until(self, end_s: float) -> "Run":
        kept = self.head.time_s <= end_s
        head = HeadPath(
            self.head.time_s[kept], self.head.rotations[kept], self.head.doubt_deg[kept]
        )
        sightings = [
            replace(
                sighting,
                poses=sighting.poses[sighting.poses[:, 0] <= end_s],
                matches=sighting.matches[sighting.matches[:, 0] <= end_s],
            )
            for sighting in self.sightings
        ]
        return replace(
            self, head=head, sightings=[s for s in sightings if len(s.poses) >= _MIN_POSES]
        )
