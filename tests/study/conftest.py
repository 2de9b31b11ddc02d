import shutil

import pytest
from small_study import write_study


@pytest.fixture(scope="session")
def pristine_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine")
    write_study(folder)
    return folder


@pytest.fixture
def folder(pristine_study, tmp_path):
    """A copy of the small study, to change at will."""
    return shutil.copytree(pristine_study, tmp_path / "study")


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small run's time."""
    monkeypatch.setattr("intraop.study.publishing._draw", lambda *_, figure_of: b"")
