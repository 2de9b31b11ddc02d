import gzip
import json
import random
import shutil

import numpy as np
import pandas as pd
import pytest
from recording_files import glasses3_lines, write_glasses2_segment, write_glasses3
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.io.gaze import check_gaze, gaze_files, read_gaze, scene_videos
from intraop.io.gaze.geometry import with_confirmed_gyroscope

LINES = glasses3_lines()
CALIBRATION = {
    "resolution": [1920, 1080],
    "focal-length": [960, 960],
    "principal-point": [960, 432],
    "radial-distortion": [0, 0, 0],
    "tangential-distortion": [0, 0],
}


@pytest.fixture
def clean(tmp_path):
    return read_gaze(write_glasses3(tmp_path / "clean")).samples


def line(time_s, kind="gaze", **data):
    return json.dumps({"type": kind, "timestamp": time_s, "data": data})


def test_lost_samples_are_empty_and_times_are_the_stamps(clean):
    np.testing.assert_array_equal(clean.time_s, np.arange(1, 301) / 100)
    assert clean.loc[100].tolist()[1:5] == pytest.approx([0.3, 0.4, 3.5, 4.0])
    assert clean.index[clean.x.isna()].tolist() == list(range(49, 300, 50))
    assert clean.loc[49].iloc[1:].isna().all()


def test_a_file_ending_in_half_a_line_keeps_every_whole_sample(tmp_path, clean):
    gaze = read_gaze(write_glasses3(tmp_path, [*LINES, line(3.01, gaze2d=[1, 1])[:-9]], ending=""))
    pd.testing.assert_frame_equal(gaze.samples, clean)
    assert "1 broken line" in gaze.notes[0]


def test_nulls_and_whole_numbers_are_read(tmp_path):
    lines = [line(1, gaze2d=[1, 0], eyeleft={"pupildiameter": None}), line(1.01, gaze2d=None)]
    samples = read_gaze(write_glasses3(tmp_path, [*lines, line(1.02, "imu")])).samples
    np.testing.assert_array_equal(samples.iloc[:, :4], [(1, 1, 0, np.nan), (1.01, *[np.nan] * 3)])


def test_a_cut_off_gzip_stream_keeps_every_whole_sample(tmp_path, clean):
    path = write_glasses3(tmp_path) / "gazedata.gz"
    packed = gzip.compress("\n".join(LINES).encode(), compresslevel=0)
    path.write_bytes(packed[: packed.index(LINES[200].encode()) + 20])
    gaze = read_gaze(path)
    pd.testing.assert_frame_equal(gaze.samples, clean[:200])
    assert "cut off" in gaze.notes[0]


def test_changed_bytes_inside_the_gzip_stream_are_refused(tmp_path):
    path = write_glasses3(tmp_path) / "gazedata.gz"
    packed = gzip.compress("\n".join(LINES).encode(), compresslevel=0)
    path.write_bytes(packed.replace(b"3.5", b"7.5", 1))
    with pytest.raises(InputError, match="damaged inside"):
        read_gaze(path)


def test_unordered_repeated_and_zero_coded_lines(tmp_path, clean):
    lines = [text.replace("{}", '{"gaze2d": [0, 0]}') for text in LINES] + LINES[:120]
    lines += [line(0.02), "", "garbage"]
    random.Random(0).shuffle(lines)
    pd.testing.assert_frame_equal(read_gaze(write_glasses3(tmp_path, lines)).samples, clean)


@pytest.mark.parametrize(
    "pack",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: gzip.compress(text[:999]) + gzip.compress(text[999:]) + bytes(50),
        lambda text: text + b"\n" + bytes(3_000_000),
    ],
    ids=["unpacked", "windows", "two members", "zero padded"],
)
def test_renamed_and_repacked_files(tmp_path, clean, pack):
    (path := tmp_path / "surgeon.json").write_bytes(pack("\n".join(LINES).encode()))
    pd.testing.assert_frame_equal(read_gaze(path).samples, clean)


def test_files_renamed_alike_stay_together(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}_gazedata.gz").write_bytes(gzip.compress("\n".join(LINES).encode()))
        (tmp_path / f"{name}_scenevideo.mp4").touch()
    (tmp_path / "a_eventdata.gz").write_text(line(1.0, "event", tag="clip"))
    assert read_gaze(tmp_path / "a_gazedata.gz").events.to_numpy().tolist() == [[1.0, "clip"]]
    assert read_gaze(tmp_path / "b_gazedata.gz").events.empty
    assert scene_videos(tmp_path / "b_gazedata.gz") == [tmp_path / "b_scenevideo.mp4"]


def test_a_renamed_gaze_file_keeps_the_rest_of_its_folder(tmp_path):
    write_glasses3(tmp_path, scenecamera={"camera-calibration": CALIBRATION})
    (tmp_path / "gazedata.gz").rename(tmp_path / "surgeon.gz")
    for path in (tmp_path, tmp_path / "surgeon.gz"):
        assert read_gaze(path).camera.focal_px == (960, 960)


def test_degrees_come_from_the_best_geometry_and_are_never_assumed(tmp_path):
    lines = [line(n / 100, gaze2d=[1.0, 0.4], gaze3d=[-100, 0, 100 * 3**0.5]) for n in range(5)]
    scene = {"camera-calibration": CALIBRATION}
    angles = ["azimuth_deg", "elevation_deg"]
    gaze = read_gaze(write_glasses3(tmp_path, lines, scenecamera=scene), field_of_view_deg=(9, 9))
    assert gaze.samples.loc[0, angles].tolist() == pytest.approx([45, 0])
    gaze = read_gaze(write_glasses3(tmp_path, lines), field_of_view_deg=(9, 9))
    assert gaze.samples.loc[0, angles].tolist() == pytest.approx([30, 0]) and gaze.camera is None
    write_glasses3(tmp_path, [line(0, gaze2d=[0.0, 0.5]), line(0.01, gaze2d=[0.5, 0.0])])
    stated = read_gaze(tmp_path, field_of_view_deg=(80, 50)).samples[angles]
    np.testing.assert_allclose(stated, [(-40, 0), (0, 25)])
    gaze = read_gaze(tmp_path)
    assert gaze.samples[angles].isna().all(axis=None) and "field_of_view_deg" in gaze.notes[0]


def test_sync_edges_and_events(tmp_path):
    levels = [(0.1, "out", 1), (0.2, "in", 1), (0.3, "out", 1), (0.6, "out", 0)]
    lines = [line(at_s, "syncport", direction=way, value=level) for at_s, way, level in levels]
    lines += [line(1, "settings", tag="serial", object="TG03B"), line(2, "event", tag="clip")]
    (write_glasses3(tmp_path) / "eventdata.gz").write_text("\n".join(lines))
    gaze = read_gaze(tmp_path)
    assert gaze.sync_edges.to_numpy().tolist() == [[0.1, 1, 1], [0.2, 1, 0], [0.6, 0, 1]]
    assert gaze.events.to_numpy().tolist() == [[2, "clip"]]


def test_a_card_with_several_recordings_needs_a_choice(tmp_path):
    write_glasses3(tmp_path / "20250603T093000Z", name="Jane Doe", duration=3.0)
    write_glasses3(tmp_path / "20250604T093000Z", LINES[:100], name="second")
    with pytest.raises(InputError, match=r"20250603T093000Z.*2 recordings") as refusal:
        check_gaze(tmp_path)
    assert "2025" not in refusal.value.reason
    assert check_gaze(tmp_path, recording="jane doe") == 3.0
    assert len(read_gaze(tmp_path, recording="20250604T093000Z").samples) == 100
    assert "Jane" not in repr(read_gaze(tmp_path, recording="Jane Doe"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: gzip.compress(b" " * 9_999_999 + b"\n", 9) * 30, "line over the limit"),
        (lambda: gzip.compress(b"\n" * 10_000_000, 9) * 100, "unpacks to over the limit"),
        (lambda: gzip.compress(b"text\n" * 5000), "not Tobii's"),
        (lambda: b"", "no gaze samples"),
        (lambda: "\n".join([*LINES, line(2e5), ""]).encode(), "limit is 48"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, content, cause):
    (tmp_path / "gazedata.gz").write_bytes(content())
    for call in (read_gaze, check_gaze):
        with pytest.raises(InputError, match=cause):
            call(tmp_path)


def test_every_glasses2_segment_is_on_one_time_axis(tmp_path):
    folder = tmp_path / "projects/p/recordings/r"
    for number, first_us in [(1, 400_000_000), (2, 460_000_000), (10, 500_000_000)]:
        write_glasses2_segment(folder, number, first_us)
    gaze = read_gaze(tmp_path)
    np.testing.assert_allclose(gaze.recorded.bounds_s, [(-0.5, 1.5), (59.5, 61.5), (99.5, 101.5)])
    assert [one.scene_zero_s for one in gaze.segments] == [0, 60, 100]
    assert [one.scene_video for one in gaze.segments] == scene_videos(tmp_path)
    assert [video.parent.name for video in scene_videos(tmp_path)] == ["1", "2", "10"]
    assert gaze.samples.x[::100].tolist() == [0.1, 0.2, 1.0]
    assert gaze.samples.index[gaze.samples.x.isna()].tolist() == [10, 110, 210]
    assert gaze.samples.pupil_right_mm.count() == 297 and not gaze.samples.pupil_left_mm.count()
    assert len(gaze_files(tmp_path)) == 6
    assert len(read_gaze(folder / "segments/1/livedata.json.gz").segments) == 3


def test_a_restarted_glasses2_clock_falls_back_on_the_dates(tmp_path):
    write_glasses2_segment(tmp_path, 1, 400_000_000)
    write_glasses2_segment(tmp_path, 2, 30_000_000, began="2025-06-03T09:35:00+0000")
    gaze = read_gaze(tmp_path)
    assert gaze.segments[1].scene_zero_s == pytest.approx(300) and "restarted" in gaze.notes[0]
    write_glasses2_segment(tmp_path, 3, 30_000_000)
    with pytest.raises(InputError, match="segment 3 starts before segment 2 ends"):
        read_gaze(tmp_path)


def test_what_the_command_writes_reads_back(tmp_path):
    write_glasses2_segment(tmp_path / "g2", 1, 400_000_000)
    write_glasses2_segment(tmp_path / "g2", 2, 460_000_000)
    words = ["gaze", str(tmp_path / "g2"), "--field-of-view-deg", "82", "52", "-o"]
    assert CliRunner().invoke(app, [*words, str(tmp_path / "a.csv")]).exit_code == 0
    first, again = (
        read_gaze(tmp_path / "g2", field_of_view_deg=(82, 52)),
        read_gaze(tmp_path / "a.csv"),
    )
    pd.testing.assert_frame_equal(again.samples, first.samples, atol=1e-6)
    np.testing.assert_allclose(again.recorded.bounds_s, first.recorded.bounds_s)
    refused = CliRunner().invoke(
        app, ["gaze", str(tmp_path / "a.csv"), "-o", str(tmp_path / "a.csv")]
    )
    assert "replace an input" in str(refused.exception)


def test_real_glasses3_equals_a_plain_reading(data):
    with gzip.open(data / "gaze/g3-streams/gazedata.gz") as file:
        lines = [json.loads(text) for text in file]
    expected = [
        [
            one["timestamp"],
            *one["data"].get("gaze2d", [np.nan] * 2),
            *(
                one["data"].get(eye, {}).get("pupildiameter", np.nan)
                for eye in ("eyeleft", "eyeright")
            ),
        ]
        for one in lines
    ]
    gaze = read_gaze(data / "gaze/g3-streams")
    np.testing.assert_array_equal(gaze.samples.iloc[:, :5], expected)
    assert len(gaze.sync_edges) == 18 and gaze.sync_edges.time_s[0] == 0.114832


def test_real_glasses2_matches_its_own_counts(data):
    gaze = read_gaze(data / "gaze/g2-native")
    assert (len(gaze.samples), gaze.samples.x.count()) == (1424, 1331)
    assert gaze.samples.time_s[0] == pytest.approx(-0.7995, abs=1e-4)
    assert set(gaze.sync_edges.outgoing) == {0, 1}


def test_a_camera_fitted_to_real_gaze_matches_its_calibration(data, tmp_path):
    shutil.copytree(
        data / "gaze/g2-native", tmp_path / "g2", ignore=shutil.ignore_patterns("*.tslv.gz")
    )
    fitted, true = read_gaze(tmp_path / "g2"), read_gaze(data / "gaze/g2-native")
    assert fitted.camera.focal_px == pytest.approx(true.camera.focal_px, rel=0.003)
    assert fitted.camera.centre_px == pytest.approx(true.camera.centre_px, abs=5)
    # The two sets of angles differ by the camera's tilt in the frame, and in nothing else.
    difference = (fitted.samples - true.samples)[["azimuth_deg", "elevation_deg"]]
    assert (difference.std() < 0.3).all()


@pytest.mark.parametrize("name", ["g3-streams", "g2-native"])
@pytest.mark.parametrize("flipped", [None, "yaw_deg_s", "pitch_deg_s"])
def test_real_eyes_turn_against_the_gyroscope(data, name, flipped):
    gaze = read_gaze(data / "gaze" / name)
    gyroscope = gaze.gyroscope.assign(**{flipped: -gaze.gyroscope[flipped]} if flipped else {})
    doubted = with_confirmed_gyroscope(gaze, gyroscope).notes != gaze.notes
    assert doubted == bool(flipped)


def test_the_other_real_glasses3_folders(data):
    gaze = read_gaze(data / "gaze/g3-scene")
    assert len(gaze.samples) == 270 and gaze.segments[0].scene_video.name == "scenevideo.mp4"
    assert 905 < gaze.camera.focal_px[0] < 920
    with pytest.raises(InputError, match=r"gazedata\.gz is missing"):
        check_gaze(data / "gaze/g3-metadata")
