"""A session's measures, phase by phase. One stream's failure empties only its own."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Any

from intraop import gaze, io, workload
from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.measure import Measure
from intraop.datamodel.names import name_key
from intraop.study.phasing import WHOLE_SESSION, Placed, typed_clock
from intraop.study.pipeline import Pipeline
from intraop.study.plan import Plan, UserMetric
from intraop.study.steps import Step
from intraop.workload import instructions
from intraop.workload.surg_tlx import surg_tlx_measures

EEG_UNITS = {"tar": "ratio", "ei": "ratio", "oa": "µV²"}
GAZE_UNITS = {"ipa": "Hz", "sge": "bit", "gte": "bit", "pupil_mm": "mm", "blink_rate": "1/min"}
VIDEO_UNITS = {"sge_video": "bit", "gte_video": "bit"}

ByPhase = dict[str, list[Measure]]


def is_built_in(metric: str) -> bool:
    others = ["assistive_dwell", "screen_brightness", "utility"]
    names = {*EEG_UNITS, *GAZE_UNITS, *VIDEO_UNITS, *instructions.UNITS, *others}
    return name_key(metric) in names or name_key(metric).startswith("surg_tlx")


def measures(pipeline: Pipeline) -> Iterator[tuple[str, Measure]]:
    """Each phase's measures, in the phases' order in time, then those of the whole session."""
    phases = pipeline.attempt("phases", lambda: list(pipeline.phasing.intervals), [])
    by_phase: ByPhase = {phase: [] for phase in phases}
    for stream, units, compute in _sources(pipeline) if phases else ():
        try:
            found = compute()
        except Exception as error:
            reason = pipeline.record(stream, error).reason
            empty = [Measure.empty(metric, unit, reason) for metric, unit in units.items()]
            found = dict.fromkeys(phases, empty)
        for phase in phases:
            by_phase[phase] += found[phase]
    for phase, measure in _questionnaires(pipeline, phases):
        by_phase.setdefault(phase, []).append(measure)
    return ((phase, measure) for phase, found in by_phase.items() for measure in found)


def _sources(pipeline: Pipeline) -> Iterator[tuple[str, dict[str, str], Callable[[], ByPhase]]]:
    """The stream behind each group of metrics, their units, and how to compute them."""
    row = pipeline.plan.row
    if row.eeg:
        yield "eeg", EEG_UNITS, partial(_eeg, pipeline)
    if row.gaze:
        yield "gaze", GAZE_UNITS, partial(_gaze, pipeline)
    if pipeline.mapping.possible("gaze"):
        dwell = {"assistive_dwell": "share"} if row.assistive_monitor else {}
        yield "gaze", VIDEO_UNITS | dwell, partial(_on_video, pipeline)
    if row.gaze and row.video:
        yield "video", {"screen_brightness": "share"}, partial(_brightness, pipeline)
    if row.events:
        yield "events", instructions.UNITS, partial(_instructions, pipeline)
    for metric in pipeline.plan.user_metrics:
        if getattr(row, metric.stream):
            yield metric.stream, {metric.name: metric.unit}, partial(_own, pipeline, metric)


def _per_phase(
    pipeline: Pipeline, stream: str, name: str, function: Callable[..., list[Measure]], *inputs: Any
) -> ByPhase:
    """The cached `function(within, *inputs)` for each phase in the stream's time."""
    placed = pipeline.placed(stream)
    withins = {phase: place.within for phase, place in placed.items()}

    def each(withins: dict[str, Intervals], *values: Any) -> ByPhase:
        return {phase: function(within, *values) for phase, within in withins.items()}

    step: Step[ByPhase] = pipeline.streams.step(f"{name}_measures", each, withins, *inputs)
    return {phase: _noted(found, placed[phase]) for phase, found in step.value.items()}


def _noted(found: list[Measure], place: Placed) -> list[Measure]:
    if place.absence:
        return [Measure.empty(measure.metric, measure.unit, place.absence) for measure in found]
    return [replace(m, note="; ".join(filter(None, [m.note, place.caveat]))) for m in found]


def _eeg(pipeline: Pipeline) -> ByPhase:
    return _per_phase(
        pipeline,
        "eeg",
        "eeg",
        lambda within, cleaned, settings: workload.eeg_measures(cleaned, within, settings),
        pipeline.streams.cleaned_eeg,
        pipeline.plan.settings.eeg,
    )


def _gaze(pipeline: Pipeline) -> ByPhase:
    settings = pipeline.plan.settings
    return _per_phase(
        pipeline,
        "gaze",
        "gaze",
        lambda within, analysis, *choices: gaze.gaze_measures(analysis, within, *choices),
        pipeline.streams.gaze_analysis(),
        settings.gaze,
        settings.protocol,
    )


def _on_video(pipeline: Pipeline) -> ByPhase:
    settings, assistive = pipeline.plan.settings, pipeline.plan.row.assistive_monitor
    found = _per_phase(
        pipeline,
        "gaze",
        "video",
        lambda within, analysis, aligned, size_px, *choices: gaze.video_measures(
            analysis, aligned.track, size_px, within, *choices
        ),
        pipeline.streams.gaze_analysis(),
        pipeline.mapping.alignment("gaze"),
        pipeline.streams.outline("video").size_px,
        settings.gaze,
        settings.protocol,
        assistive,
    )
    seen = len(pipeline.mapping.summary("gaze").monitors)
    if assistive and seen < max(2, assistive):
        # Monitors are numbered among those that came into view.
        reason = f"only {seen} monitor came into view, so it is unknown which is the assistive one"
        empty = Measure.empty("assistive_dwell", "share", reason)
        return {k: [empty if m.metric == empty.metric else m for m in v] for k, v in found.items()}
    return found


def _brightness(pipeline: Pipeline) -> ByPhase:
    def mean(within: Intervals, brightness: Any, recorded: Intervals) -> list[Measure]:
        shown = brightness["brightness"][within.contains(brightness["time_s"])]
        if shown.empty:
            return [Measure.empty("screen_brightness", "share", "no frame lies in this phase")]
        valid_s = (within & recorded).total_s
        return [Measure("screen_brightness", float(shown.mean()), "share", valid_s)]

    recorded = pipeline.streams.outline("video").recorded
    return _per_phase(pipeline, "video", "brightness", mean, pipeline.mapping.brightness, recorded)


def _instructions(pipeline: Pipeline) -> ByPhase:
    plan = pipeline.plan
    assert plan.row.events
    clock = typed_clock(plan, "events")
    events = io.read_events(plan.row.events)
    times_s = instructions.instruction_times_s(events, plan.settings.events.instructions)
    recorded = Intervals()
    if clock in plan.row.streams:
        with suppress(InputError):  # reported with that stream's own metrics
            recorded = pipeline.streams.outline(clock).recorded
    if pipeline.phasing.phases is None:
        instructions.require_during(events["time_s"], recorded)
        count = instructions.instruction_measures(times_s, Intervals.always())[0]
        return {WHOLE_SESSION: [count, instructions.instruction_measures(times_s, recorded)[1]]}
    placed = pipeline.phasing.placed(clock)
    session = reduce(or_, (place.within for place in placed.values()), recorded)
    instructions.require_during(events["time_s"], session)
    # Whoever noted the events may have gone on after the device that timed them stopped.
    return {
        phase: _noted(instructions.instruction_measures(times_s, place.within), place)
        for phase, place in placed.items()
    }


def _own(pipeline: Pipeline, metric: UserMetric) -> ByPhase:
    """A user's metric. It is never cached, since we cannot tell when its code has changed."""
    streams = pipeline.streams
    data: Any = (streams.cleaned_eeg if metric.stream == "eeg" else streams.gaze_analysis()).value
    found = {}
    for phase, place in pipeline.placed(metric.stream).items():
        usable = place.within & data.valid
        measure = Measure.empty(metric.name, metric.unit, "no usable signal in this phase")
        if usable:
            value = metric.function(data, usable)
            if isinstance(value, Measure):
                measure = replace(value, metric=metric.name)
            elif value is not None and math.isfinite(value):
                measure = Measure(metric.name, float(value), metric.unit, usable.total_s)
            else:
                measure = replace(measure, note="the metric's function gave no value")
        found[phase] = _noted([measure], place)
    return found


def utility_ratings(plan: Plan, phases: list[str]) -> dict[str, float]:
    """The session's ratings, by its phases' own names."""
    known = {name_key(phase): phase for phase in phases}
    for phase, others in plan.settings.phases.aliases.items():
        known |= {name_key(name): phase for name in (phase, *others)}
    ratings = {}
    for typed, rating in plan.utility:
        if phases not in ([], [WHOLE_SESSION]) and name_key(typed) not in known:
            reason = f"it rates '{typed}', which is not among the session's phases."
            raise InputError(f"{reason} Use: {', '.join(phases)}.")
        phase = known.get(name_key(typed), typed)
        if phase in ratings:
            raise InputError(f"it rates '{phase}' twice, under two of its names. Keep one row.")
        ratings[phase] = rating
    return ratings


def _questionnaires(pipeline: Pipeline, phases: list[str]) -> Iterator[tuple[str, Measure]]:
    plan = pipeline.plan
    ratings = pipeline.attempt("utility", partial(utility_ratings, plan, phases), {})
    for phase, rating in ratings.items():
        note = "not rated" if math.isnan(rating) else ""
        yield phase, Measure("utility", rating, "points", math.nan, note)
    if plan.surg_tlx:
        for measure in surg_tlx_measures(plan.surg_tlx.ratings, plan.surg_tlx.weights):
            yield WHOLE_SESSION, measure
