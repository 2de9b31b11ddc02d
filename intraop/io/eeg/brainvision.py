"""BrainVision recordings and exports. MNE's reader drops the pauses, and ignores byte order."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from intraop.datamodel.errors import InputError
from intraop.io.eeg.source import (
    Channel,
    Source,
    check_shape,
    runs_from,
    times_of,
    usable_samples,
)
from intraop.io.eeg.vhdr import Sections, companion, read_sections
from intraop.io.limits import check_size
from intraop.io.tables import MAX_TABLE_BYTES, read_text

_TYPES = {"INT_16": "i2", "UINT_16": "u2", "INT_32": "i4", "IEEE_FLOAT_32": "f4"}


class Marker(NamedTuple):
    sample: int
    kind: str
    name: str
    date: datetime | None


@dataclass(frozen=True)
class _Samples:
    store: Path | np.ndarray
    dtype: str
    shape: tuple[int, int]
    vectorised: bool
    resolutions: np.ndarray

    def __call__(self, picks: Sequence[int], first: int, stop: int) -> np.ndarray:
        values = self.store
        if isinstance(values, Path):
            # Mapped anew for each block, so that read pages do not pile up as used memory.
            order = "C" if self.vectorised else "F"
            values = np.memmap(values, self.dtype, "r", shape=self.shape, order=order)  # type: ignore[call-overload]
        return np.asarray(values)[picks, first:stop] * self.resolutions[picks, None]


def read_brainvision(header: Path, accept_truncated: bool) -> Source:
    sections = read_sections(header)
    common = sections.get("common infos", {})
    _refuse_derived(common)
    n_channels = int(_number(common, "NumberOfChannels"))
    rate_hz = 1e6 / _number(common, "SamplingInterval")
    check_shape(n_channels, rate_hz)
    channels = list(_channels(sections, n_channels))
    data, notes = companion(header, common, "datafile")
    if not data:
        raise InputError("its data file (.eeg) is missing. Copy it into the header's folder.")
    stated = int(_number(common, "DataPoints")) if common.get("datapoints", "0") != "0" else None
    samples = _samples(data, sections, np.array([one.step for one in channels]), stated)
    n_samples = usable_samples(samples.shape[1], stated, accept_truncated, notes)
    markers = read_markers(header, common, notes)
    joins, redated = _joins(markers, rate_hz)
    runs = runs_from(joins, n_samples, rate_hz, notes)
    runs = [replace(run, adrift=True) if run.first in redated else run for run in runs]
    markers = [one for one in markers if one.kind != "new segment"]
    if late := sum(one.sample > n_samples for one in markers):
        notes.append(f"{late} markers lie after the last sample: the data may be cut short.")
    times_s = times_of(np.array([one.sample for one in markers]), runs)
    named = [(time_s, one.name) for time_s, one in zip(times_s, markers, strict=True)]
    return Source(channels, rate_hz, n_samples, samples, runs, named, notes)


def read_markers(header: Path, common: dict[str, str], notes: list[str]) -> list[Marker]:
    file, renamed = companion(header, common, "markerfile")
    notes += renamed
    if not file:
        if common.get("markerfile"):
            notes.append("The marker file is missing, so pauses and markers are not known.")
        return []
    markers = []
    for key, line in read_sections(file).get("marker infos", {}).items():
        kind, name, position, _, _, date, *_ = (*map(str.strip, line.split(",")), *[""] * 5)
        if not re.fullmatch(r"-?[0-9]{1,15}", position):
            raise InputError(f"marker {key[:12]} has no position. Correct or remove it.", file)
        name = name.replace(r"\1", ",") or kind
        markers.append(Marker(max(int(position) - 1, 0), kind.lower(), name, _date(date)))
    return sorted(markers, key=lambda one: one.sample)


def _date(digits: str) -> datetime | None:
    try:
        return datetime.strptime(digits.ljust(20, "0"), "%Y%m%d%H%M%S%f")
    except ValueError:
        return None


def _joins(
    markers: list[Marker], rate_hz: float
) -> tuple[list[tuple[int, float | None]], set[int]]:
    """Each New Segment's first sample and time, counted from the latest dated one.

    Also the first samples of those whose date makes up for an earlier pause of unknown length.
    """
    joins: list[tuple[int, float | None]] = []
    redated = set()
    dated, dated_s, behind = None, 0.0, False
    previous, time_s = 0, 0.0
    for one in markers:
        if one.kind != "new segment":
            continue
        time_s += (one.sample - previous) / rate_hz
        previous = one.sample
        known = True
        if lost := re.fullmatch(r"LostSamples: *(\d+)", one.name):
            time_s += int(lost[1]) / rate_hz
        elif one.date and dated and one.date != dated:
            time_s = dated_s + (one.date - dated).total_seconds()
            redated |= {one.sample} if behind else set()
        else:
            known, behind = False, True
        if one.date and one.date != dated:
            dated, dated_s, behind = one.date, time_s, False
        joins.append((one.sample, time_s if known else None))
    return joins, redated


def _refuse_derived(common: dict[str, str]) -> None:
    if not common:
        raise InputError("this is not a BrainVision header: it has no [Common Infos].")
    for found, kind in [
        (common.get("datatype", "TIMEDOMAIN").upper() != "TIMEDOMAIN", "frequency-domain"),
        (common.get("averaged", "NO").upper() == "YES", "averaged"),
        (common.get("segmentationtype", "").upper() not in {"", "NOTSEGMENTED"}, "segmented"),
    ]:
        if found:
            raise InputError(f"this BrainVision export is {kind}. Give the continuous recording.")


def _number(section: dict[str, str], key: str) -> float:
    text = section.get(key.lower(), "").replace(",", ".")
    if not re.fullmatch(r"[0-9]{1,15}(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?", text) or not float(text):
        raise InputError(f"the header's {key} is missing or not a positive number. Correct it.")
    return float(text)


def _channels(sections: Sections, n_channels: int) -> Iterator[Channel]:
    listed = sections.get("channel infos", {})
    shared = sections.get("comment", {}).get("reference channel name", "")
    if len(listed) != n_channels or any(f"ch{n + 1}" not in listed for n in range(n_channels)):
        raise InputError(
            f"the header lists {len(listed)} channels, not Ch1 to Ch{n_channels} as its "
            "NumberOfChannels says. Correct it."
        )
    for number in range(1, n_channels + 1):
        fields = map(str.strip, listed[f"ch{number}"].split(","))
        label, reference, resolution, unit, *_ = (*fields, "", "", "")
        if not re.fullmatch(
            r"([+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?)?", resolution
        ):
            raise InputError(f"the resolution of Ch{number} is not a number. Correct the header.")
        reference = shared if reference.lower() in {"", "ref"} else reference
        yield Channel(
            label.replace(r"\1", ","), unit or "µV", reference, step=float(resolution or 1)
        )


def _samples(
    data: Path, sections: Sections, resolutions: np.ndarray, stated: int | None
) -> _Samples:
    common, n_channels = sections["common infos"], len(resolutions)
    orientation = common.get("dataorientation", "MULTIPLEXED").upper()
    if orientation not in {"MULTIPLEXED", "VECTORIZED"}:
        raise InputError("the header's DataOrientation is not MULTIPLEXED or VECTORIZED.")
    vectorised = orientation == "VECTORIZED"
    if common.get("dataformat", "").upper() == "ASCII":
        values = _ascii(data, sections.get("ascii infos", {}), n_channels, vectorised)
        return _Samples(values, "", (n_channels, values.shape[1]), vectorised, resolutions)
    binary = sections.get("binary infos", {})
    kind = _TYPES.get(binary.get("binaryformat", "").upper())
    if not kind:
        raise InputError(f"the header's BinaryFormat is none of {', '.join(_TYPES)}.")
    for key in ("DataOffset", "TrailerSize", "SegmentHeaderSize", "ChannelOffset"):
        if binary.get(key.lower(), "0") != "0":
            raise InputError(f"BrainVision data with a {key} are not read. Export them again.")
    present, spare = divmod(data.stat().st_size, n_channels * int(kind[1]))
    if vectorised and (spare or present != (stated or present)):
        raise InputError(
            f"the vectorised data hold {present} samples a channel, and the header says "
            f"{stated or 'nothing'}, so its channels cannot be told apart. Copy it again."
        )
    big_endian = binary.get("usebigendianorder", "").upper() == "YES" and kind != "f4"
    dtype = (">" if big_endian else "<") + kind
    return _Samples(data.resolve(), dtype, (n_channels, present), vectorised, resolutions)


def _ascii(data: Path, layout: dict[str, str], n_channels: int, vectorised: bool) -> np.ndarray:
    check_size(data, MAX_TABLE_BYTES)
    text = read_text(data).replace(",", "." if layout.get("decimalsymbol") == "," else " ")
    skipped = int(layout.get("skipcolumns", 0))
    try:
        values = np.loadtxt(
            io.StringIO(text),
            skiprows=int(layout.get("skiplines", 0)),
            converters=dict.fromkeys(range(min(skipped, 10)), len),
            ndmin=2,
        )[:, skipped:]
    except ValueError:
        values = np.empty((0, 0))
    values = values if vectorised else values.T
    if len(values) != n_channels:
        raise InputError(
            f"the ASCII data are not a whole table of {n_channels} channels. Export as binary."
        )
    return values
