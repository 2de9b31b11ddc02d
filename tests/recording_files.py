"""Small recordings written byte by byte from the formats' descriptions, for the readers' tests."""

import gzip
import json
import struct

import numpy as np

LABELS = ["Fp1", "Fz", "F3", "Cz", "Pz", "P7"]


def eeg_uv(n_samples=1000, n_channels=6, seed=0):
    """Whole microvolts, which every sample format holds exactly."""
    return np.random.default_rng(seed).normal(0, 20, (n_channels, n_samples)).round()


def write_brainvision(
    path, data_uv, *, labels=LABELS, markers=(), common=None, tail="", encoding="utf-8", body=None
):
    """A float32 recording at 250 Hz. `common` adds or replaces keys, and `body` the data file."""
    keys = {
        "DataFile": f"{path.stem}.eeg",
        "MarkerFile": f"{path.stem}.vmrk",
        "DataFormat": "BINARY",
        "DataOrientation": "MULTIPLEXED",
        "NumberOfChannels": len(labels),
        "SamplingInterval": 4000,
    } | (common or {})
    lines = ["Brain Vision Data Exchange Header File Version 1.0", "[Common Infos]"]
    lines += [f"{key}={value}" for key, value in keys.items()]
    lines += ["[Channel Infos]"]
    lines += [f"Ch{n}={x if ',' in x else x + ',,1,µV'}" for n, x in enumerate(labels, 1)]
    if "[Binary Infos]" not in tail:
        lines += ["[Binary Infos]", "BinaryFormat=IEEE_FLOAT_32"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("\r\n".join([*lines, tail]).encode(encoding))
    marks = ["Brain Vision Data Exchange Marker File, Version 1.0", "[Marker Infos]"]
    marks += [f"Mk{n}={marker}" for n, marker in enumerate(markers, 1)]
    path.with_suffix(".vmrk").write_bytes("\r\n".join(marks).encode(encoding))
    path.with_suffix(".eeg").write_bytes(body or data_uv.T.astype("<f4").tobytes())
    return path


def write_edf(path, data, *, labels=LABELS, unit="uV", starts_s=None, texts=None, per_record=250):
    """Records of 1 s. `starts_s` makes it EDF+D, and `texts` maps a record to (s, text)."""
    width = 3 if path.suffix == ".bdf" else 2
    n_records, limit = data.shape[1] // per_record, 8_000_000 if width == 3 else 32_000
    signals = [(label, unit, per_record) for label in labels]
    signals += [("EDF Annotations", "", 40)] if starts_s else []

    def cells(size, *values):
        return b"".join(str(value).ljust(size).encode("latin-1") for value in values)

    count = len(signals)
    head = b"\xffBIOSEMI" if width == 3 else cells(8, 0)
    head += cells(80, "X F 02-MAY-1971 Jane_Doe", "Startdate 03-JUN-2025 X X X")
    head += cells(8, "03.06.25", "09.30.00", 256 * (count + 1))
    head += cells(44, "EDF+D" if starts_s else "") + cells(8, n_records, 1) + cells(4, count)
    names, units, lengths = zip(*signals, strict=True)
    head += cells(16, *names) + cells(80, *[""] * count) + cells(8, *units)
    head += cells(8, *[-limit] * count, *[limit] * count) * 2
    head += cells(80, *[""] * count) + cells(8, *lengths) + cells(32, *[""] * count)
    for record in range(n_records):
        block = np.ascontiguousarray(data[:, record * per_record :][:, :per_record], "<i4")
        head += block.view("u1").reshape(-1, 4)[:, :width].tobytes()
        if starts_s:
            text = f"+{starts_s[record]}\x14\x14\0"
            if record in (texts or {}):
                text += "+{}\x14{}\x14\0".format(*texts[record])
            head += text.encode().ljust(40 * width, b"\0")
    path.write_bytes(head)
    return path


def xdf_stream(kind, stamps_s, values, *, rate_hz=0, channels=(), name=None, offsets=(), desc=""):
    """`channels` holds a dict of fields for each; `offsets` holds (device time, offset)."""
    is_text = bool(len(values)) and isinstance(values[0], str)
    fields = ("".join(f"<{k}>{v}</{k}>" for k, v in one.items()) for one in channels)
    described = "".join(f"<channel>{one}</channel>" for one in fields)
    header = (
        f"<?xml version='1.0'?><info><name>{name or kind}</name><type>{kind}</type>"
        f"<channel_count>{1 if is_text else np.shape(values)[1]}</channel_count>"
        f"<nominal_srate>{rate_hz}</nominal_srate>"
        f"<channel_format>{'string' if is_text else 'float32'}</channel_format>"
        f"<desc>{desc}<channels>{described}</channels></desc></info>"
    )
    chunks = [(2, header.encode())]
    for first in range(0, len(stamps_s), 64):
        pairs = list(zip(stamps_s[first : first + 64], values[first : first + 64], strict=True))
        content = struct.pack("<BI", 4, len(pairs))
        for stamp_s, value in pairs:
            content += struct.pack("<Bd", 8, stamp_s)
            content += bytes([1, len(value)]) + value.encode() if is_text else _floats(value)
        chunks.append((3, content))
    return chunks + [(4, struct.pack("<2d", *offset)) for offset in offsets]


def _floats(values):
    return np.asarray(values, "<f4").tobytes()


def write_xdf(path, *streams):
    chunks = [struct.pack("<H", 1) + b"<?xml version='1.0'?><info><version>1.0</version></info>"]
    for number, stream in enumerate(streams, 1):
        chunks += [struct.pack("<HI", tag, number) + content for tag, content in stream]
    path.write_bytes(b"XDF:" + b"".join(struct.pack("<BI", 4, len(c)) + c for c in chunks))
    return path


def glasses3_lines(count=300):
    """At 100 Hz from 0.01 s. Sample n has x = 0.2 + n / 1000, and every 50th is lost."""
    lines = []
    for n in range(count):
        eyes = {"eyeleft": {"pupildiameter": 3.5}, "eyeright": {"pupildiameter": 4.0}}
        data = {"gaze2d": [0.2 + n / 1000, 0.4], **eyes} if n % 50 != 49 else {}
        lines.append(json.dumps({"type": "gaze", "timestamp": (n + 1) / 100, "data": data}))
    return lines


def write_glasses3(folder, lines=None, *, ending="\n", **manifest):
    folder.mkdir(parents=True, exist_ok=True)
    text = "\n".join(glasses3_lines() if lines is None else lines) + ending
    (folder / "gazedata.gz").write_bytes(gzip.compress(text.encode()))
    (folder / "recording.g3").write_text(json.dumps(manifest))
    return folder


def write_glasses2_segment(folder, number, first_us, *, began="2025-06-03T09:30:00+0000"):
    """Two seconds at 50 Hz, whose video starts 0.5 s after the gaze. x is the number / 10."""
    lines = [{"ts": first_us + 500_000, "s": 0, "vts": 0}]
    for n in range(100):
        stamp = {"ts": first_us + 20_000 * n, "s": int(n == 10), "gidx": n}
        lines.append(stamp | {"gp": [0, 0] if n == 10 else [number / 10, 0.5], "l": 1})
        lines.append(stamp | {"pd": 0 if n == 10 else 4.5, "eye": "right"})
    part = folder / "segments" / str(number)
    part.mkdir(parents=True)
    text = "\n".join(map(json.dumps, lines[::-1] + lines[:9]))
    (part / "livedata.json.gz").write_bytes(gzip.compress(text.encode()))
    (part / "segment.json").write_text(json.dumps({"seg_t_start": began}))
    (part / "fullstream.mp4").touch()
    return folder
