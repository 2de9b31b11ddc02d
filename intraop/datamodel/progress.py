"""How long work reports its progress without knowing who listens."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done and the share of it that is finished, from 0 to 1."""


def no_progress(task: str, done: float) -> None:
    """The default listener."""
