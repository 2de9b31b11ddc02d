"""What a session reports of its gaze on the video: coverage, monitors, accuracy, centre bias."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from intraop import alignment, gaze
from intraop.datamodel.alignment import Alignment
from intraop.datamodel.centre_bias import CentreBias
from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.results import SessionResult
from intraop.datamodel.sessions import WEARERS
from intraop.study.pipeline import Pipeline

_TITLES = {"gaze": "Surgeon's glasses to video", "assistant_gaze": "Assistant's glasses to video"}


def add_mapping_results(pipeline: Pipeline, result: SessionResult) -> None:
    row = pipeline.plan.row
    parts: dict[str, list[pd.DataFrame]] = {}
    for wearer in filter(pipeline.mapping.possible, WEARERS):
        with suppress(InputError):  # a failed alignment is recorded with the stream's quality
            summary = pipeline.mapping.summary(wearer)
            result.details.setdefault("residuals", {})[_TITLES[wearer]] = summary.residuals
            labels = {"session": row.session, "condition": row.condition, "stream": wearer}
            for name, table in _tables(pipeline, wearer):
                parts.setdefault(name, []).append(table.assign(**labels)[[*labels, *table]])
    result.tables |= {name: pd.concat(found, ignore_index=True) for name, found in parts.items()}
    if pipeline.mapping.possible("gaze"):
        with suppress(InputError):
            result.details["centre_bias"] = _centre_bias(pipeline)


def _tables(pipeline: Pipeline, wearer: str) -> Iterator[tuple[str, pd.DataFrame]]:
    step, aligned = pipeline.streams.step, pipeline.mapping.alignment(wearer)
    summary = pipeline.mapping.summary(wearer)
    yield "monitors", summary.monitors
    delay = summary.gaze_to_scene
    yield "gaze_delays", pd.DataFrame([vars(delay)])
    known = pipeline.plan.known_points.get(wearer)
    if known is not None:
        yield "gaze_accuracy", step(f"{wearer}_accuracy", _accuracy, aligned, known).value
    phases = {name: place.within for name, place in pipeline.placed("video").items()}
    yield "coverage", step(f"{wearer}_coverage", _coverage, aligned, phases).value


def _accuracy(aligned: Alignment, known_points: pd.DataFrame) -> pd.DataFrame:
    return alignment.gaze_accuracy(aligned.track, known_points)


def _coverage(aligned: Alignment, phases: dict[str, Intervals]) -> pd.DataFrame:
    return pd.DataFrame(
        {"phase": phase} | alignment.coverage(aligned.track, within)
        for phase, within in phases.items()
    )


def _centre_bias(pipeline: Pipeline) -> dict[str, CentreBias]:
    def by_phase(
        analysis: "gaze.GazeAnalysis",
        aligned: Alignment,
        phases: dict[str, Intervals],
        size_px: tuple[int, int],
    ) -> dict[str, CentreBias]:
        fixations = gaze.mapped_fixations(analysis, aligned.track)
        return {
            phase: gaze.centre_bias(fixations[within.contains(fixations["start_s"])], size_px)
            for phase, within in phases.items()
        }

    streams = pipeline.streams
    phases = {name: place.within for name, place in pipeline.placed("gaze").items()}
    inputs = streams.gaze_analysis(), pipeline.mapping.alignment("gaze"), phases
    return streams.step("centre_bias", by_phase, *inputs, streams.outline("video").size_px).value
