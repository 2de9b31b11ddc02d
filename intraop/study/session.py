"""One operation."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.results import EXCLUSION_COLUMNS, METRIC_COLUMNS, SessionResult
from intraop.datamodel.sessions import STREAM_NAMES, SessionRow, Stream
from intraop.datamodel.video import Predictor
from intraop.io.eeg_decisions import record_component
from intraop.study import quality
from intraop.study.lags import lag_tables
from intraop.study.mapped_results import add_mapping_results
from intraop.study.measuring import measures
from intraop.study.pipeline import Pipeline
from intraop.study.plan import Plan
from intraop.study.predictions import NEEDS_MAPPED_GAZE, model_files
from intraop.study.video_pass import read_video_once

if TYPE_CHECKING:
    from intraop.gaze.analysis import GazeAnalysis
    from intraop.workload.cleaned import CleanedEeg

Wearer = Literal["gaze", "assistant_gaze"]


class Session:
    """One row of sessions.csv. Each method computes what it needs, or takes it from the cache."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def __repr__(self) -> str:
        return f"<Session {self.name!r}: {', '.join(self.row.streams) or 'no recordings'}>"

    @property
    def name(self) -> str:
        return self.row.session

    @property
    def row(self) -> SessionRow:
        return self.plan.row

    def metrics(self, progress: Progress = no_progress, *, strict: bool = False) -> pd.DataFrame:
        """Its rows of metrics.csv.

        A stream that fails has empty values with the reason, or with `strict` raises InputError.
        """
        pipeline = self._pipeline(progress=progress)
        _ = pipeline.phasing.intervals  # with no phases there would be no row to hold the reason
        metrics = self._metrics(pipeline)
        if strict:
            pipeline.raise_problems()
        return metrics

    def phases(self, stream: Stream | None = None) -> dict[str, Intervals]:
        """The phases in a stream's own time; by default, as they were typed."""
        phasing = self._pipeline().phasing
        if stream is None:
            return phasing.intervals
        return {name: place.within for name, place in phasing.placed(stream).items()}

    def sync(self) -> pd.DataFrame:
        """Its rows of sync.csv."""
        return self._pipeline().links.sync_table()

    def cleaned_eeg(self, progress: Progress = no_progress) -> "CleanedEeg":
        """The cleaned EEG; `.to_raw()` makes it an MNE recording."""
        return self._pipeline("eeg", progress=progress).streams.cleaned_eeg.value

    def gaze(self, wearer: Wearer = "gaze") -> Gaze:
        """The recording as it was read."""
        return self._pipeline(wearer).streams.gaze(wearer).value

    def gaze_analysis(self, wearer: Wearer = "gaze") -> "GazeAnalysis":
        """Its blinks, fixations and pupil signals."""
        return self._pipeline(wearer).streams.gaze_analysis(wearer).value

    def mapped_gaze(self, wearer: Wearer = "gaze") -> pd.DataFrame:
        """Gaze in the video's pixels and time, with each sample's status and monitor."""
        return self._pipeline(wearer, "video").mapping.alignment(wearer).value.track

    def lag_profiles(self, predictor: Predictor | None = None) -> pd.DataFrame:
        """Its rows of lag_profiles.csv: for this predictor, or else for the study's candidates."""
        return self.lags(predictor)["lag_profiles"]

    def lags(self, predictor: Predictor | None = None) -> dict[str, pd.DataFrame]:
        """Its rows of `lag_profiles`, `lag_summary`, `lag_radii` and `distances`, by name."""
        pipeline = self._pipeline("gaze", "video")
        tables = lag_tables(pipeline, [predictor] if predictor else None)
        pipeline.raise_problems()
        return {name: self._labelled(table, "condition") for name, table in tables.items()}

    def overrule_component(self, number: int, action: Literal["keep", "remove"]) -> Path:
        """Keep or remove the component that the report numbers so. Returns the decision's file."""
        found = self._pipeline("eeg").streams.eeg_quality.value
        return record_component(self.plan.folder / "decisions", self.name, found, number, action)

    def result(self, progress: Progress = no_progress, *, lags: bool = True) -> SessionResult:
        """All that its streams allow. Nothing is raised: what fails is listed in `problems`."""
        pipeline = Pipeline(self.plan, progress, tolerant=True)
        result = SessionResult(self.name, problems=pipeline.problems)
        if lags:
            pipeline.attempt("video", lambda: read_video_once(pipeline), None)
        pipeline.attempt("", lambda: self._gather(pipeline, result), None)
        if lags:
            result.tables |= pipeline.attempt("gaze", lambda: self._study_lags(pipeline), {})
        return result

    def _gather(self, pipeline: Pipeline, result: SessionResult) -> None:
        tables = result.tables
        excluded: list[dict[str, str]] = []
        tables["metrics"] = self._metrics(pipeline)
        tables["quality"] = quality.quality_table(pipeline)
        tables["sync"] = pipeline.links.sync_table()
        pipeline.attempt("sync points", pipeline.links.verify_points, None)
        # What fails here has been recorded with the metrics or the quality already.
        with suppress(InputError):
            tables["phase_facts"] = self._labelled(
                quality.phase_facts(pipeline), "pair", "condition"
            )
        if self.row.eeg:
            with suppress(InputError):
                result.details["eeg"] = pipeline.streams.eeg_quality.value
                excluded += quality.masked_time(pipeline)
        if self.row.eeg and self.row.gaze:
            with suppress(InputError):
                residuals = pipeline.links.eeg_match.value.residuals
                result.details["residuals"] = {"Glasses to EEG": residuals}
        tables["exclusions"] = pd.DataFrame(excluded, columns=EXCLUSION_COLUMNS).assign(
            session=self.name, pair=self.row.pair
        )
        pipeline.attempt("video", lambda: add_mapping_results(pipeline, result), None)
        result.input_digests = pipeline.input_digests()
        with suppress(InputError):
            for key, model in model_files(self.plan).items() if self.row.video else ():
                result.input_digests[key] = list(map(self.plan.cache.file_digest, model.members))

    def _study_lags(self, pipeline: Pipeline) -> dict[str, pd.DataFrame]:
        if pipeline.mapping.possible("gaze"):
            tables = lag_tables(pipeline)
            if tables["lag_summary"].empty:
                return {}
            return {name: self._labelled(table, "condition") for name, table in tables.items()}
        if self.row.prediction:
            raise InputError(NEEDS_MAPPED_GAZE)
        return {}

    def _metrics(self, pipeline: Pipeline) -> pd.DataFrame:
        rows = [{"phase": phase} | asdict(measure) for phase, measure in measures(pipeline)]
        table = pd.DataFrame(rows, columns=METRIC_COLUMNS[3:])
        return self._labelled(table.astype({"value": float, "valid_s": float}), "pair", "condition")

    def _labelled(self, table: pd.DataFrame, *labels: str) -> pd.DataFrame:
        columns = {name: getattr(self.row, name) for name in ("session", *labels)}
        return table.assign(**columns)[[*columns, *table]]

    def _pipeline(self, *needed: str, progress: Progress = no_progress) -> Pipeline:
        for stream in needed:
            if stream not in self.row.streams:
                raise InputError(
                    f"this needs {STREAM_NAMES[stream]}, which session '{self.name}' lacks. "
                    f"Give its path under '{stream}' in sessions.csv."
                )
        return Pipeline(self.plan, progress)
