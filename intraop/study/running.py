"""Many sessions, with one progress report for all of them."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from intraop.datamodel.progress import Progress
from intraop.datamodel.results import Problem, SessionResult
from intraop.study.session import Session
from intraop.study.workers import Workers

_POLL_S = 0.5


def run_sessions(
    sessions: Sequence[Session], workers: Workers, progress: Progress
) -> list[SessionResult]:
    """Each session's result, in the order given. A session's failure is part of its result."""
    results: dict[int, SessionResult] = {}

    def report(session: Session, task: str, done: float) -> None:
        share = f", {done:.0%}" if done else ""
        progress(f"Session {session.name}: {task}{share}", len(results) / len(sessions))

    def work_here(session: Session) -> SessionResult:
        return session.result(lambda task, done: report(session, task, done))

    work = work_here if workers.in_process(len(sessions)) else _work_elsewhere
    with _relaying(sessions if work is _work_elsewhere else [], report):
        for place, result in workers.map(work, sessions):
            name = sessions[place].name
            died = Problem(name, "", "its worker was killed, most likely for lack of memory.")
            results[place] = result or SessionResult(name, problems=[died])
            report(sessions[place], "failed" if results[place].problems else "done", 0.0)
    return [results[place] for place in range(len(sessions))]


def _status_file(session: Session) -> Path:
    """Workers share only storage with us, so that is where they say what they are doing."""
    return session.plan.cache.folder / "status"


def _work_elsewhere(session: Session) -> SessionResult:
    path, written_s = _status_file(session), time.monotonic()

    def write(task: str, done: float) -> None:
        nonlocal written_s
        if time.monotonic() - written_s > _POLL_S:
            written_s = time.monotonic()
            with suppress(OSError):
                path.write_text(f"{done:.3f} {task}\n", encoding="utf-8")

    try:
        return session.result(write)
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def _relaying(
    sessions: Sequence[Session], report: Callable[[Session, str, float], None]
) -> Iterator[None]:
    finished = threading.Event()

    def relay() -> None:
        while not finished.wait(_POLL_S):
            for session in sessions:
                with suppress(OSError, ValueError):
                    line = _status_file(session).read_text(encoding="utf-8")
                    done, task = line[: line.index("\n")].split(" ", 1)
                    report(session, task, float(done))
                    break

    for session in sessions:
        _status_file(session).unlink(missing_ok=True)  # left by a run that was killed
    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
