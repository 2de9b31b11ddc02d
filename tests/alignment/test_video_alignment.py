"""Rendered rooms, written in the glasses' own formats and aligned from the files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from intraop.alignment import scene_search
from intraop.alignment.quality import coverage, gaze_accuracy
from intraop.alignment.video_notes import alignment_methods
from intraop.cli.app import app
from intraop.datamodel.alignment import CORNER_COLUMNS
from intraop.datamodel.errors import InputError, NoMatchError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.alignment import AlignmentSettings
from intraop.datamodel.video import Frame
from intraop.io.video import open_video, video_files
from intraop.io.video_writer import write_video
from intraop.report.alignment_figures import coverage_figure, residual_figure
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.simulate.mapping_score import score_mapping
from intraop.simulate.recorder import write_parts
from intraop.simulate.room import one_monitor, two_monitors
from intraop.simulate.wearer import Behaviour, Glasses, fixating, simulate_wearer
from intraop.study.align_files import align_files

DRAWN = simulate_laparoscope(26, 3, (384, 216))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_parts(tmp_path_factory.mktemp("video"), DRAWN, [(0, 10), (10, 13), (13, 26)])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write_parts(tmp_path_factory.mktemp("whole"), DRAWN, [(0, 26)])


def record(folder, video, duration_s, glasses, **options):
    glasses = replace(glasses, noise_deg=0.0)
    track = fixating(DRAWN.target, 1)
    return simulate_wearer(
        folder, open_video(video), track, duration_s, 1, glasses=glasses, **options
    )[1]


def assert_accurate(track, truth, clock_ms=20):
    score = score_mapping(track, truth)
    assert score["mapped"] >= 0.97
    assert score["median_deg"] <= 0.1
    assert score["p95_deg"] <= 0.3
    assert score["clock_ms"] <= clock_ms
    assert score["right_monitor"] >= 0.99
    assert score["false_on"] <= 0.02
    assert score["scale_error"] <= 0.1


@pytest.fixture(scope="module")
def pair_recording(tmp_path_factory, whole):
    """A late crop on the right, gaze stamped late, a person passing and a look away."""
    folder = tmp_path_factory.mktemp("pair")
    truth = record(
        folder,
        whole,
        20,
        Glasses(offset_s=4.217, gaze_to_scene_s=0.07),
        room=two_monitors(1.2, 1.5, 0.12),
        behaviour=Behaviour([(12, 2), (20, 1)], Intervals([(16, 18)]), Intervals([(7, 10)])),
    )
    return folder, truth


@pytest.fixture(scope="module")
def pair(pair_recording, whole):
    return align_files(pair_recording[0], whole), pair_recording[1]


@pytest.fixture(scope="module")
def single(tmp_path_factory, whole):
    folder = tmp_path_factory.mktemp("single")
    return folder, record(folder, whole, 7, Glasses(offset_s=15.5), room=one_monitor(1.1))


def test_gaze_on_a_moving_crop_comes_back_in_the_whole_frames_pixels(pair):
    found, truth = pair
    assert_accurate(found.track, truth)
    assert (found.track["status"][truth["status"] == "lost"] == "lost").all()
    assert (found.track["status"][truth["status"] == "off_screen"] == "off_screen").mean() > 0.9
    assert found.track["x_px"][found.track["status"] != "on_screen"].isna().all()


def test_both_hidden_delays_are_estimated(pair):
    found, _ = pair
    assert found.monitors["latency_s"].tolist() == pytest.approx([0, 0.12], abs=0.015)
    assert found.monitors["magnification"].tolist() == pytest.approx([1, 1.5], abs=0.06)
    assert found.gaze_to_scene.applied_s == pytest.approx(0.07, abs=0.01)
    assert any("Monitor 2 shows the picture 1" in note for note in found.notes)


def test_coverage_accuracy_and_figures_describe_the_track(pair):
    found, truth = pair
    assert coverage(found.track, Intervals([(16.3, 17.7)]))["on_screen"] == 0
    assert sum(coverage(found.track).values()) == pytest.approx(1)
    nothing = coverage(found.track, Intervals([(90, 99)]))
    assert np.isnan(nothing["lost"])

    looked = truth[(truth["recording_time_s"] - 2).abs() <= 0.25][
        ["x_px", "y_px", "px_per_deg"]
    ].median()
    known = pd.DataFrame(
        {"time_s": [2, 12.8], "x_px": looked["x_px"] - looked["px_per_deg"], "y_px": looked["y_px"]}
    )
    accuracy = gaze_accuracy(found.track, known)
    assert accuracy.loc[0, ["error_deg", "error_x_deg"]].tolist() == pytest.approx([1, 1], abs=0.1)
    assert np.isnan(accuracy.loc[1, "error_deg"])
    assert accuracy.loc[1, "note"]

    assert len(residual_figure({"a": found.residuals, "$b": found.residuals}).axes) == 2
    bars = coverage_figure({"all": coverage(found.track), "none": nothing}).axes[0].patches
    assert bars[0].get_width() == pytest.approx(100 * coverage(found.track)["on_screen"])


def test_identical_monitors_a_paused_recorder_and_paused_glasses(tmp_path, video):
    glasses = Glasses(2, offset_s=1.4, drift_ppm=100, pauses=Intervals([(16, 18)]))
    behaviour = Behaviour([(0, 2), (6, 1), (18, 2)])
    truth = record(tmp_path / "g", video, 24, glasses, room=two_monitors(1.3), behaviour=behaviour)
    (tmp_path / "v").mkdir()
    for file in video_files(video)[::2]:
        (tmp_path / "v" / file.name).write_bytes(file.read_bytes())
    paused = truth["time_s"].between(10, 13)
    truth.loc[paused, "status"] = "unmapped"
    found = align_files(tmp_path / "g", tmp_path / "v", gaze_to_scene_s=0)
    # Stretches of a few seconds are each good to half a frame, and the pause adds two of them.
    assert_accurate(found.track, truth, clock_ms=40)
    assert found.clock.segments[0].offset_s == pytest.approx(1.4, abs=0.02)
    assert [each.offset_s for each in found.clock.segments] == pytest.approx([1.4] * 3, abs=0.03)
    assert "off_screen" not in set(found.track["status"][paused])


def test_a_pause_inside_one_file_is_found_and_nothing_is_guessed(tmp_path, pair_recording, whole):
    folder, truth = pair_recording
    kept = (
        Frame(frame.time_s - 3 * (frame.time_s >= 13), frame.image)
        for frame in open_video(whole).frames()
        if not 10 <= frame.time_s < 13
    )
    write_video(tmp_path / "cut.mp4", kept, preset="ultrafast")
    found = align_files(folder, tmp_path / "cut.mp4", gaze_to_scene_s=0.07)
    mapped = found.track["status"] == "on_screen"
    video_s = truth["time_s"] - 3 * (truth["time_s"] >= 13)
    assert (found.track["time_s"] - video_s)[mapped].abs().max() < 0.025
    assert not mapped[truth["time_s"].between(10.1, 12.9)].any()
    assert mapped[truth["time_s"].between(19, 24)].mean() > 0.9
    assert any("jumps within one file" in note for note in found.notes)


def test_another_operation_is_refused_with_what_to_do(tmp_path, single):
    write_parts(tmp_path, simulate_laparoscope(8, 4, (384, 216)), [(0, 8)])
    with pytest.raises(NoMatchError, match=r"no match.*sync_points\.csv"):
        align_files(single[0], tmp_path)


def test_the_same_tissue_at_another_time_is_refused(tmp_path, single, video):
    with pytest.raises(NoMatchError):
        align_files(single[0], video_files(video)[0])


def test_a_rough_sync_point_and_corners_stand_in_for_the_search(single, whole, monkeypatch):
    folder, truth = single
    monkeypatch.setattr(scene_search.SceneSearch, "probe", lambda *_: None)
    corners = pd.DataFrame(
        [[1.0, 2, 225, 120, 420, 120, 420, 230, 225, 230]],
        columns=["time_s", "monitor", *CORNER_COLUMNS],
    )
    found = align_files(
        folder, whole, sync_points=([3.0], [18.8]), corners=corners, gaze_to_scene_s=0
    )
    assert_accurate(found.track, truth.assign(monitor=truth["monitor"] + 1))


def test_the_pictures_overrule_a_wrong_sync_point(single, whole):
    found = align_files(single[0], whole, sync_points=([1.0], [2.0]), gaze_to_scene_s=0)
    assert_accurate(found.track, single[1])
    assert any("The pictures were used" in note for note in found.notes)


def test_a_sync_point_that_the_pictures_cannot_confirm_is_marked(single, video):
    found = align_files(single[0], video_files(video)[0], sync_points=([1.0], [2.0]))
    assert [segment.method for segment in found.clock.segments] == ["sync_points"]
    assert any("could not confirm" in note for note in found.notes)


def test_a_still_head_gives_no_delay_and_none_is_applied(tmp_path, whole):
    glasses = Glasses(scene_width_px=480, offset_s=2, gaze_to_scene_s=0.08)
    record(tmp_path, whole, 13, glasses, room=one_monitor(0.9), behaviour=Behaviour(head_deg=0.0))
    found = align_files(tmp_path, whole)
    assert found.gaze_to_scene.applied_s == 0
    assert any("could not be estimated" in note for note in found.notes)


def test_the_command_writes_the_track_and_the_overlay(tmp_path, single, whole):
    folder, truth = single
    words = ["align", folder, whole, "-o", tmp_path / "a.csv", "--overlay", tmp_path / "a.mp4"]
    result = CliRunner().invoke(app, [*map(str, words), "--gaze-to-scene-s", "0"])
    assert result.exit_code == 0
    track = pd.read_csv(tmp_path / "a.csv")
    assert list(track) == [
        "time_s",
        "x_px",
        "y_px",
        "recording_time_s",
        "status",
        "monitor",
        "px_per_deg",
    ]
    assert_accurate(track, truth)
    frame = next(open_video(tmp_path / "a.mp4").frames(3))
    red, green, _ = frame.image[40:].astype(int).transpose(2, 0, 1)
    rows, columns = np.nonzero(green - red > 120)
    looked = track.iloc[(track["time_s"] - 18.5).abs().argmin()]
    assert np.hypot(columns.mean() - looked["x_px"], rows.mean() + 40 - looked["y_px"]) < 12


def test_a_delay_in_milliseconds_is_refused(single, whole):
    with pytest.raises(InputError, match="in seconds"):
        align_files(single[0], whole, gaze_to_scene_s=60)


def test_the_methods_give_the_delays_that_were_set():
    settings = AlignmentSettings.model_validate({"gaze_to_scene_s": {"assistant": 0.06}})
    assert "set to 60 ms for the assistant, and otherwise estimated" in alignment_methods(settings)


def test_the_public_operating_room_needs_no_hints(data):
    room = data / "operating-room"
    found = align_files(room / "glasses", room / "laparoscope.mp4")
    assert_accurate(found.track, pd.read_csv(room / "truth.csv"))


def test_a_real_scene_with_no_monitor_is_refused(data):
    with pytest.raises(NoMatchError):
        align_files(data / "gaze/g3-scene", data / "surgery/cholec80_video01/video01_first10s.mp4")
