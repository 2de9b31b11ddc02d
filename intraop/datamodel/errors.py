"""Errors that a user can mend. Commands print them without a traceback."""

import errno
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """Input that cannot be used: what was found, and what to do.

    Pass the file as `path`, never inside `reason`: the reason goes into shareable results.
    """

    def __init__(self, reason: str, path: Path | str | None = None) -> None:
        super().__init__(reason, path)
        self.reason = reason
        self.path = path

    @classmethod
    def of(cls, errors: Sequence["InputError"]) -> "InputError":
        """One error that lists several."""
        if len(errors) == 1:
            return errors[0]
        return cls(f"{len(errors)} problems:" + "".join(f"\n- {error}" for error in errors))

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.path else self.reason


class NoMatchError(InputError):
    """Two recordings could not be put on one clock with enough evidence."""


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them all."""
    names = list(known)
    nearest = get_close_matches(typed.lower(), names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Use one of: {', '.join(names)}."
