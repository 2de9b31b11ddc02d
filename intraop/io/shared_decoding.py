"""One decoding pass over a video, for several jobs that each read most of it.

Each job runs in a thread, and reads frames as it always does. Its long reads are served from the
common pass, which moves on once every job is ready for it. A read that is short, or that starts
behind the pass, decodes for itself. Either way a job gets the same frames.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Frames = Generator[tuple[float, Any], None, None]
Decode = Callable[[float], Frames]
"""Gives a file's times and frames, from the given time or before."""

LONG_READ_S = 5.0
_AHEAD_FRAMES = 24
_EARLY_S = 1e-3


@dataclass(eq=False)
class _Read:
    place: tuple[int, float]
    """The file's number, and a time in it just before the first frame that is wanted."""
    decode: Decode
    frames: deque[tuple[float, Any]] = field(default_factory=deque)
    shared: bool = True
    ended: bool = False


class _Pass:
    def __init__(self, paths: Sequence[Path], jobs: int) -> None:
        self.paths = list(paths)
        self.converting = threading.Lock()
        self._changed = threading.Condition()
        # Each unfinished job's long read. The pass waits for a job that has none.
        self._reads: dict[int, _Read | None] = dict.fromkeys(range(jobs))
        self._place = (-1, 0.0)
        self._source: Frames | None = None

    def frames(self, job: int, read: _Read) -> Frames:
        with self._changed:
            read.shared = read.place > self._place
            self._reads[job] = read
            self._changed.notify_all()
        try:
            latest_s = read.place[1]
            while frame := self._next(job, read):
                latest_s = frame[0]
                yield frame
            if not read.ended:
                yield from read.decode(latest_s)
        finally:
            with self._changed:
                if self._reads.get(job) is read:
                    self._reads[job] = None

    def leave(self, job: int) -> None:
        with self._changed:
            del self._reads[job]
            self._changed.notify_all()
            if not self._reads and self._source:
                self._source.close()

    def _next(self, job: int, read: _Read) -> tuple[float, Any] | None:
        with self._changed:
            while not read.frames:
                if read.ended or not read.shared or self._reads[job] is not read:
                    return None
                reads = list(self._reads.values())
                if all(r and len(r.frames) < _AHEAD_FRAMES and not r.ended for r in reads):
                    self._advance([r for r in reads if r and r.shared])
                    self._changed.notify_all()
                else:
                    self._changed.wait()
            if len(read.frames) == _AHEAD_FRAMES:
                self._changed.notify_all()
            return read.frames.popleft()

    def _advance(self, reads: list[_Read]) -> None:
        first = min(reads, key=lambda read: read.place)
        number = first.place[0]
        if not self._source or first.place > (self._place[0], self._place[1] + LONG_READ_S):
            self._source, self._place = first.decode(first.place[1]), first.place
        try:
            frame = next(self._source, None)
        except BaseException:  # each job then meets the fault for itself
            for read in reads:
                read.shared = False
            self._source = None
            raise
        self._place = max(self._place, (number, frame[0] if frame else float("inf")))
        for read in (read for read in reads if read.place <= self._place):
            if frame:
                read.frames.append(frame)
            else:
                read.ended = True


_seat: ContextVar[tuple[_Pass, int] | None] = ContextVar("seat", default=None)


def join(
    path: Path, start_s: float, decode: Decode
) -> tuple[Frames, AbstractContextManager[Any]] | None:
    """The pass's frames from `start_s` or before, and the lock to hold while converting one.

    None unless this thread is a job of a pass over this file.
    """
    seat = _seat.get()
    if seat is None or path not in seat[0].paths:
        return None
    shared, job = seat
    place = shared.paths.index(path), max(start_s, 0) - _EARLY_S
    return shared.frames(job, _Read(place, decode)), shared.converting


def run_together(paths: Sequence[Path], jobs: Sequence[Callable[[], object]]) -> None:
    """Run the jobs, which read the video made of these files. Raises the first job's error."""
    shared = _Pass(paths, len(jobs))
    errors: dict[int, Exception] = {}

    def run(job: int) -> None:
        _seat.set((shared, job))
        try:
            jobs[job]()
        except Exception as error:
            errors[job] = error
        finally:
            shared.leave(job)

    # Daemons, so that Ctrl-C ends the program at once.
    threads = [threading.Thread(target=run, args=[job], daemon=True) for job in range(len(jobs))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[min(errors)]
