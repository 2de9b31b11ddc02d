"""What headers say at a glance: when a recording started and how long it is, or a table's kind."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from intraop.datamodel.errors import InputError
from intraop.io.eeg import brainvision, edf
from intraop.io.eeg.vhdr import read_sections
from intraop.io.gaze.files import Recording
from intraop.io.limits import MAX_UNPACKED_BYTES, damaged
from intraop.io.tables import column_key, encoding_of, sheet_rows

Times = tuple[datetime | None, float | None]
_OPENING_ROWS = 20
# Each kind's header holds a match for every one of its patterns.
_TABLES = [
    ("gaze", [r"recording_timestamp.*", r"(gaze_point|pupil_diameter).*"]),
    ("gaze", [r"time(_m?s)?", "x", "y"]),
    (
        "phases",
        [r"phases?(_name)?|behaviou?r", r"(start|begin|onset|frame|status|behavior_type).*"],
    ),
    ("events", [r"time(_m?s)?", r"events?"]),
]


def eeg_times(header: Path) -> Times:
    """EEG headers give the local time of day, with no zone."""
    with suppress(InputError, OSError), damaged(header, "EEG recording"):
        if header.suffix.lower() == ".vhdr":
            common = read_sections(header).get("common infos", {})
            dates = [one.date for one in brainvision.read_markers(header, common, [])]
            if common.get("dataformat", "").upper() == "ASCII":
                return next(filter(None, dates), None), None
            source = brainvision.read_brainvision(header, accept_truncated=True)
            return next(filter(None, dates), None), source.runs[-1].end_s
        if header.suffix.lower() in {".edf", ".bdf"}:
            return edf.start_and_duration(header)
    return None, None


def gaze_times(found: Recording) -> Times:
    """Only Glasses 3 name their zone. The others give UTC, which comes back as `datetime.UTC`."""
    manifest, info = found.metadata("manifest"), found.metadata("info")
    with suppress(LookupError, TypeError, ValueError, OverflowError, OSError):
        if found.format == "glasses3":
            start = datetime.fromisoformat(manifest["created"])
            with suppress(LookupError, TypeError, ValueError, OSError):
                start = start.astimezone(ZoneInfo(manifest["timezone"]))
            return start, float(manifest["duration"])
        if found.format == "glasses2":
            parts = [found.metadata(part) for part in found.files if part.endswith("/segment")]
            start = datetime.fromisoformat(parts[0]["seg_t_start"])
            return start, (datetime.fromisoformat(parts[-1]["seg_t_stop"]) - start).total_seconds()
        return datetime.fromtimestamp(info["start_time"] / 1e9, UTC), info["duration"] / 1e9
    return None, None


def video_times(file: Path) -> Times:
    import av

    start = duration_s = None
    options = {"protocol_whitelist": "file"}  # a playlist must not make FFmpeg reach the network
    with (
        suppress(av.FFmpegError, ValueError),
        av.open(str(file.absolute()), options=options, metadata_errors="ignore") as video,
    ):
        duration_s = video.duration / av.time_base if video.duration else None
        start = datetime.fromisoformat(video.metadata.get("creation_time", "")).replace(tzinfo=UTC)
    return start, duration_s


def table_kind(file: Path) -> str | None:
    with suppress(InputError, OSError):
        rows = _opening_rows(file)
        for kind, patterns in _TABLES:
            for keys in ([column_key(cell) for cell in row] for row in rows):
                if all(any(re.fullmatch(pattern, key) for key in keys) for pattern in patterns):
                    return kind
        if file.name.lower().endswith("phase.txt"):
            return "phases"
    return None


def _opening_rows(file: Path) -> list[list[str]]:
    if file.suffix.lower() == ".xlsx":
        with sheet_rows(file, MAX_UNPACKED_BYTES) as sheets:
            rows = (
                row for sheet in sheets for _, row in zip(range(_OPENING_ROWS), sheet, strict=False)
            )
            return [list(map(str, row)) for row in rows]
    with file.open(encoding=encoding_of(file), errors="replace") as text:
        return [re.split("[\t;,|]", line) for line in text.read(20_000).split("\n")[:_OPENING_ROWS]]
