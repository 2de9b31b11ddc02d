"""A small study with planted effects, in the devices' own formats."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.questionnaires import DIMENSIONS
from intraop.io.tables import write_csv
from intraop.simulate import annotations
from intraop.simulate.filmed_session import (
    ASSISTANT_TRAIL_S,
    PREDICTION_LEAD_S,
    write_filmed_session,
)
from intraop.simulate.workload_session import PHASES, write_workload_session

_SETTINGS = f"""\
[design]
reference = "control"
primary = [{{ metric = "tar", phase = "calot" }}, {{ metric = "ipa", phase = "calot" }}]

[clocks]
phases = "eeg"
events = "eeg"

[surg_tlx]
scale = [0, 20]

[utility]
scale = [1, 5]

[annotations]
reference = "{annotations.REFERENCE}"
experts = "{annotations.EXPERTS}"
size_px = {list(annotations.SIZE_PX)}
"""
_TRUTH = f"""\
# What was planted

Every recording, rating and annotation in this study is simulated.

| Phase | Under `assisted`, against `control` |
|---|---|
| preparation | nothing differs |
| calot | lower `tar`, `ipa`, `pupil_mm` and `instructions`; `ei` a little higher |
| dissection | lower `tar`, `ei`, `sge`, `gte` and `instructions`; higher `oa` |
| all | lower mental and physical demands in the SURG-TLX |

Blink rate, phase length and the other subscales do not differ. About one uncorrected test in twenty
falls below 0.05 all the same.

In the sessions with video, the instruments' tips lead the surgeon's gaze by {PREDICTION_LEAD_S} s,
and the assistant's gaze trails it by {ASSISTANT_TRAIL_S} s.

Of the annotation methods, only `good method` is as accurate as the reference group.
"""


def write_demo(
    folder: Path | str,
    *,
    pairs: int = 8,
    filmed: int = 3,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> None:
    """Write `pairs` with EEG, gaze and questionnaires, and `filmed` sessions with two wearers.

    A demo that is already there is left as it is, and any other files are refused.
    """
    folder = Path(folder)
    if (folder / "truth.md").exists() and (folder / "sessions.csv").exists():
        return
    if folder.exists() and not (folder / "truth.md").exists() and any(folder.iterdir()):
        raise InputError("this folder holds other files. Name a new or empty one.", folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "truth.md").write_text(_TRUTH, encoding="utf-8")

    work = [joblib.delayed(write_filmed_session)(folder, number) for number in range(filmed)]
    work += [joblib.delayed(write_workload_session)(folder, n) for n in range(2 * pairs)]
    rows = []
    progress("Simulating recordings", 0.0)
    for row in joblib.Parallel(jobs or -1, return_as="generator", batch_size=1)(work):
        rows.append(row)
        progress("Simulating recordings", len(rows) / len(work))
    sessions = pd.DataFrame(rows[filmed:] + rows[:filmed]).convert_dtypes()

    points = sessions.pop("sync_point").dropna().tolist() if "sync_point" in sessions else []
    if points:
        write_csv(pd.DataFrame(points), folder / "decisions" / "sync_points.csv")
    _write_questionnaires(folder, sessions[: 2 * pairs])
    marked = annotations.simulate_annotations(40)
    write_csv(marked.annotations, folder / "annotations.csv")
    write_csv(marked.methods, folder / "annotation_methods.csv")
    (folder / "study.toml").write_text(_SETTINGS, encoding="utf-8")
    write_csv(sessions, folder / "sessions.csv")  # last, since it marks the demo as complete


def _write_questionnaires(folder: Path, sessions: pd.DataFrame) -> None:
    rng = np.random.default_rng(0)
    usual = {pair: rng.uniform(8, 14, len(DIMENSIONS)) for pair in sessions["pair"].unique()}
    relief = np.array([4, 4, 0, 0, 0, 0])
    answers, ratings = [], []
    for row in sessions.itertuples():
        assisted = row.condition == "assisted"
        rated = np.clip(rng.normal(usual[row.pair] - assisted * relief, 1.0), 0, 20).round()
        weights = np.argsort(np.argsort(usual[row.pair] + relief))
        answers.append([row.session, *rated.astype(int), *weights])
        for phase, mean in zip(PHASES, (2.2, 4.3, 4.0), strict=True) if assisted else ():
            ratings.append([row.session, phase, int(np.clip(round(rng.normal(mean, 0.7)), 1, 5))])
    columns = ["session", *DIMENSIONS, *(f"weight_{name}" for name in DIMENSIONS)]
    write_csv(pd.DataFrame(answers, columns=columns), folder / "surg_tlx.csv")
    write_csv(pd.DataFrame(ratings, columns=["session", "phase", "rating"]), folder / "utility.csv")
