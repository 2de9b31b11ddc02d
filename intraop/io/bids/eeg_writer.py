"""EEG as BrainVision files with their BIDS sidecars, a block at a time."""

import re
from collections.abc import Collection
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.eeg import Eeg
from intraop.datamodel.progress import Progress, no_progress
from intraop.io.bids.layout import TASK, named, write_json, write_tsv
from intraop.io.eeg.labels import standard_name

_BLOCK_VALUES = 2_000_000
_TRIGGER_CODE = re.compile(r"([SRMT] *)?[0-9]{1,3}")


def stored_clock(eeg: Eeg) -> Clock:
    """From the EEG's own time to seconds into the written file, which holds no pauses."""
    segments = []
    for run, first in zip(eeg.runs, _firsts(eeg), strict=False):
        rate = (run.stop - run.first) / eeg.raw.info["sfreq"] / (run.end_s - run.start_s)
        offset_s = first / eeg.raw.info["sfreq"] - rate * run.start_s
        drift_ppm = 1e6 * (rate - 1)
        segments.append(ClockSegment(offset_s, drift_ppm, "reference", 0, run.start_s, run.end_s))
    return Clock(tuple(segments))


def write_eeg(
    eeg: Eeg,
    stem: Path,
    *,
    reference: str | None = None,
    line_hz: float | None = None,
    bad: Collection[str] = (),
    progress: Progress = no_progress,
) -> Path:
    """Write the scalp channels, and of the markers only trigger codes. Returns the header."""
    rate_hz, names, firsts = eeg.raw.info["sfreq"], eeg.raw.ch_names, _firsts(eeg)
    write_json(
        {
            "TaskName": TASK,
            "SamplingFrequency": rate_hz,
            "EEGReference": standard_name(reference or eeg.reference or "") or "n/a",
            "PowerLineFrequency": line_hz or "n/a",
            "SoftwareFilters": "n/a",
            "EEGChannelCount": len(names),
            "RecordingDuration": firsts[-1] / rate_hz,
            "RecordingType": "continuous" if len(eeg.runs) == 1 else "discontinuous",
            "RecordingParts": [
                {"FirstSample": first, "StopSample": stop}
                | {"Start": run.start_s, "End": run.end_s, "StartKnown": not run.adrift}
                for run, first, stop in zip(eeg.runs, firsts, firsts[1:], strict=False)
            ],
        },
        named(stem, "eeg.json"),
    )
    unusable = {(standard_name(name) or name).lower() for name in (*bad, *eeg.raw.info["bads"])}
    status = ["bad" if name.lower() in unusable else "good" for name in names]
    channels = pd.DataFrame({"name": names, "type": "EEG", "units": "µV", "status": status})
    write_tsv(channels, named(stem, "channels.tsv"))
    if not all(map(standard_name, names)):  # otherwise they are a template's, which BIDS forbids
        _write_positions(eeg, stem.with_name(stem.name.partition("_task-")[0]))
    steps_uv = eeg.steps_uv or (1.0,) * len(names)
    _write_samples(eeg, np.array(steps_uv), named(stem, "eeg.eeg"), progress)
    named(stem, "eeg.vmrk").write_text(_markers(eeg, stem.name), encoding="utf-8")
    header = named(stem, "eeg.vhdr")
    header.write_text(_header(eeg, steps_uv, stem.name), encoding="utf-8")
    return header


def _firsts(eeg: Eeg) -> list[int]:
    """Where each run starts in the written file, and where the last stops."""
    return [0, *accumulate(int(run.stop - run.first) for run in eeg.runs)]


def _write_samples(eeg: Eeg, steps_uv: np.ndarray, path: Path, progress: Progress) -> None:
    length = _BLOCK_VALUES // len(steps_uv)
    with path.open("wb") as file:
        for run in eeg.runs:
            for first in range(run.first, run.stop, length):
                progress("Writing EEG", first / eeg.runs[-1].stop)
                volts = eeg.raw.get_data(start=first, stop=min(first + length, run.stop))
                (volts.T / (steps_uv * 1e-6)).astype("<f4", order="C").tofile(file)


def _header(eeg: Eeg, steps_uv: tuple[float, ...], stem: str) -> str:
    names = [name.replace(",", r"\1") for name in eeg.raw.ch_names]
    channels = "".join(
        f"Ch{number}={name},{eeg.reference or ''},{step_uv!r},µV\n"
        for number, (name, step_uv) in enumerate(zip(names, steps_uv, strict=True), start=1)
    )
    return (
        "Brain Vision Data Exchange Header File Version 1.0\n\n"
        f"[Common Infos]\nCodepage=UTF-8\nDataFile={stem}_eeg.eeg\nMarkerFile={stem}_eeg.vmrk\n"
        f"DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels={len(names)}\n"
        f"SamplingInterval={1e6 / eeg.raw.info['sfreq']}\n\n"
        f"[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n\n[Channel Infos]\n{channels}"
    )


def _markers(eeg: Eeg, stem: str) -> str:
    marks = [(first, "New Segment,") for first in _firsts(eeg)[:-1]]
    samples = stored_clock(eeg).convert(eeg.markers["time_s"]) * eeg.raw.info["sfreq"]
    marks += [
        (round(sample), f"Stimulus,{name}")
        for sample, name in zip(samples, eeg.markers["marker"], strict=True)
        if np.isfinite(sample) and _TRIGGER_CODE.fullmatch(name)
    ]
    lines = "".join(
        f"Mk{number}={mark},{sample + 1},1,0\n"
        for number, (sample, mark) in enumerate(sorted(marks), start=1)
    )
    return (
        "Brain Vision Data Exchange Marker File, Version 1.0\n\n"
        f"[Common Infos]\nCodepage=UTF-8\nDataFile={stem}_eeg.eeg\n\n[Marker Infos]\n{lines}"
    )


def _write_positions(eeg: Eeg, stem: Path) -> None:
    places_m = pd.DataFrame([one["loc"][:3] for one in eeg.raw.info["chs"]], columns=list("xyz"))
    places_m.insert(0, "name", eeg.raw.ch_names)
    write_tsv(places_m, named(stem, "electrodes.tsv"))
    system = {"EEGCoordinateSystem": "CapTrak", "EEGCoordinateUnits": "m"}
    write_json(system, named(stem, "coordsystem.json"))
