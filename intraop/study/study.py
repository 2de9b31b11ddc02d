"""A study: its sessions, and what is found across them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import filelock
import pandas as pd

from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.measure import Measure
from intraop.datamodel.names import name_key
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.results import Problem, Results, SessionResult
from intraop.datamodel.sessions import SessionRow
from intraop.datamodel.settings.study import Settings
from intraop.datamodel.video import Predictor
from intraop.io.alignment_decisions import Marked
from intraop.study import combining
from intraop.study.cache import Cache
from intraop.study.folder import StudyFolder, read_study_folder
from intraop.study.measuring import is_built_in
from intraop.study.plan import CACHE_FOLDER, Plan, UserMetric
from intraop.study.predictions import RESERVED_NAMES
from intraop.study.references import references
from intraop.study.running import run_sessions
from intraop.study.session import Session
from intraop.study.steps import Step
from intraop.study.workers import Workers


class Study:
    """The sessions of a study folder. Make one with `Study.load`."""

    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder
        self._metrics: dict[str, UserMetric] = {}
        self._predictors: dict[str, Predictor] = {}

    @classmethod
    def load(cls, folder: Path | str, settings: Settings | None = None) -> "Study":
        """Read the study's tables and settings; `settings` stands in for study.toml."""
        found = read_study_folder(Path(folder).expanduser(), settings)
        if found.faults:
            raise InputError.of(found.faults)
        return cls(found)

    @property
    def folder(self) -> Path:
        return self._folder.path

    @property
    def settings(self) -> Settings:
        return self._folder.settings

    def __repr__(self) -> str:
        return f"<Study of {len(self)} sessions>"

    def __len__(self) -> int:
        return len(self._folder.rows)

    def __iter__(self) -> Iterator[Session]:
        return map(self._session, self._folder.rows)

    def __getitem__(self, name: str) -> Session:
        for row in self._folder.rows:
            if name_key(row.session) == name_key(name):
                return self._session(row)
        advice = suggestion(str(name), [row.session for row in self._folder.rows])
        raise InputError(f"there is no session '{name}'. {advice}")

    def add_metric(
        self,
        name: str,
        function: Callable[[Any, Intervals], float | Measure],
        *,
        stream: Literal["eeg", "gaze"],
        unit: str = "",
    ) -> None:
        """Measure `function(data, within)` in each phase, and treat it as any other metric.

        `data` is the session's `CleanedEeg` or `GazeAnalysis`. `within` is the phase's usable time
        on that stream's own clock, and is never empty.
        """
        if stream not in ("eeg", "gaze"):
            raise InputError(f"a metric's stream is 'eeg' or 'gaze', not '{stream}'.")
        if is_built_in(name):
            raise InputError(f"'{name}' is a built-in metric. Choose another name.")
        self._metrics[name] = UserMetric(name, function, stream, unit)

    def add_predictor(self, predictor: Predictor) -> None:
        """Compare this predictor with gaze too, in every session that has a video."""
        if predictor.name in (*RESERVED_NAMES, *self.settings.prediction.predictors):
            raise InputError(f"'{predictor.name}' is a built-in candidate. Choose another name.")
        self._predictors[predictor.name] = predictor

    def metrics(self) -> pd.DataFrame:
        """metrics.csv. A stream that fails has empty values, with the reason."""
        results = [SessionResult(s.name, {"metrics": s.metrics()}) for s in self]
        return combining.gathered(results)["metrics"]

    def compare(self) -> pd.DataFrame:
        """comparisons.csv. What fails is left out of the tests, with a warning."""
        combining.reference_condition(self._folder.rows, self.settings)
        results = [session.result(lags=False) for session in self]
        combined = self._combined(results)
        for problem in combined.problems:
            warnings.warn(f"Failed: {problem}", stacklevel=2)
        return combined.tables["comparisons"]

    def run(
        self,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Progress = no_progress,
    ) -> Results:
        """Do everything, and write `results/`. What failed is in the result's `problems`."""
        from intraop.study.publishing import publish

        combining.reference_condition(self._folder.rows, self.settings)
        workers = Workers(jobs, scheduler)
        with self._alone():
            sessions = run_sessions(list(self), workers, progress)
            progress("Comparing conditions", 0.0)
            results = self._combined(sessions)
            publish(results, self.folder / "results", self._cache, workers, progress)
        return results

    def prepare(
        self,
        names: Sequence[str],
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Progress = no_progress,
    ) -> list[SessionResult]:
        """Compute only these sessions into the cache, for a later `run` to combine."""
        sessions = {session.name: session for session in map(self.__getitem__, names)}
        return run_sessions(list(sessions.values()), Workers(jobs, scheduler), progress)

    @property
    def _cache(self) -> Cache:
        return Cache(self.folder / CACHE_FOLDER / "study")

    @contextmanager
    def _alone(self) -> Iterator[None]:
        lock = filelock.FileLock(self.folder / CACHE_FOLDER / "run.lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            reason = "another run of this study is in progress. Wait for it to finish."
            raise InputError(reason, self.folder) from None
        try:
            yield
        finally:
            lock.release()

    def _session(self, row: SessionRow) -> Session:
        folder = self._folder
        return Session(
            Plan(
                *(folder.path, row, folder.settings),
                sync_points=tuple(folder.sync_points.get(row.session, ())),
                monitor_corners=_by_wearer(folder.monitor_corners, row),
                known_points=_by_wearer(folder.known_points, row),
                surg_tlx=folder.surg_tlx.get(row.session),
                utility=tuple(folder.utility.get(row.session, ())),
                user_metrics=tuple(self._metrics.values()),
                user_predictors=tuple(self._predictors.values()),
            )
        )

    def _combined(self, sessions: list[SessionResult]) -> Results:
        from intraop.study.methods import methods

        rows, settings = self._folder.rows, self.settings
        reference = combining.reference_condition(rows, settings)
        tables = combining.gathered(sessions)
        inputs = tables, combining.design_labels(rows), reference, settings
        found = dict(Step(self._cache, "statistics", combining.statistics, *inputs).value)
        problems = [problem for session in sessions for problem in session.problems]
        found["exclusions"] = combining.exclusions(tables, found.get("exclusions"), problems)
        refused = (
            found["exclusions"].set_index("stream")["reason"].filter(like=combining.STATISTICS)
        )
        problems += [Problem("", combining.STATISTICS, reason) for reason in refused]
        tables |= found
        text = methods(self.folder, settings, tables)
        if self._folder.annotations:
            evaluation = self._folder.annotations.evaluate(
                self._cache, settings.annotations, settings.seed
            )
            tables |= {f"annotation_{name}": table for name, table in evaluation.tables.items()}
            text["Annotations"] = evaluation.methods
        text |= references(text.values())
        table, pooled = combining.centre_bias(rows, sessions)
        tables |= {"centre_bias": table} if pooled else {}
        return Results(settings, reference, tables, sessions, problems, text, pooled)


def _by_wearer(marked: Marked, row: SessionRow) -> dict[str, pd.DataFrame]:
    return {wearer: table for (session, wearer), table in marked.items() if session == row.session}
