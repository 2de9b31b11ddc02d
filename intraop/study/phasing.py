"""A session's phases, in the time of each of its streams."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from intraop import io
from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.phases import Phases
from intraop.datamodel.sessions import STREAM_NAMES
from intraop.study.plan import Plan
from intraop.study.streams import Streams
from intraop.study.timeline import Timeline

WHOLE_SESSION = "all"
_MINUTES_AS_SECONDS = 50  # 60, with room for a recording that stops a little early
_WORTH_A_NOTE = 0.95  # of a phase, covered by a recording


@dataclass(frozen=True)
class Placed:
    """One phase on one stream's clock."""

    within: Intervals
    absence: str = ""
    """Why the stream has nothing in this phase, if so."""
    caveat: str = ""


def from_markers(plan: Plan) -> bool:
    """Whether the phases are marked in the EEG: `markers` in their column, or in the settings."""
    path = plan.row.phases
    if path is None:
        return bool(plan.settings.phases.markers and plan.row.eeg)
    return path == plan.row.eeg or (path.name.lower() == "markers" and not path.exists())


def typed_clock(plan: Plan, kind: str) -> str:
    """The stream in whose time the `phases` or `events` file was typed."""
    row, streams = plan.row, plan.row.streams
    if kind == "phases" and from_markers(plan):
        if not row.eeg:
            raise InputError("its phases are EEG markers, but it has no EEG. Name a phases file.")
        return "eeg"
    if stated := getattr(row, f"{kind}_clock") or getattr(plan.settings.clocks, kind):
        return stated
    if len(streams) > 1:
        choices = " or ".join(f'"{stream}"' for stream in streams)
        raise InputError(
            f"with several streams, it is unknown whose time the {kind} file is in. "
            f"Add to study.toml: [clocks] {kind} = {choices}."
        )
    return streams[0] if streams else "video"


def read_phase_file(plan: Plan, video_rate_hz: float | None) -> Phases:
    assert plan.row.phases
    settings = plan.settings.phases
    rate_hz = settings.frame_rate_hz or video_rate_hz
    return io.read_phases(
        plan.row.phases, aliases=settings.aliases, frame_rate_hz=rate_hz, tier=settings.tier
    )


def require_seconds(phases: Phases, recorded: Intervals, path: Path | None) -> None:
    """Refuse phases that fill only the opening moments: they were typed in minutes or hours."""
    last_s, recorded_s = phases.rows["end_s"].max(), recorded.total_s
    if len(phases.rows) > 1 and 0 < last_s < recorded_s / _MINUTES_AS_SECONDS:
        raise InputError(
            f"every phase ends by {last_s:g} s, in a recording of {recorded_s:.0f} s. Give times "
            "in seconds or as 00:12:30. If they are right, add a phase for the rest.",
            path,
        )


class Phasing:
    def __init__(self, streams: Streams, timeline: Timeline) -> None:
        self._streams, self._timeline, self._plan = streams, timeline, streams.plan

    @cached_property
    def phases(self) -> Phases | None:
        """None if the session is one phase."""
        plan, settings = self._plan, self._plan.settings.phases
        if not (plan.row.phases or from_markers(plan)):
            return None
        clock = typed_clock(plan, "phases")
        if from_markers(plan):
            markers = self._streams.eeg_markers.value
            return io.phases_from_markers(markers, settings.markers, aliases=settings.aliases)
        phases = read_phase_file(plan, self._video_rate_hz())
        self._require_recorded(phases, clock)
        return phases

    @cached_property
    def intervals(self) -> dict[str, Intervals]:
        """As they were typed."""
        return self.phases.intervals if self.phases else {WHOLE_SESSION: Intervals.always()}

    def placed(self, stream: str, *, recorded: Intervals | None = None) -> dict[str, Placed]:
        """Each phase in a stream's time, with what is lacking of it in `recorded`."""
        if self.phases is None:
            return {WHOLE_SESSION: Placed(Intervals.always())}
        clock = self._timeline.clock(typed_clock(self._plan, "phases"), stream)
        return {
            name: _placed(clock.convert_intervals(typed), typed.total_s, stream, recorded)
            for name, typed in self.intervals.items()
        }

    def _video_rate_hz(self) -> float | None:
        try:
            return self._streams.outline("video").rate_hz if self._plan.row.video else None
        except InputError:
            # A file that counts frames must not fall back on 25 a second unnoticed.
            first, second = (read_phase_file(self._plan, rate_hz).rows for rate_hz in (25, 50))
            if not first.equals(second):
                raise
            return None

    def _require_recorded(self, phases: Phases, clock: str) -> None:
        """A phase outside every recording was mistyped, or typed on another clock."""
        streams = sorted(self._plan.row.streams, key=lambda stream: stream != clock)
        if clock not in streams:
            return None
        recorded, fault = Intervals(), None
        for stream in streams:
            try:
                own = self._streams.outline(stream).recorded
                recorded |= self._timeline.clock(stream, clock).convert_intervals(own)
            except InputError:
                return None  # it may hold the phase; its own fault is reported with its metrics
            if stream == clock:
                require_seconds(phases, own, self._plan.row.phases)
            try:
                return phases.require_within(recorded)
            except InputError as error:
                fault = InputError(error.reason, self._plan.row.phases)
        assert fault
        raise fault


def _placed(within: Intervals, typed_s: float, stream: str, recorded: Intervals | None) -> Placed:
    name = STREAM_NAMES[stream]
    if not within:
        advice = "Add a sync point for this part of the operation."
        return Placed(within, f"this phase could not be put on the clock of {name}. {advice}")
    covered = within if recorded is None else within & recorded
    if recorded is not None and not covered:
        if within.starts_s[0] >= recorded.ends_s[-1]:
            return Placed(within, f"the recording of {name} ended before this phase")
        began = within.ends_s[-1] <= recorded.starts_s[0]
        when = "began after" if began else "was paused during"
        return Placed(within, f"the recording of {name} {when} this phase")
    share = covered.total_s / typed_s
    caveat = f"{name} covers {share:.0%} of this phase" if share < _WORTH_A_NOTE else ""
    return Placed(within, caveat=caveat)
