"""Every problem that shows without processing the recordings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import numpy as np

from intraop import affordance, io
from intraop.alignment.sync_points import locate
from intraop.datamodel.clocks import Clock
from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.names import name_key
from intraop.datamodel.phases import Phases
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.results import Problem
from intraop.datamodel.sessions import STREAM_NAMES, WEARERS, SessionRow
from intraop.io.models import read_model
from intraop.study.combining import reference_condition
from intraop.study.folder import read_study_folder
from intraop.study.hotspot import load_hotspot_models
from intraop.study.mapping import sync_times_s
from intraop.study.measuring import is_built_in, utility_ratings
from intraop.study.phasing import from_markers, read_phase_file, require_seconds, typed_clock
from intraop.study.pipeline import Pipeline
from intraop.study.plan import Plan
from intraop.study.predictions import NEEDS_MAPPED_GAZE
from intraop.study.study import Study
from intraop.study.timeline import Timeline
from intraop.workload.instructions import instruction_times_s


@dataclass(frozen=True)
class Findings:
    sessions: int
    problems: list[Problem]
    """What would make a run fail."""
    notes: list[Problem]
    """What a run would survive, but the user should know."""


def check_study(folder: Path | str, progress: Progress = no_progress) -> Findings:
    """Read every table, and the headers of every recording. Nothing is written."""
    found = read_study_folder(Path(folder).expanduser())
    found.attempt(lambda: reference_condition(found.rows, found.settings))
    models = found.settings.prediction.model, found.settings.hotspot.model
    if models[0]:
        found.attempt(partial(read_model, found.path / models[0], affordance.InstrumentDetector))
    if models[1]:
        found.attempt(partial(load_hotspot_models, found.path / models[1]))
    problems = [Problem.from_error("", "", fault) for fault in found.faults]
    notes: list[Problem] = []
    spellings: dict[str, list[str]] = {}
    for number, session in enumerate(Study(found)):
        progress("Checking sessions", number / len(found.rows))
        check = _SessionCheck(session.plan)
        for phase in check.run():
            spellings.setdefault(name_key(phase), []).append(session.name)
        problems += check.pipeline.problems
        notes += check.notes
    if len({name for names in spellings.values() for name in names}) > 2:
        for phase, names in spellings.items():
            if len(names) == 1:
                advice = "If it is another phase's name, add it to [phases] aliases."
                notes.append(
                    Problem(names[0], "phases", f"no other session has '{phase}'. {advice}")
                )
    notes += _design_notes(found.rows)
    for outcome in found.settings.design.primary:
        if not is_built_in(outcome.metric):
            reason = f"the primary outcome '{outcome.metric}' is no built-in metric."
            notes.append(Problem("", "", reason))
        if outcome.phase and spellings and name_key(outcome.phase) not in [*spellings, "all"]:
            reason = f"no session has the primary outcome's phase '{outcome.phase}'."
            problems.append(Problem("", "", f"{reason} {suggestion(outcome.phase, spellings)}"))
    return Findings(len(found.rows), problems, notes)


def _design_notes(rows: list[SessionRow]) -> Iterator[Problem]:
    sizes = Counter(row.pair for row in rows)
    for row in rows:
        if row.pair and sizes[row.pair] == 1:
            yield Problem(row.session, "", "no other session is in its pair")
    surgeons = list(dict.fromkeys(row.surgeon for row in rows if row.surgeon))
    for place, name in enumerate(surgeons):
        if not name[-1].isdigit() and (near := get_close_matches(name, surgeons[:place], 1, 0.82)):
            yield Problem("", "", f"'{near[0]}' and '{name}' count as two surgeons")


class _SessionCheck:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.row = plan, plan.row
        self.pipeline = Pipeline(plan, tolerant=True)
        self.notes: list[Problem] = []
        self._recorded: dict[str, Intervals] = {}
        self._marked: Phases | None = None
        self._rate_hz: float | None = None

    def run(self) -> list[str]:
        """Check, and return the names of the session's phases."""
        attempt = self.pipeline.attempt
        for stream in self.row.streams:
            check = (
                partial(self._gaze, stream) if stream in WEARERS else getattr(self, f"_{stream}")
            )
            attempt(stream, check, None)
        for kind in ("phases", "events"):
            if getattr(self.row, kind):
                attempt(kind, partial(self._clock, kind), None)
        if self.row.events:
            attempt("events", self._events, None)
        if self.row.prediction:
            attempt("prediction", partial(io.read_track, self.row.prediction), None)
        if self.row.prediction and not self.pipeline.mapping.possible("gaze"):
            self.pipeline.record("prediction", InputError(NEEDS_MAPPED_GAZE))
        attempt("sync points", self._points, None)
        phases = attempt("phases", self._phases, [])
        attempt("utility", partial(utility_ratings, self.plan, phases), None)
        return phases

    def _note(self, stream: str, *texts: str) -> None:
        self.notes += [Problem(self.row.session, stream, text) for text in texts]

    def _eeg(self) -> None:
        from intraop.workload.cap import read_cap
        from intraop.workload.measures import missing_regions

        assert self.row.eeg
        settings, phases = self.plan.settings.eeg, self.plan.settings.phases
        eeg = io.check_eeg(
            self.row.eeg,
            accept_truncated=settings.accept_truncated,
            stream=self.row.eeg_stream or None,
        )
        if eeg is None:
            return self._note("eeg", "only the headers of this large file were checked")
        self._recorded["eeg"] = eeg.valid
        lacking = missing_regions(read_cap(eeg, settings.reference).names, settings)
        self._note("eeg", *eeg.notes, *(f"{k} will be empty: {v}" for k, v in lacking.items()))
        if from_markers(self.plan):
            self._marked = io.phases_from_markers(
                eeg.markers, phases.markers, aliases=phases.aliases
            )
        return None

    def _gaze(self, wearer: str) -> None:
        recording = getattr(self.row, f"{wearer}_recording") or None
        duration_s = io.check_gaze(getattr(self.row, wearer), recording=recording)
        if duration_s is not None:
            self._recorded[wearer] = Intervals([(0, duration_s)])
        scenes = self.pipeline.mapping.scene_files(wearer)
        for scene in scenes:
            self._note(wearer, *io.open_scene(scene).notes)
        if self.row.video and not scenes:
            self._note(wearer, "it has no scene video, so it will not be mapped onto the video")

    def _video(self) -> None:
        assert self.row.video
        video = io.open_video(self.row.video)
        self._recorded["video"], self._rate_hz = Intervals(video.parts), video.rate_hz
        self._note("video", *video.notes)

    def _clock(self, kind: str) -> None:
        """Whether anything could put the phases on the clocks that need them."""
        typed = typed_clock(self.plan, kind)
        if not (self.row.phases or from_markers(self.plan)):
            return
        needed = [s for s in self.row.streams if s in ("eeg", "gaze")]
        hopeful = Timeline(self._could_link, lambda stream: ())
        for stream in needed if kind == "phases" else [typed]:
            hopeful.clock(typed_clock(self.plan, "phases"), stream)

    def _could_link(self, source: str, target: str) -> Clock | None:
        unaided = target == "video" and self.pipeline.mapping.possible(source)
        unaided |= (source, target) == ("gaze", "eeg") and {source, target} <= {*self.row.streams}
        typed = sync_times_s(self.plan, source, target) or self.pipeline.links.stated(
            source, target
        )
        return Clock.identity() if unaided or typed else None

    def _points(self) -> None:
        for point in self.plan.sync_points:
            for stream, time_s in (
                (point.stream, point.time_s),
                (point.other_stream, point.other_time_s),
            ):
                # Glasses' headers give a length that leaves out their pauses.
                if stream in self._recorded and stream not in WEARERS:
                    locate(np.array([time_s]), list(self._recorded[stream]))

    def _events(self) -> None:
        assert self.row.events
        instruction_times_s(io.read_events(self.row.events), self.plan.settings.events.instructions)

    def _phases(self) -> list[str]:
        if from_markers(self.plan) or not self.row.phases:
            return list(self._marked.intervals) if self._marked else []
        phases = read_phase_file(self.plan, self._rate_hz)
        self._note("phases", *phases.notes)
        clock = typed_clock(self.plan, "phases")
        if clock in self._recorded:
            require_seconds(phases, self._recorded[clock], self.row.phases)
            try:
                phases.require_within(self._recorded[clock])
            except InputError as error:
                # Another recording may hold the phase, but that is known only once it is synced.
                if len(self.row.streams) > 1:
                    self._note(
                        "phases",
                        error.reason.replace(
                            "every recording: they span", f"{STREAM_NAMES[clock]}, which spans"
                        ),
                    )
                else:
                    self.pipeline.record("phases", InputError(error.reason, self.row.phases))
        return list(phases.intervals)
