"""One segment of the glasses seen against one part of the video, and its clock."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from intraop.alignment.scene_clock import agrees, fit_pieces
from intraop.alignment.scene_tracking import Run
from intraop.datamodel.clocks import Clock, ClockSegment

_VOTERS = 15


@dataclass(frozen=True)
class Stretch:
    span_s: tuple[float, float]
    """The glasses' segment, in the scene video's time."""
    part_s: tuple[float, float]
    runs: list[Run]
    given: ClockSegment | None
    """The clock by the user's sync points."""

    def clock(self, matches: pd.DataFrame) -> list[ClockSegment]:
        """From scene time to video time, carried to the ends of the segment and the part.

        Between two pieces the video jumped at a time that is not known, so there is no clock.
        """
        pieces = fit_pieces(matches) or ([self.given] if self.given else [])
        if pieces:
            pieces[0] = replace(pieces[0], start_s=-np.inf)
            pieces[-1] = replace(pieces[-1], end_s=np.inf)
        bounded = []
        for piece in pieces:
            first_s, last_s = (np.array(self.part_s) - piece.offset_s) / piece.rate
            start_s = max(piece.start_s, self.span_s[0], first_s)
            end_s = min(piece.end_s, self.span_s[1], last_s)
            bounded.append(replace(piece, start_s=float(start_s), end_s=float(end_s)))
        return [piece for piece in bounded if piece.start_s < piece.end_s]


def match_table(stretches: list[Stretch], numbers: list[int]) -> pd.DataFrame:
    """`time_s, offset_s, frame_s, stretch, monitor`, given the monitor of each sighting in turn."""
    sightings = [
        (place, sighting)
        for place, stretch in enumerate(stretches)
        for run in stretch.runs
        for sighting in run.sightings
    ]
    rows = [
        np.column_stack([sighting.matches, np.tile([place, monitor], (len(sighting.matches), 1))])
        for (place, sighting), monitor in zip(sightings, numbers, strict=True)
    ]
    table = pd.DataFrame(
        np.vstack([np.empty((0, 5)), *rows]),
        columns=["time_s", "offset_s", "frame_s", "stretch", "monitor"],
    )
    return table.astype({"stretch": int, "monitor": int}).sort_values("time_s", kind="stable")


def residuals_s(matches: pd.DataFrame, clock: Clock) -> np.ndarray:
    return (matches["time_s"] + matches["offset_s"]).to_numpy() - clock.convert(matches["time_s"])


def contradicted(time_s: np.ndarray, matches: pd.DataFrame, clock: Clock) -> np.ndarray:
    """Where nearly all matches disagree with the clock: the monitors show something else."""
    if len(matches) < _VOTERS:
        return np.zeros(len(time_s), bool)
    agree = pd.Series(agrees(residuals_s(matches, clock), matches["frame_s"].to_numpy()))
    share = agree.rolling(_VOTERS, center=True, min_periods=1).mean()
    return np.interp(time_s, matches["time_s"], share) < 0.2
