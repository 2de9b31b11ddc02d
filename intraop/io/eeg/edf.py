"""EDF, EDF+ and BDF. MNE's reader closes the gaps of EDF+D, and takes unknown units for volts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from intraop.datamodel.errors import InputError
from intraop.io.eeg.labels import has_standard_names
from intraop.io.eeg.source import (
    Channel,
    Source,
    check_shape,
    runs_from,
    trigger_markers,
    usable_samples,
)
from intraop.io.limits import check_duration

_FIELD_BYTES = [16, 80, 8, 8, 8, 8, 8, 80, 8, 32]
_BLOCK_BYTES = 32_000_000
_ANNOTATION = re.compile(rb"([+-]\d{1,12}(?:\.\d*)?)(?:\x15[\d.]*)?\x14([^\x00]*)")


class _Signal(NamedTuple):
    label: str
    unit: str
    gain: float
    offset: float
    per_record: int
    first_byte: int


@dataclass(frozen=True)
class _Records:
    path: Path
    signals: list[_Signal]
    width: int
    count: int
    record_bytes: int

    def __call__(self, picks: Sequence[int], first: int, stop: int) -> np.ndarray:
        signals = [self.signals[number] for number in picks]
        per_record = signals[0].per_record
        record, skipped = divmod(first, per_record)
        records = self._mapped()[record : -(-stop // per_record)]
        block = np.empty((len(picks), stop - first))
        for row, signal in zip(block, signals, strict=True):
            digital = self.digital(self._cells(records, signal))
            np.multiply(digital[skipped : skipped + len(row)], signal.gain, out=row)
            row += signal.offset
        return block

    def blocks(self, signal: _Signal) -> Iterator[np.ndarray]:
        """One signal's bytes, a row for each record."""
        step = max(_BLOCK_BYTES // self.record_bytes, 1)
        for first in range(0, self.count, step):
            yield self._cells(self._mapped()[first : first + step], signal)

    def digital(self, cells: np.ndarray) -> np.ndarray:
        if self.width == 2:
            return cells.view("<i2").ravel()
        padded = np.zeros((cells.size // 3, 4), np.uint8)
        padded[:, 1:] = cells.reshape(-1, 3)
        return padded.view("<i4").ravel() >> 8

    def _mapped(self) -> np.ndarray:
        start = 256 * (len(self.signals) + 1)
        return np.asarray(np.memmap(self.path, "u1", "r", start, (self.count, self.record_bytes)))

    def _cells(self, records: np.ndarray, signal: _Signal) -> np.ndarray:
        stop = signal.first_byte + signal.per_record * self.width
        return np.ascontiguousarray(records[:, signal.first_byte : stop])


def read_edf(path: Path, accept_truncated: bool) -> Source:
    records, stated, record_s = _read_header(path)
    signals = records.signals
    electrodes = [one for one in signals if has_standard_names([Channel(one.label, one.unit)])]
    per_record = Counter(one.per_record for one in electrodes or signals).most_common(1)[0][0]
    rate_hz = per_record / record_s
    check_shape(len(signals), rate_hz)
    check_duration(records.count * record_s, path)
    notes: list[str] = []
    expected = stated * per_record if stated > 0 else None
    n_samples = usable_samples(records.count * per_record, expected, accept_truncated, notes)
    annotating = [one for one in signals if one.label[1:] == "DF Annotations"]
    starts_s, markers = _annotations(records, annotating)
    joins = _joins(starts_s, record_s, per_record) if len(starts_s) == records.count else []
    with path.open("rb") as file:
        if file.read(197)[193:] == b"DF+D" and len(starts_s) != records.count:
            raise InputError("it has gaps (EDF+D), but not every record has a time. Export again.")
    runs = runs_from(joins, n_samples, rate_hz, notes)
    channels = [
        Channel(one.label, one.unit, may_be_eeg=one.per_record == per_record and one.gain != 0)
        for one in signals
    ]
    for signal, channel in zip(signals, channels, strict=True):
        if channel.is_trigger:
            values = (records.digital(cells) for cells in records.blocks(signal))
            if records.width == 3 and signal.label == "Status":
                codes = (block & 0xFFFF for block in values)  # BioSemi's upper bits are its state
            else:
                codes = (block * signal.gain + signal.offset for block in values)
            markers += trigger_markers(codes, runs, per_record / signal.per_record)
    kept = len(signals)
    while kept and signals[kept - 1] in annotating:
        kept -= 1
    return Source(channels[:kept], rate_hz, n_samples, records, runs, markers, notes)


def start_and_duration(path: Path) -> tuple[datetime, float]:
    """By the header alone, which leaves out any gaps."""
    records, _, record_s = _read_header(path)
    with path.open("rb") as file:
        start = datetime.strptime(_text(file.read(184)[168:]), "%d.%m.%y%H.%M.%S")
    return start, records.count * record_s


def _read_header(path: Path) -> tuple[_Records, int, float]:
    """The records, how many the header states, and the seconds in each."""
    with path.open("rb") as file:
        head = file.read(256)
        if len(head) < 256 or not head.startswith((b"0", b"\xffBIOSEMI")):
            raise InputError("this is not an EDF or BDF file. EyeLink's .edf is another format.")
        n_signals = int(_number(head[252:256]))
        check_shape(n_signals, 1)
        columns = [[file.read(size) for _ in range(n_signals)] for size in _FIELD_BYTES]
    width = 2 if head.startswith(b"0") else 3
    signals, record_bytes = [], 0
    for label, _, unit, *limits, _, count, _ in zip(*columns, strict=True):
        low, high, digital_low, digital_high = map(_number, limits)
        gain = (high - low) / (digital_high - digital_low) if digital_high != digital_low else 0.0
        per_record = int(_number(count))
        if per_record < 1:
            raise InputError("a signal in its header has no samples. Export it again.")
        offset = low - digital_low * gain
        signals.append(_Signal(_text(label), _text(unit), gain, offset, per_record, record_bytes))
        record_bytes += per_record * width
    record_s = _number(head[244:252])
    if record_s <= 0:
        raise InputError("it holds annotations only. Give the file with the signals.")
    present = (path.stat().st_size - 256 * (n_signals + 1)) // record_bytes
    records = _Records(path.resolve(), signals, width, present, record_bytes)
    return records, int(_number(head[236:244])), record_s


def _text(field: bytes) -> str:
    return field.decode("latin-1").split("\0")[0].strip().replace("Î¼", "µ")


def _number(field: bytes) -> float:
    text = _text(field).replace(",", ".")
    if not re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", text):
        raise InputError("its header is damaged: a number is missing. Copy the file again.")
    return float(text)


def _annotations(
    records: _Records, signals: list[_Signal]
) -> tuple[list[float], list[tuple[float, str]]]:
    """When each record starts, and the markers, both counted from the first sample."""
    starts_s, markers = [], []
    for signal in signals:
        for cells in records.blocks(signal):
            for record in cells:
                for place, (onset, texts) in enumerate(_ANNOTATION.findall(record.tobytes())):
                    names = texts.decode(errors="replace").split("\x14")
                    if signal is signals[0] and place == 0 and not names[0]:
                        starts_s.append(float(onset))
                    markers += [(float(onset), name.strip()) for name in names if name]
    zero_s = starts_s[0] if starts_s else 0.0
    return [s - zero_s for s in starts_s], [(s - zero_s, name) for s, name in markers]


def _joins(starts_s: list[float], record_s: float, per_record: int) -> list[tuple[int, float]]:
    # Writers round the stamps, some to a millisecond.
    tolerance_s = max(0.5 * record_s / per_record, 0.0015)
    apart = np.flatnonzero(np.abs(np.diff(starts_s) - record_s) > tolerance_s) + 1
    return [(int(record) * per_record, starts_s[record]) for record in apart]
