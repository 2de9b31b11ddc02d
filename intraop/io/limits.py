"""The largest recordings that are read. Each limit is far above real use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from intraop.datamodel.errors import InputError

MAX_HOURS = 48
MAX_CHANNELS = 1024
MAX_EEG_RATE_HZ = 100_000
MAX_GAZE_SAMPLES = 20_000_000
MAX_UNPACKED_BYTES = 16_000_000_000
MAX_PACKING_RATIO = 150
MAX_LINE_BYTES = 1_000_000
MAX_HEADER_BYTES = 50_000_000
MAX_XDF_BYTES = 16_000_000_000


def check_duration(duration_s: float, path: Path | None = None) -> None:
    if not duration_s <= MAX_HOURS * 3600:
        raise InputError(
            f"the recording spans {duration_s / 3600:.4g} hours, and the limit is {MAX_HOURS}. "
            "Check its times and their unit, or split it.",
            path,
        )


def unpacked_limit(packed_bytes: int, limit_bytes: int = MAX_UNPACKED_BYTES) -> int:
    """How far compressed bytes may unpack. Real gaze files pack by a factor of 5 to 8."""
    return min(limit_bytes, 50_000_000 + MAX_PACKING_RATIO * packed_bytes)


def check_size(path: Path, limit_bytes: int = MAX_HEADER_BYTES) -> None:
    if not path.is_file():
        raise InputError("there is no such file. Check the path.", path)
    if path.stat().st_size > limit_bytes:
        raise InputError(
            f"the file is over the limit of {limit_bytes // 10**6} MB for its kind. "
            "Check that it is the right file.",
            path,
        )


@contextmanager
def damaged(path: Path, kind: str) -> Iterator[None]:
    """Name `path` in every refusal, and refuse a file whose content makes its parser fail."""
    try:
        yield
    except InputError as error:
        raise InputError(error.reason, error.path or path) from None
    except PermissionError:
        raise
    except Exception as error:  # on damaged files, libraries raise errors of every type
        # Their messages can quote paths and content, so only the type is passed on.
        raise InputError(
            f"this is not a readable {kind}: it is damaged, or of another kind "
            f"({type(error).__name__}). Copy or export it again.",
            path,
        ) from error
