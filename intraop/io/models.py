"""Trained models' files."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from intraop.datamodel.errors import InputError

T = TypeVar("T")
MAX_MODEL_BYTES = 500_000_000


def read_model(path: Path | str, opener: Callable[[bytes], T]) -> T:
    """What `opener` makes of the file's bytes. Its errors gain the file's name."""
    path = Path(path)
    if not path.is_file():
        raise InputError("there is no such model file. Check the path.", path)
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError("the file is over the limit of 500 MB for a model. Check the path.", path)
    try:
        return opener(path.read_bytes())
    except InputError as error:
        raise InputError(error.reason, path) from error
