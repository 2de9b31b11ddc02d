import sqlite3
from contextlib import closing

import av
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.io.video import open_video
from intraop.survey import Survey, build_survey
from intraop.survey.selection import blinded_versions, most_different_clips

SIZE = (1000, 600)


def track(x_px):
    return pd.DataFrame({"time_s": np.arange(len(x_px)) / 25, "x_px": x_px, "y_px": 300.0})


def test_the_planted_differences_are_chosen_largest_first():
    x_px = np.full(25 * 300, 510.0)
    x_px[25 * 40 : 25 * 70], x_px[25 * 200 : 25 * 230] = 700, 900
    clips = most_different_clips(track(x_px), None, SIZE, (0, 300), 30, 3)
    np.testing.assert_allclose(clips[:2], [(200, 400), (40, 200)])
    assert clips[2][1] == pytest.approx(10)
    assert np.diff(sorted(start_s for start_s, _ in clips)).min() >= 30
    assert most_different_clips(track(x_px), None, SIZE, (0, 100), 30, 1) == [(40, 200)]


def test_clips_that_are_mostly_unknown_alike_or_too_long_are_not_offered():
    x_px = np.full(25 * 100, np.nan)
    x_px[:250] = 900
    assert not most_different_clips(track(x_px), None, SIZE, (0, 100), 30, 3)
    same = track(np.full(2500, 900.0))
    assert not most_different_clips(same, same, SIZE, (0, 100), 30, 3)
    assert not most_different_clips(same, None, SIZE, (0, 29), 30, 3)


def test_the_published_design_is_balanced():
    rows = [(name, video, start) for name in "ab" for video in range(10) for start in range(3)]
    clips = pd.DataFrame(rows, columns=["comparison", "video", "start_s"])
    pairs = blinded_versions(clips, 3, np.random.default_rng(0))
    assert sorted(map(tuple, pairs[clips.columns].to_numpy())) == rows
    assert (pairs.groupby(["version", "comparison", "video"]).size() == 1).all()
    assert (pairs.groupby(["version", "comparison", "candidate_side"]).size() == 5).all()
    assert pairs.position.tolist() == [*range(1, 21)] * 3
    assert pairs.equals(blinded_versions(clips, 3, np.random.default_rng(0)))
    other = blinded_versions(clips, 3, np.random.default_rng(1))
    assert (other.candidate_side != pairs.candidate_side).sum() > 15
    assert (other.comparison != pairs.comparison).sum() > 15


def test_the_key_names_the_side_that_shows_the_first_method(built):
    pairs = Survey(built).pairs()
    assert pairs.comparison.value_counts().to_dict() == {
        "hotspot vs original": 4,
        "hotspot vs tips": 4,
    }
    assert pairs.start_s.min() >= 2
    for pair in pairs.itertuples():
        left, right = (
            list(open_video(built / "clips" / name).frames())
            for name in (pair.left_clip, pair.right_clip)
        )
        assert [frame.time_s for frame in left] == [frame.time_s for frame in right]
        assert len(left) == 10
        difference = left[0].image.mean() - right[0].image.mean()
        assert abs(difference) > 30
        assert (difference < 0) == (pair.candidate_side == "left")


def test_clips_hold_no_sound_name_or_method(built, videos):
    assert b"Jane Roe" in (videos.parent / "operation.mp4").read_bytes()
    files = [built / "survey.sqlite", *(built / "clips").iterdir()]
    assert len(files) == 17
    assert not any(word in file.read_bytes() for file in files for word in (b"Jane", b"operation"))
    for file in files[1:]:
        with av.open(str(file)) as container:
            assert [stream.type for stream in container.streams] == ["video"]
        assert not any(word in file.read_bytes() for word in (b"hotspot", b"original"))


def test_a_survey_is_never_built_over(videos, built):
    with pytest.raises(InputError, match="may hold answers"):
        build_survey(videos, built)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"comparisons": [("hotspt", "tips")]}, "Did you mean 'hotspot'"),
        ({"comparisons": [("tips", "Tips")]}, "with itself"),
        ({}, "has 0 clips of 30 s"),
        ({"clip_s": float("nan")}, "1 to 300 s"),
    ],
)
def test_an_impossible_survey_leaves_nothing(videos, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        build_survey(videos, tmp_path / "survey", **options)
    assert not list(tmp_path.iterdir())


def test_other_files_and_later_formats_are_refused(survey, tmp_path):
    (tmp_path / "notes.sqlite").write_text("not a database" * 100)
    with pytest.raises(InputError, match="cannot be used"):
        Survey(tmp_path / "notes.sqlite")
    with pytest.raises(InputError, match="not a survey"):
        Survey(tmp_path)
    with closing(sqlite3.connect(survey.database)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="later release"):
        Survey(survey.database)


def test_the_commands_build_and_invite(videos, tmp_path):
    def run(*words):
        return CliRunner().invoke(app, ["survey", *map(str, words)], catch_exceptions=False).stdout

    folder = tmp_path / "survey"
    run("build", videos, "-o", folder, "--compare", "Tips:original", "--clip-s", 1)
    assert set(Survey(folder).pairs().comparison) == {"tips vs original"}
    links = run("invite", folder, "--add", 3)
    assert links.count("/s/") == 3
    assert run("invite", folder) == links
