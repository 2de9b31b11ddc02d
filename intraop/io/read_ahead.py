"""Making a generator's next items in another thread while its reader is busy."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")


def read_ahead(items: Generator[T, None, None], count: int) -> Generator[T, None, None]:
    """The same items, none of which may be None, with up to `count` made before they are wanted."""
    with closing(items):
        pool = ThreadPoolExecutor(1)
        try:
            coming = deque(pool.submit(next, items, None) for _ in range(count))
            while (item := coming.popleft().result()) is not None:
                coming.append(pool.submit(next, items, None))
                yield item
        finally:
            pool.shutdown(cancel_futures=True)
