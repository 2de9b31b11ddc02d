"""What a BIDS data set says of an EEG recording, beyond its own file."""

import math
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from intraop.datamodel.eeg import SampleRun
from intraop.datamodel.errors import InputError
from intraop.io.bids.layout import inherited, read_json, sidecar
from intraop.io.eeg.labels import standard_name
from intraop.io.eeg.source import Channel, Source, adrift_notes, times_of
from intraop.io.tables import read_table

_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}


def with_sidecars(source: Source, header: Path) -> Source:
    """Add the reference, the channels' types, states and positions, and the pauses' lengths."""
    stated = sidecar(header, "eeg.json")
    # The field is free text, and only an electrode's name is of use.
    reference = standard_name(str(stated.get("EEGReference", ""))) or ""
    channels = [replace(one, reference=one.reference or reference) for one in source.channels]
    source = replace(source, channels=_placed(_typed(channels, header), header))
    rate_hz = stated.get("SamplingFrequency")
    if isinstance(rate_hz, int | float) and math.isclose(rate_hz, source.rate_hz):
        source = replace(source, rate_hz=rate_hz)  # a header holds its rounded reciprocal
    return _timed(source, stated["RecordingParts"]) if "RecordingParts" in stated else source


def _typed(channels: list[Channel], header: Path) -> list[Channel]:
    for file in inherited(header, "channels.tsv")[-1:]:
        table = read_table(file, ["name", "type"])
        names = table.text("name")
        others = set(names[~table.text("type").str.upper().isin(["EEG", "REF", "N/A"])])
        bad = set(names[table.text("status").str.lower() == "bad"])
        return [
            replace(
                one,
                may_be_eeg=one.may_be_eeg and one.label not in others,
                bad=one.bad or one.label in bad,
            )
            for one in channels
        ]
    return channels


def _placed(channels: list[Channel], header: Path) -> list[Channel]:
    """Only CapTrak positions are taken, since their axes are those of MNE's head frame."""
    for file in inherited(header, "electrodes.tsv", free="space")[::-1]:
        systems = inherited(file, "coordsystem.json")
        system = read_json(systems[-1]) if systems else {}
        metres = _METRES.get(str(system.get("EEGCoordinateUnits")))
        if system.get("EEGCoordinateSystem") == "CapTrak" and metres:
            table = read_table(file, ["name", "x", "y", "z"])
            places_m = np.column_stack([table.numbers(axis) for axis in "xyz"]) * metres
            rows = zip(table.text("name"), places_m, strict=True)
            known = {name: tuple(place_m) for name, place_m in rows if np.isfinite(place_m).all()}
            return [replace(c, position_m=known.get(c.label, c.position_m)) for c in channels]
    return channels


def _timed(source: Source, stated: Any) -> Source:
    runs = [
        SampleRun(
            int(part["FirstSample"]),
            int(part["StopSample"]),
            float(part["Start"]),
            float(part["End"]),
            adrift=not part["StartKnown"],
        )
        for part in stated
    ]
    ordered = all(a.stop == b.first and a.end_s <= b.start_s + 1e-6 for a, b in pairwise(runs))
    if not (runs and ordered and (runs[0].first, runs[-1].stop) == (0, source.n_samples)):
        raise InputError(
            f"the RecordingParts of its sidecar do not cover its {source.n_samples} samples in "
            "order. Copy the data set again."
        )
    samples = np.array([time_s for time_s, _ in source.markers]) * source.rate_hz
    names = [name for _, name in source.markers]
    markers = list(zip(times_of(samples.round(), runs), names, strict=True))
    notes = [note for note in source.notes if note not in adrift_notes(source.runs)]
    return replace(source, runs=runs, markers=markers, notes=notes + adrift_notes(runs))
