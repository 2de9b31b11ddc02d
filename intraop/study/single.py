"""One recording's metrics, outside any study."""

from pathlib import Path

import pandas as pd

from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.sessions import SessionRow
from intraop.datamodel.settings.study import ClockSettings, Settings
from intraop.study.plan import Plan
from intraop.study.session import Session


def eeg_metrics(
    eeg: Path | str,
    phases: Path | str | None = None,
    settings: Settings | None = None,
    *,
    session: str = "recording",
    stream: str = "",
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """One EEG recording's rows of metrics.csv. `phases` is in the EEG's own time."""
    row = SessionRow(
        session, eeg=Path(eeg), eeg_stream=stream, phases=Path(phases) if phases else None
    )
    own = (settings or Settings()).model_copy(update={"clocks": ClockSettings(phases="eeg")})
    return Session(Plan(Path(), row, own, in_study=False)).metrics(progress, strict=True)
