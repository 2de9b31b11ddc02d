"""Keep each instrument's number from frame to frame. Positions are never smoothed."""

from dataclasses import dataclass

import numpy as np

from intraop.affordance.detector import MIN_SCORE
from intraop.datamodel.instruments import Instrument

MIN_FOLLOWED_SCORE = 0.03
MEMORY_S = 2.0
_FAINT_FOR_S = 1.0
_JUMP, _SPEED, _MAX_JUMP = 0.12, 1.5, 0.6
"""A tip may move `_JUMP` picture heights, and `_SPEED` more each second, up to `_MAX_JUMP`."""
_MAX_TURN_DEG = 60.0


@dataclass(frozen=True)
class _Seen:
    instrument: Instrument
    time_s: float
    clear_s: float
    """When it last scored `MIN_SCORE` or more."""


class Identities:
    """Matches each frame's instruments to those seen lately, by their tips and directions.

    A faint detection counts only as the sequel of a recent clear one. So an instrument does not
    flicker at the threshold, and noise starts nothing.
    """

    def __init__(self, frame_height_px: int) -> None:
        self._height_px = frame_height_px
        self._seen: dict[int, _Seen] = {}
        self._count = 0

    def update(self, time_s: float, found: list[Instrument]) -> dict[int, Instrument]:
        """The frame's instruments by number, from 1. Call it in the order of time."""
        self._seen = {
            number: seen for number, seen in self._seen.items() if time_s - seen.time_s <= MEMORY_S
        }
        pairs = [
            (self._cost(instrument, seen, time_s), row, number)
            for row, instrument in enumerate(found)
            for number, seen in self._seen.items()
        ]
        matched: dict[int, int] = {}
        for cost, row, known in sorted(pairs):  # the closest first
            if cost < 1 and row not in matched and known not in matched.values():
                matched[row] = known
        present = {}
        for row, instrument in enumerate(found):
            clear = instrument.score >= MIN_SCORE
            if clear and row not in matched:
                matched[row] = self._count = self._count + 1
            if number := matched.get(row):
                clear_s = time_s if clear else self._seen[number].clear_s
                self._seen[number] = _Seen(instrument, time_s, clear_s)
                present[number] = instrument
        return present

    def _cost(self, instrument: Instrument, seen: _Seen, time_s: float) -> float:
        """From 0 for no change to 1 for a different instrument."""
        before, elapsed_s = seen.instrument, time_s - seen.time_s
        reach = min(_JUMP + _SPEED * elapsed_s, _MAX_JUMP) * self._height_px
        moved = np.hypot(instrument.x_px - before.x_px, instrument.y_px - before.y_px) / reach
        turned = abs((instrument.angle_deg - before.angle_deg + 180) % 360 - 180) / _MAX_TURN_DEG
        faint = instrument.score < MIN_SCORE
        if max(moved, turned) >= 1 or (faint and time_s - seen.clear_s >= _FAINT_FOR_S):
            return 1.0
        # In a close call the clearer detection and the more recent instrument win.
        return (moved + turned + 0.5 * faint + 0.4 * elapsed_s / MEMORY_S) / 3
