import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.datamodel.video import Frame
from intraop.io.video import open_video
from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.study.framing import frame_video

TIMES_S = np.cumsum([0, *np.random.default_rng(0).choice([0.04, 0.08, 0.2], 59)])
TARGET = pd.DataFrame({"time_s": TIMES_S, "x_px": 110.0, "y_px": 70.0})


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """A white square at the target, at an uneven frame rate."""
    image = np.full((180, 320, 3), 60, np.uint8)
    image[65:75, 105:115] = 255
    path = tmp_path_factory.mktemp("recording") / "operation.mp4"
    write_video(path, (Frame(time_s, image) for time_s in TIMES_S))
    return path


def test_the_command_keeps_every_frame_and_centres_the_target(video, tmp_path):
    TARGET.to_csv(tmp_path / "targets.csv", index=False)
    words = ["frame", video, "--targets", tmp_path / "targets.csv", "-o", tmp_path / "out.mp4"]
    CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    frames, crops = (
        list(open_video(tmp_path / "out.mp4").frames()),
        pd.read_csv(tmp_path / "out.csv"),
    )
    assert list(crops) == ["time_s", "left_px", "top_px", "width_px", "height_px"]
    np.testing.assert_allclose([frame.time_s for frame in frames], TIMES_S, atol=1e-4)
    np.testing.assert_allclose(crops.time_s, TIMES_S, atol=1e-4)
    for frame, crop in zip(frames, crops.itertuples(), strict=True):
        y, x = np.argwhere(frame.image[..., 0] > 160).mean(axis=0) + 0.5
        expected = np.array([110 - crop.left_px, 70 - crop.top_px]) * 320 / crop.width_px
        np.testing.assert_allclose([x, y], expected, atol=1)
    np.testing.assert_allclose([x, y], [160, 90], atol=1)


def test_side_by_side_replaces_an_earlier_result(video, tmp_path):
    frame_video(video, tmp_path / "out.mp4", TARGET, instrument_zoom=False)
    frame_video(video, tmp_path / "out.mp4", TARGET, instrument_zoom=False, side_by_side=True)
    assert open_video(tmp_path / "out.mp4").size_px == (640, 180)


def test_by_default_it_follows_and_zooms_on_the_instruments(tmp_path):
    laparoscope = simulate_laparoscope(1, seed=1, size_px=(480, 270))
    still = laparoscope.image_at(0)
    write_video(tmp_path / "still.mp4", (Frame(n / 5, still) for n in range(30)))
    crop = frame_video(tmp_path / "still.mp4", tmp_path / "out.mp4").iloc[-1]
    assert crop.width_px == pytest.approx(0.6 * 480, abs=1)
    reachable = laparoscope.target.iloc[0][["x_px", "y_px"]].clip([144, 81], [336, 189])
    centre = [crop.left_px + crop.width_px / 2, crop.top_px + crop.height_px / 2]
    assert np.hypot(*(centre - reachable)) < 25


@pytest.mark.parametrize("name", ["out.mp4", "out.csv"])
def test_other_files_are_not_replaced(video, tmp_path, name):
    (tmp_path / name).write_text("time_s,x_px,y_px\n")
    with pytest.raises(InputError, match="not an earlier framing result"):
        frame_video(video, tmp_path / "out.mp4", TARGET)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["time_s,x_px,y_px\n"]


def test_the_output_stays_out_of_a_folder_of_parts(video):
    with pytest.raises(InputError, match="join the recording"):
        frame_video(video.parent, video.parent / "part2.mp4", TARGET)


@pytest.mark.parametrize("column, message", [("time_s", "first frame"), ("x_px", "320 x 180")])
def test_a_track_of_another_video_is_refused(video, tmp_path, column, message):
    with pytest.raises(InputError, match=message):
        frame_video(video, tmp_path / "out.mp4", TARGET.assign(**{column: TARGET[column] + 999}))
