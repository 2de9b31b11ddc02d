"""Steps that are computed on demand and cached.

A step's function sees only the inputs that the step was given, and those same inputs make its
key. So there is no separate list of dependencies to fall out of date.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from intraop.datamodel.errors import InputError, NoMatchError
from intraop.study.cache import Cache, digest
from intraop.study.versions import code_version

T = TypeVar("T")


@dataclass(frozen=True)
class Files:
    """An input that reaches the function as `path`, and counts by the content of `members`."""

    path: Path
    members: list[Path]


@dataclass(frozen=True)
class Refusal:
    """A remembered error, so that an hour's search for a match is not repeated."""

    reason: str
    no_match: bool
    path: Path | str | None


class Step(Generic[T]):
    """`function(*inputs)`. An input is another step, `Files` or plain data.

    With `stored=False` the value is kept in memory only. `unkeyed` arguments, such as a progress
    listener, must not affect it.
    """

    def __init__(
        self,
        cache: Cache,
        name: str,
        function: Callable[..., T],
        *inputs: object,
        stored: bool = True,
        **unkeyed: object,
    ) -> None:
        self._cache, self._name, self._function = cache, name, function
        self._inputs, self._stored, self._unkeyed = inputs, stored, unkeyed
        self._known: list[T | Refusal] = []

    @cached_property
    def key(self) -> str:
        return digest((self._name, code_version(), [self._identity(x) for x in self._inputs]))

    @property
    def value(self) -> T:
        outcome = self._outcome
        if isinstance(outcome, Refusal):
            raise (NoMatchError if outcome.no_match else InputError)(outcome.reason, outcome.path)
        return outcome

    def is_stored(self) -> bool:
        return self._cache.holds(self._name, self.key)

    def done(self) -> "Step[T]":
        """This step, once it is known to succeed."""
        _ = self.value
        return self

    @property
    def _outcome(self) -> T | Refusal:
        # Not a cached_property, whose lock in Python 3.11 would let one thread work at a time.
        if not self._known:
            self._known.append(self._loaded_or_computed())
        return self._known[0]

    def _loaded_or_computed(self) -> T | Refusal:
        if self._stored:
            with suppress(KeyError):
                return self._cache.load(self._name, self.key)
        outcome: T | Refusal
        try:
            outcome = self._function(*map(_argument, self._inputs), **self._unkeyed)
        except InputError as error:
            outcome = Refusal(error.reason, isinstance(error, NoMatchError), error.path)
            if error.path is not None:  # a file's fault may pass, and is quick to find again
                return outcome
        if self._stored:
            self._cache.store(self._name, self.key, outcome)
        return outcome

    def _identity(self, given: object) -> object:
        if isinstance(given, Files):
            # Names count too: they order a video's parts and tell one format from another.
            return [(path.name, self._cache.file_digest(path)) for path in given.members]
        return given.key if isinstance(given, Step) else given


def _argument(given: object) -> object:
    if isinstance(given, Files):
        return given.path
    return given.value if isinstance(given, Step) else given
