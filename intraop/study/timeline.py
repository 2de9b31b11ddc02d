"""How each stream's time maps onto every other's, from the direct links between them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise, permutations

import numpy as np

from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.errors import InputError, NoMatchError
from intraop.datamodel.sessions import STREAM_NAMES, STREAMS

Link = Callable[[str, str], Clock | None]
"""The clock from a stream to one earlier in STREAMS; None if there is nothing to find it from."""
Cuts = Callable[[str], Sequence[float]]
"""Where a stream's second and later pieces start. Each piece has an offset of its own."""


class Timeline:
    def __init__(self, link: Link, cuts: Cuts, stated: Link = lambda *_: None) -> None:
        """A `stated` clock comes before any link, and holds just as far as it says."""
        self._link, self._cuts, self._stated = link, cuts, stated

    def clock(self, source: str, target: str) -> Clock:
        """The map by the fewest links, so that a further stream never moves an existing map."""
        if source == target:
            return Clock.identity()
        causes: list[str] = []
        for _, clock in self.routes(source, target, causes.append):
            return clock
        advice = (
            "Add a moment seen on both to decisions/sync_points.csv, or, if a file was typed on "
            "another clock, name that under 'phases_clock' or 'events_clock' in sessions.csv."
        )
        raise NoMatchError(
            f"{STREAM_NAMES[source]} and {STREAM_NAMES[target]} are not on one clock"
            + (f": {causes[0]}" if causes else f". {advice}")
        )

    def routes(
        self, source: str, target: str, failed: Callable[[str], None] = lambda reason: None
    ) -> Iterator[tuple[tuple[str, ...], Clock]]:
        """Every map between two streams with the streams that it passes, the shortest first."""
        others = [stream for stream in STREAMS if stream not in (source, target)]
        for count in range(len(others) + 1):
            for between in permutations(others, count):
                try:
                    links = self._chain([source, *between, target])
                except InputError as error:
                    failed(error.reason)
                    continue
                if links:
                    yield between, reduce(Clock.then, links)

    def _chain(self, route: list[str]) -> list[Clock]:
        links = []
        for here, there in pairwise(route):
            later, earlier = sorted((here, there), key=STREAMS.index, reverse=True)  # type: ignore[arg-type]
            whole = self._stated(later, earlier)
            if whole is None:
                found = self._link(later, earlier)
                if found is None:
                    return []
                whole = extended(found, self._cuts(later), self._cuts(earlier))
            links.append(whole if here == later else whole.inverse())
        return links


def extended(clock: Clock, source_cuts: Sequence[float], target_cuts: Sequence[float]) -> Clock:
    """Carry each segment on as far as its offset holds: to the next piece of either stream.

    A clock that is known only while both devices ran would make one flat battery empty the other
    device's later phases.
    """
    segments = sorted(clock.segments, key=lambda segment: segment.start_s)
    grown: list[ClockSegment] = []
    for place, segment in enumerate(segments):
        cuts_s = [*source_cuts, *((cut - segment.offset_s) / segment.rate for cut in target_cuts)]
        # The middle tells the piece, since rounding can put an end just across a cut.
        middle_s = np.clip([segment.start_s, segment.end_s], -1e9, 1e9).mean()
        earliest_s = [cut for cut in cuts_s if cut <= middle_s] + [s.end_s for s in grown[-1:]]
        latest_s = [cut for cut in cuts_s if cut > middle_s]
        latest_s += [later.start_s for later in segments[place + 1 : place + 2]]
        start_s = min(segment.start_s, max(earliest_s, default=-np.inf))
        end_s = max(segment.end_s, min(latest_s, default=np.inf))
        grown.append(replace(segment, start_s=start_s, end_s=end_s))
    return Clock(tuple(grown))
