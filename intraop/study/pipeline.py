"""One pass over one session: its steps, and what went wrong on the way."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from intraop.datamodel.errors import InputError, is_disk_full
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.results import Problem
from intraop.datamodel.sessions import WEARERS
from intraop.study.links import Links
from intraop.study.mapping import Mapping
from intraop.study.phasing import Phasing, Placed
from intraop.study.plan import Plan
from intraop.study.streams import Streams

log = logging.getLogger(__name__)
T = TypeVar("T")
U = TypeVar("U")


class Pipeline:
    """With `tolerant`, any error becomes a problem; otherwise only the user's own errors do."""

    def __init__(
        self, plan: Plan, progress: Progress = no_progress, *, tolerant: bool = False
    ) -> None:
        self.plan, self._tolerant = plan, tolerant
        self.streams = Streams(plan, progress)
        self.mapping = Mapping(self.streams)
        self.links = Links(self.streams, self.mapping)
        self.phasing = Phasing(self.streams, self.links.timeline)
        self.problems: list[Problem] = []

    def placed(self, stream: str) -> dict[str, Placed]:
        return self.phasing.placed(stream, recorded=self.streams.outline(stream).recorded)

    def attempt(self, stream: str, work: Callable[[], T], otherwise: U) -> T | U:
        try:
            return work()
        except Exception as error:
            self.record(stream, error)
            return otherwise

    def record(self, stream: str, error: Exception) -> Problem:
        if is_disk_full(error):
            raise error  # it would fail every session, and earlier results must not be replaced
        if not isinstance(error, InputError):
            if not self._tolerant:
                raise error
            log.info("Session %s, %s", self.plan.row.session, stream, exc_info=error)
        problem = Problem.from_error(self.plan.row.session, stream, error)
        # A stream's fault surfaces again in everything that is built on it.
        earlier = [p.stream for p in self.problems if problem.message in p.message]
        if all({stream, other} == set(WEARERS) for other in earlier):
            self.problems.append(problem)
        return problem

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError.of([InputError(p.message) for p in self.problems])

    def input_digests(self) -> dict[str, list[str]]:
        """The SHA-256 of each file that was read, by its column in sessions.csv."""
        row, digests = self.plan.row, {}
        for column in (*row.streams, "phases", "events", "prediction"):
            with suppress(InputError):  # a file that is missing has its problem already
                if column in row.streams:
                    files = self.streams.files(column).members + self.mapping.scene_files(column)
                else:
                    files = [path] if (path := getattr(row, column)) else []
                if files:
                    digests[column] = [self.plan.cache.file_digest(file) for file in files]
        return digests
