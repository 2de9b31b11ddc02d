"""The direct evidence that puts two of a session's streams on one clock."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from intraop import alignment, workload
from intraop.alignment.sync_points import locate
from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.eeg import Eeg
from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.results import SYNC_COLUMNS, Problem
from intraop.datamodel.sessions import STREAMS, WEARERS
from intraop.io.clocks import Clocks, read_clocks
from intraop.study.mapping import Mapping, sync_times_s
from intraop.study.steps import Step
from intraop.study.streams import Streams
from intraop.study.timeline import Timeline

_CONTRADICTION_S = 2.0
_ROUNDING_S = 1e-3
_WHOLE = ((-np.inf, np.inf),)


class Links:
    def __init__(self, streams: Streams, mapping: Mapping) -> None:
        self._streams, self._mapping, self._row = streams, mapping, streams.row

    @property
    def timeline(self) -> Timeline:
        # Not kept, since a cycle of references would hold a finished session's signals in memory.
        return Timeline(
            self._link, lambda s: [start for start, _ in self._pieces(s)[1:]], self.stated
        )

    @property
    def eeg_match(self) -> Step["alignment.ClockMatch"]:
        streams = self._streams
        points = sync_times_s(streams.plan, "gaze", "eeg")
        blinks = streams.step("blinks", lambda found: found.blinks, streams.gaze_analysis())
        # By value, so that settings which leave the blinks alone leave the clock alone.
        return streams.step("eeg_match", _match, streams.gaze(), blinks.value, streams.eeg, points)

    def to_session(self, stream: str) -> Clock:
        """From a stream's own time to session time."""
        base = self._row.streams[0]
        clock = self.timeline.clock(stream, base)
        return clock.then(self._mapping.session_clock()) if base == "video" else clock

    def sync_table(self) -> pd.DataFrame:
        rows = []
        for stream in self._row.streams:
            key = {"session": self._row.session, "stream": stream, "note": ""}
            try:
                recorded = self._streams.outline(stream).recorded
                segments = self.to_session(stream).segments
            except InputError as error:
                note = Problem.from_error(self._row.session, stream, error).reason
                rows.append(key | {"segment": 1, "method": "none", "note": note})
                continue
            spans = [(s, recorded & Intervals([(s.start_s, s.end_s)])) for s in segments]
            used = [(segment, span) for segment, span in spans if span.total_s > _ROUNDING_S]
            for number, (segment, span) in enumerate(used, start=1):
                reach = {"start_s": span.starts_s[0], "end_s": span.ends_s[-1]}
                rows.append(key | {"segment": number} | vars(segment) | reach)
        return pd.DataFrame(rows, columns=SYNC_COLUMNS)

    def verify_points(self) -> None:
        """Refuse sync points that fail, or that another route between their streams contradicts."""
        for earlier, later in combinations(STREAMS, 2):
            if (points := sync_times_s(self._streams.plan, later, earlier)) is None:
                continue
            direct = self._link(later, earlier)
            for between, clock in self.timeline.routes(later, earlier) if direct else ():
                miss_s = np.nan_to_num(np.abs(clock.convert(points[0]) - points[1])).max()
                if between and miss_s > _CONTRADICTION_S:
                    raise InputError(
                        f"its sync point between '{later}' and '{earlier}' is {miss_s:.1f} s from "
                        f"where '{between[0]}' puts it. Correct decisions/sync_points.csv."
                    )

    @cached_property
    def _known(self) -> Clocks:
        return read_clocks(self._streams.plan.folder / "decisions", self._row.session)

    def stated(self, source: str, target: str) -> Clock | None:
        """The clock in decisions/clocks.csv, unless a sync point says otherwise."""
        clock = self._known.get((source, target))
        if clock and (points := sync_times_s(self._streams.plan, source, target)):
            agree = np.abs(clock.convert(points[0]) - points[1]) <= _ROUNDING_S
            return clock if agree.all() else None
        return clock

    def _link(self, source: str, target: str) -> Clock | None:
        points = sync_times_s(self._streams.plan, source, target)
        both = (source, target) == ("gaze", "eeg") and self._row.gaze and self._row.eeg
        if both and (points is None or (self._at_hand("gaze") and self._at_hand("eeg"))):
            return self.eeg_match.value.clock
        if source in WEARERS and target == "video" and self._mapping.possible(source):
            try:
                return self._mapping.summary(source).clock
            except InputError:
                if points is None:
                    raise
        if points is None:
            return None
        return clock_by_points(*points, self._pieces(source), self._pieces(target))

    def _pieces(self, stream: str) -> Sequence[tuple[float, float]]:
        return self._streams.outline(stream).pieces if self._at_hand(stream) else _WHOLE

    def _at_hand(self, stream: str) -> bool:
        """Sync points still hold for a device whose recording is absent or damaged."""
        if not getattr(self._row, stream):
            return False
        try:
            self._streams.outline(stream)
        except InputError:
            if stream == "video":  # its time may jump between parts that we cannot see
                raise
            return False
        return True


def clock_by_points(
    source_s: np.ndarray,
    target_s: np.ndarray,
    source_pieces: Sequence[tuple[float, float]],
    target_pieces: Sequence[tuple[float, float]],
) -> Clock:
    """A point speaks only for its own piece of each stream, since a pause may lie between two."""
    place = locate(target_s, target_pieces)
    segments: list[ClockSegment] = []
    for number in np.unique(place):
        clock = alignment.clock_from_points(
            source_s[place == number], target_s[place == number], source_pieces
        )
        piece = ClockSegment(0.0, 0.0, "reference", 0.0, *target_pieces[number])
        segments += (clock.then(Clock((piece,))) if len(target_pieces) > 1 else clock).segments
    return Clock(tuple(segments))


def _match(
    gaze: Gaze, blinks: Intervals, eeg: Eeg, points: tuple[np.ndarray, np.ndarray] | None
) -> "alignment.ClockMatch":
    return alignment.sync_gaze_to_eeg(
        gaze, blinks, eeg, lambda: workload.eeg_blink_times(eeg), points
    )
