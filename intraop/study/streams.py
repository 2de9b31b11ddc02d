"""The steps that look at one stream alone, in its own time."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from intraop import gaze as gaze_analysis
from intraop import io, workload
from intraop.datamodel.eeg import Eeg
from intraop.datamodel.eeg_cleaning import EegDecisions, EegQuality
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.progress import Progress
from intraop.datamodel.sessions import WEARERS
from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.eeg import EegSettings
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.study.plan import Plan
from intraop.study.steps import Files, Step


@dataclass(frozen=True)
class Outline:
    """What the timeline and the report need to know of a stream, without its samples."""

    recorded: Intervals
    pieces: tuple[tuple[float, float], ...]
    """The stretches that each have a clock offset of their own."""
    notes: tuple[str, ...]
    size_px: tuple[int, int] = (0, 0)
    rate_hz: float = np.nan


class Streams:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan, self.progress = plan, progress
        self.row, self.settings, self.cache = plan.row, plan.settings, plan.cache
        self._steps: dict[str, Step] = {}
        self._list_files = cache(_list_files)

    def step(self, name: str, *arguments: object, stored: bool = True, **unkeyed: object) -> Step:
        """The session's step of this name, made on first use."""
        if name not in self._steps:
            stored = stored and self.plan.in_study
            self._steps[name] = Step(self.cache, name, *arguments, stored=stored, **unkeyed)  # type: ignore[arg-type]
        return self._steps[name]

    def files(self, stream: str) -> Files:
        path = getattr(self.row, stream)
        if path is None:
            raise KeyError(f"session '{self.row.session}' has no {stream}")
        return self._list_files(stream, path)

    @cached_property
    def eeg(self) -> Step[Eeg]:
        options = self.settings.eeg.accept_truncated, self.row.eeg_stream
        return self.step("eeg", _read_eeg, self.files("eeg"), *options, stored=False)

    @cached_property
    def cleaned_eeg(self) -> Step["workload.CleanedEeg"]:
        decisions = self.plan.eeg_decisions
        choices = self.settings.eeg, self.settings.protocol, self.settings.seed, decisions
        return self.step("cleaned_eeg", _clean, self.eeg, *choices, progress=self.progress)

    @property
    def eeg_quality(self) -> Step[EegQuality]:
        return self.step("eeg_quality", lambda cleaned: cleaned.quality, self.cleaned_eeg)

    @property
    def eeg_markers(self) -> Step[pd.DataFrame]:
        return self.step("eeg_markers", lambda eeg: eeg.markers, self.eeg)

    def gaze(self, wearer: str = "gaze") -> Step[Gaze]:
        options = getattr(self.row, f"{wearer}_recording"), self.settings.gaze.field_of_view_deg
        return self.step(
            wearer, _read_gaze, self.files(wearer), *options, stored=False, progress=self.progress
        )

    def gaze_analysis(self, wearer: str = "gaze") -> Step["gaze_analysis.GazeAnalysis"]:
        choices = self.settings.gaze, self.settings.protocol
        return self.step(f"{wearer}_analysis", _analyse, self.gaze(wearer), *choices)

    def tracked(self, wearer: str) -> Step[Intervals]:
        return self.step(f"{wearer}_tracked", lambda found: found.valid, self.gaze_analysis(wearer))

    @cached_property
    def video(self) -> Step["io.Video"]:
        return self.step(
            "video", lambda path: io.open_video(path), self.files("video"), stored=False
        )

    def outline(self, stream: str) -> Outline:
        name = f"{stream}_outline"
        if stream in WEARERS:
            return self.step(name, _gaze_outline, self.gaze(stream)).value
        if stream == "eeg":
            return self.step(name, _eeg_outline, self.eeg).value
        return self.step(name, _video_outline, self.video).value


def _list_files(stream: str, path: Path) -> Files:
    listing = {"eeg": "eeg_files", "video": "video_files"}.get(stream, "gaze_files")
    return Files(path, getattr(io, listing)(path))


def _read_eeg(path: Path, accept_truncated: bool, stream: str) -> Eeg:
    return io.read_eeg(path, accept_truncated=accept_truncated, stream=stream or None)


def _clean(
    eeg: Eeg,
    settings: EegSettings,
    protocol: Protocol,
    seed: int,
    decisions: EegDecisions,
    progress: Progress,
) -> "workload.CleanedEeg":
    return workload.clean_eeg(
        eeg, settings, protocol=protocol, seed=seed, decisions=decisions, progress=progress
    )


def _read_gaze(
    path: Path, recording: str, field_of_view_deg: tuple[float, float] | None, progress: Progress
) -> Gaze:
    progress("Reading gaze", 0.0)
    return io.read_gaze(path, recording=recording or None, field_of_view_deg=field_of_view_deg)


def _analyse(
    gaze: Gaze, settings: GazeSettings, protocol: Protocol
) -> "gaze_analysis.GazeAnalysis":
    return gaze_analysis.analyse_gaze(gaze, settings, protocol=protocol)


def _eeg_outline(eeg: Eeg) -> Outline:
    return Outline(eeg.valid, eeg.pieces, eeg.notes)


def _gaze_outline(gaze: Gaze) -> Outline:
    pieces = tuple((segment.start_s, segment.end_s) for segment in gaze.segments)
    return Outline(gaze.recorded, pieces, gaze.notes)


def _video_outline(video: "io.Video") -> Outline:
    return Outline(Intervals(video.parts), video.parts, video.notes, video.size_px, video.rate_hz)
