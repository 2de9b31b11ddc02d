"""Everything that decides one session's results. It is small, so that it can go to a worker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from intraop.datamodel.eeg_cleaning import EegDecisions
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.measure import Measure
from intraop.datamodel.questionnaires import SurgTlx
from intraop.datamodel.sessions import SessionRow, SyncPoint
from intraop.datamodel.settings.study import Settings
from intraop.datamodel.video import Predictor
from intraop.io.eeg_decisions import read_eeg_decisions
from intraop.io.filenames import safe_stem
from intraop.study.cache import Cache

CACHE_FOLDER = ".cache"


@dataclass(frozen=True)
class UserMetric:
    name: str
    function: Callable[[Any, Intervals], float | Measure]
    stream: Literal["eeg", "gaze"]
    unit: str


@dataclass(frozen=True)
class Plan:
    folder: Path
    row: SessionRow
    settings: Settings
    sync_points: tuple[SyncPoint, ...] = ()
    monitor_corners: dict[str, pd.DataFrame] = field(default_factory=dict)
    known_points: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Both by wearer."""
    surg_tlx: SurgTlx | None = None
    utility: tuple[tuple[str, float], ...] = ()
    """Each rated phase and its rating."""
    user_metrics: tuple[UserMetric, ...] = ()
    user_predictors: tuple[Predictor, ...] = ()
    in_study: bool = True
    """If not, nothing is cached and there are no decisions."""

    @property
    def eeg_decisions(self) -> EegDecisions:
        """Read afresh, since `Session.overrule_component` adds to them."""
        if not self.in_study:
            return EegDecisions()
        return read_eeg_decisions(self.folder / "decisions", self.row.session)

    @property
    def cache(self) -> Cache:
        return Cache(self.folder / CACHE_FOLDER / "sessions" / safe_stem(self.row.session))
