import os
import time
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

from intraop.datamodel import Clock, InputError, Intervals, Measure, NoMatchError
from intraop.study import cache as cache_module
from intraop.study import steps
from intraop.study.cache import Cache, digest
from intraop.study.codec import decode, encode
from intraop.study.steps import Files, Step


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, *arguments):
        self.calls += 1
        return self.function(*arguments)


def test_values_come_back_as_they_were():
    table = pd.DataFrame(
        {
            "number": np.array([0.1, np.nan], dtype=np.float32),
            "text": ["é", None],
            "level": pd.Categorical(["b", "a"], ["b", "a"]),
            "count": pd.array([1, None], dtype="Int64"),
        },
        index=[4, 7],
    )
    plain = {"a": (1, [2.5, None]), "b": Path("x"), "c": Intervals([(0, 1)]), "d": Clock.identity()}
    array = np.arange(6.0).reshape(2, 3).T
    value = decode(encode([table, table[:0], plain, array, Measure("m", 1.0, "", 2.0)]))
    pd.testing.assert_frame_equal(value[0], table)
    pd.testing.assert_frame_equal(value[1], table[:0].reset_index(drop=True))
    assert value[2] == plain
    np.testing.assert_array_equal(value[3], array)
    assert value[4] == Measure("m", 1.0, "", 2.0)
    assert digest(value[0]) == digest(table)


@pytest.mark.parametrize("module, name", [("os", "getcwd"), ("intraop.io.atomic", "Path")])
def test_a_cache_can_name_only_our_records(module, name):
    with pytest.raises(ValueError, match="not one of intraop's records"):
        decode(msgspec.msgpack.encode(["record", module, name, {}]))


def test_settings_a_then_b_then_a(cache):
    double = Counted(lambda x: 2 * x)
    assert [Step(cache, "double", double, x).value for x in (1, 5, 1)] == [2, 10, 2]
    assert double.calls == 2


def test_new_code_computes_again(cache, monkeypatch):
    assert Step(cache, "step", lambda: "old").value == "old"
    monkeypatch.setattr(steps, "code_version", lambda: "another")
    assert Step(cache, "step", lambda: "new").value == "new"


def test_a_stored_step_does_not_compute_its_inputs(cache):
    first = Counted(lambda: 1)
    for _ in range(2):
        assert Step(cache, "b", lambda x: x + 1, Step(cache, "a", first, stored=False)).value == 2
    assert first.calls == 1


def test_a_file_changed_in_place_is_noticed(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "_SETTLED_AFTER_S", 0)
    path = tmp_path / "input"
    for text in ("one", "two"):
        path.write_text(text)
        os.utime(path, (1, 1))  # as after copying with the old date kept
        time.sleep(0.02)  # past one tick of the file system's clock
        assert Step(cache, "read", Path.read_text, Files(path, [path])).value == text


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-1] + b"\0"])
def test_a_damaged_entry_is_computed_again(cache, damage):
    step = Step(cache, "step", lambda: "value")
    assert step.value == "value"
    entry = cache.folder / "step" / step.key
    entry.write_bytes(damage(entry.read_bytes()))
    assert Step(cache, "step", lambda: "value").value == "value"


@pytest.mark.parametrize("error, calls", [(NoMatchError("no"), 1), (InputError("no", "file"), 2)])
def test_a_failed_search_is_remembered_but_a_files_fault_is_not(cache, error, calls):
    def fail():
        raise error

    counted = Counted(fail)
    for _ in range(2):
        with pytest.raises(type(error), match="no"):
            _ = Step(cache, "step", counted).value
    assert counted.calls == calls


def test_old_entries_are_removed(cache):
    assert [Step(cache, "step", str, number).value for number in range(9)][-1] == "8"
    assert len(list((cache.folder / "step").iterdir())) == 3
