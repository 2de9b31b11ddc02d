import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.io.read_ahead import read_ahead


@given(st.lists(st.integers()), st.integers(1, 8))
def test_items_come_whole_and_in_order(items, count):
    assert list(read_ahead((item for item in items), count)) == items


def test_an_error_comes_after_the_items_before_it():
    def failing():
        yield from (1, 2)
        raise OSError("unplugged")

    items = read_ahead(failing(), 8)
    assert (next(items), next(items)) == (1, 2)
    with pytest.raises(OSError, match="unplugged"):
        next(items)


def test_a_reader_that_stops_closes_the_source_and_leaves_no_thread():
    made, closed, threads = [], [], set(threading.enumerate())

    def source():
        try:
            for number in range(1000):
                made.append(number)
                yield number
        finally:
            closed.append(True)

    items = read_ahead(source(), 4)
    next(items)
    items.close()
    assert closed and len(made) <= 5
    assert set(threading.enumerate()) <= threads
