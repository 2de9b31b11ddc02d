"""One operation's files in a BIDS data set."""

import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from intraop import io
from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.errors import InputError, NoMatchError
from intraop.datamodel.progress import Progress
from intraop.datamodel.results import Problem
from intraop.datamodel.sessions import STREAMS, WEARERS
from intraop.io.bids.eeg_writer import stored_clock, write_eeg
from intraop.io.bids.events import write_events
from intraop.io.bids.gaze_writer import write_gaze
from intraop.io.bids.layout import TASK
from intraop.io.clocks import Clocks
from intraop.io.limits import MAX_HOURS
from intraop.study.phasing import typed_clock
from intraop.study.pipeline import Pipeline
from intraop.study.plan import Plan
from intraop.workload.instructions import instruction_times_s

_REGULAR_S = 0.02  # how far gaze beside the EEG may lie from evenly spaced samples


class SessionExport:
    """`write` writes the recordings, and leaves here what the study's tables need of them."""

    def __init__(self, plan: Plan, root: Path, subjects: dict[str, str], label: str) -> None:
        self.plan, self.root, self.subjects, self.label = plan, root, subjects, label
        self.files: dict[str, Path] = {}
        self.typed_in: dict[str, str] = {}
        """The clocks of the `phases` and the `events`, if the session has them."""
        self.phases = pd.DataFrame()
        self.instructions_s = np.empty(0)
        self.clocks: Clocks = {}
        self.notes: list[Problem] = []

    def write(self, progress: Progress) -> None:
        plan, row = self.plan, self.plan.row
        pipeline = Pipeline(plan, progress)
        if phases := pipeline.phasing.phases:
            self.typed_in["phases"] = typed_clock(plan, "phases")
            self.phases = phases.rows.drop(columns="row")
        if row.events:
            self.typed_in["events"] = typed_clock(plan, "events")
            events = io.read_events(row.events)
            self.instructions_s = instruction_times_s(events, plan.settings.events.instructions)
        streams: list[str] = [stream for stream in row.streams if stream != "video"]
        zeros_s = self._zeros_s(pipeline, streams)
        self._match(pipeline, [stream for stream in STREAMS if stream in zeros_s])
        if row.eeg:
            self._write_eeg(pipeline, progress)
        for wearer in WEARERS:
            if wearer in streams:
                progress("Writing gaze", 0.0)
                self._write_gaze(pipeline, wearer, zeros_s[wearer])
        if row.video:
            note = "the video is not exported, so its metrics and lags cannot be computed again"
            self.notes.append(Problem(row.session, "video", note))
        self._rebase(zeros_s)

    def _zeros_s(self, pipeline: Pipeline, streams: list[str]) -> dict[str, float]:
        """What is taken off each clock: one that counts from a calendar's epoch holds the date."""
        firsts_s = dict.fromkeys(self.typed_in.values(), 0.0)
        if len(self.instructions_s):
            firsts_s[self.typed_in["events"]] = self.instructions_s[0]
        firsts_s |= {s: pipeline.streams.outline(s).recorded.starts_s[0] for s in streams}
        return {
            s: math.floor(at_s) if at_s > MAX_HOURS * 3600 else 0 for s, at_s in firsts_s.items()
        }

    def _rebase(self, zeros_s: dict[str, float]) -> None:
        self.instructions_s = self.instructions_s - zeros_s.get(self.typed_in.get("events", ""), 0)
        if (np.abs(self.instructions_s) > 2 * MAX_HOURS * 3600).any():
            raise InputError(
                "an instruction lies days from the recording, so its time may hold a date. "
                "Give seconds on the device's own clock.",
                self.plan.row.events,
            )
        self.clocks = {
            (source, target): _shift(zeros_s[source]).then(clock).then(_shift(-zeros_s[target]))
            for (source, target), clock in self.clocks.items()
            if STREAMS.index(source) > STREAMS.index(target)  # type: ignore[arg-type]
        }

    def _match(self, pipeline: Pipeline, streams: list[str]) -> None:
        self.clocks = {(stream, stream): Clock.identity() for stream in streams}
        for earlier, later in combinations(streams, 2):
            try:
                clock = pipeline.links.timeline.clock(later, earlier)
            except NoMatchError as error:
                self.notes.append(Problem(self.plan.row.session, later, error.reason))
            else:
                self.clocks |= {(later, earlier): clock, (earlier, later): clock.inverse()}

    def _write_eeg(self, pipeline: Pipeline, progress: Progress) -> None:
        eeg, settings = pipeline.streams.eeg.value, self.plan.settings.eeg
        stem = self._stem("surgeon", "eeg")
        self.files["eeg"] = write_eeg(
            eeg,
            stem,
            reference=settings.reference,
            line_hz=settings.line_hz,
            bad=self.plan.eeg_decisions.bad_channels,
            progress=progress,
        )
        self._write_events(pipeline, "eeg", stem, stored_clock(eeg))

    def _write_gaze(self, pipeline: Pipeline, wearer: str, zero_s: float) -> None:
        gaze = pipeline.streams.gaze(wearer).value
        time_s = gaze.samples["time_s"].to_numpy()
        to_eeg = (
            self.clocks.get((wearer, "eeg")) if wearer == "gaze" and self.plan.row.eeg else None
        )
        # BIDS ties a physio file to the EEG by a start and a rate, which no pause survives.
        if to_eeg and len(to_eeg.segments) == 1 and _is_regular(time_s):
            stored = stored_clock(pipeline.streams.eeg.value)
            if len(stored.segments) == 1 and len((to_onset := to_eeg.then(stored)).segments) == 1:
                self.files[wearer] = write_gaze(
                    gaze, self._stem("surgeon", "eeg"), to_onset, zero_s
                )
                return
        role = "surgeon" if wearer == "gaze" else "assistant"
        stem = self._stem(role, "beh")
        if role == "assistant" and self.subjects[role] == self.subjects["surgeon"]:
            stem = stem.with_name(f"{stem.name}_acq-assistant")
        self.files[wearer] = write_gaze(gaze, stem, _shift(-time_s[0]), zero_s)
        self._write_events(pipeline, wearer, stem, _shift(-time_s[0]))

    def _write_events(self, pipeline: Pipeline, stream: str, stem: Path, to_onset: Clock) -> None:
        def onsets(kind: str) -> Clock:
            return self.clocks.get((self.typed_in.get(kind, ""), stream), Clock(())).then(to_onset)

        typed = pipeline.phasing.intervals if "phases" in self.typed_in else {}
        phases = {name: onsets("phases").convert_intervals(times) for name, times in typed.items()}
        joins_s = [segment.inverse().start_s for segment in to_onset.segments[1:]]
        write_events(stem, phases, onsets("events").convert(self.instructions_s), joins_s)

    def _stem(self, role: str, kind: str) -> Path:
        subject, session = f"sub-{self.subjects[role]}", f"ses-{self.label}"
        return self.root / subject / session / kind / f"{subject}_{session}_task-{TASK}"


def _shift(offset_s: float) -> Clock:
    return Clock((ClockSegment(offset_s, 0.0, "reference", 0.0),))


def _is_regular(time_s: np.ndarray) -> bool:
    return np.abs(time_s - np.linspace(time_s[0], time_s[-1], len(time_s))).max() <= _REGULAR_S
