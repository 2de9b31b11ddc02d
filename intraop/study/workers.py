"""Where work runs: in this process, in several, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import joblib
import psutil

from intraop.datamodel.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_BYTES_PER_JOB = 4e9  # a whole operation with every stream stays under this


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    """By default one for each core, as far as free memory allows."""
    scheduler: str | None = None

    def in_process(self, n_items: int) -> bool:
        return self.scheduler is None and self._count(n_items) <= 1

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[int, R | None]]:
        """Each item's place and result, as they finish. None if it kills every worker it gets."""
        if self.in_process(len(items)):
            return enumerate(map(function, items))
        return (self._on_cluster if self.scheduler else self._in_processes)(function, items)

    def _count(self, n_items: int) -> int:
        affordable = int(psutil.virtual_memory().available / _BYTES_PER_JOB)
        return min(n_items, self.jobs or max(1, min(joblib.cpu_count(), affordable)))

    def _in_processes(
        self, function: Callable[[T], R], items: Sequence[T]
    ) -> Iterator[tuple[int, R | None]]:
        def run(places: list[int]) -> Iterator[tuple[int, R]]:
            jobs = self._count(len(items))
            pool = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
            threads = max(1, joblib.cpu_count() // min(jobs, len(places)))
            return pool(joblib.delayed(_placed)(function, n, items[n], threads) for n in places)

        # joblib replaces a worker whose memory has grown, which loses no work.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        waiting = list(range(len(items)))
        with suppress(BrokenExecutor):
            for place, result in run(waiting.copy()):
                waiting.remove(place)
                yield place, result
        # A worker died, most likely for lack of memory. The rest get the machine to themselves.
        for place in waiting:
            try:
                yield from run([place])
            except BrokenExecutor:
                yield place, None

    def _on_cluster(
        self, function: Callable[[T], R], items: Sequence[T]
    ) -> Iterator[tuple[int, R | None]]:
        try:
            from dask import distributed
        except ImportError:
            raise InputError(
                "a cluster needs Dask. Install the `cluster` extra: pip install '.[cluster]'."
            ) from None
        with distributed.Client(self.scheduler, set_as_default=False) as client:
            futures = {client.submit(function, item, pure=False): n for n, item in enumerate(items)}
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    yield futures[future], future.result()
                except distributed.KilledWorker:
                    yield futures[future], None


def _placed(function: Callable[[T], R], place: int, item: T, threads: int) -> tuple[int, R]:
    import cv2

    cv2.setNumThreads(threads)  # the video decoders follow it; joblib limits only BLAS and OpenMP
    return place, function(item)
