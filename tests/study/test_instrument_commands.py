import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawn_instruments import bar
from PIL import Image
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import INSTRUMENT_COLUMNS
from intraop.datamodel.video import Frame
from intraop.gaze.grid import on_grid
from intraop.io.tracks import read_track
from intraop.io.video import open_video
from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope

SCENE = simulate_laparoscope(1.2, seed=3, size_px=(640, 360))
BLANK = slice(10, 15)


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def table(tmp_path, *words):
    assert run(*words, "-o", tmp_path / "out.csv").exit_code == 0
    return pd.read_csv(tmp_path / "out.csv")


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "scope.mp4"
    frames = list(SCENE.frames())
    frames[BLANK] = [Frame(frame.time_s, 0 * frame.image) for frame in frames[BLANK]]
    write_video(path, frames, preset="ultrafast")
    return path


def test_predict_has_a_row_for_every_frame_and_invents_no_target(video, tmp_path):
    track = table(tmp_path, "predict", video)
    assert track.time_s.tolist() == pytest.approx(SCENE.times_s)
    assert track.index[track.x_px.isna()].tolist() == list(range(10, 15))
    assert set(track.status[BLANK]) == {"lost"}
    assert np.hypot(track.x_px - SCENE.target.x_px, track.y_px - SCENE.target.y_px).median() < 12


def test_filled_targets_stay_out_of_lag_profiles(video, tmp_path):
    assert table(tmp_path, "predict", video, "--method", "axes", "--fill").x_px.notna().all()
    compared = on_grid(read_track(tmp_path / "out.csv"), SCENE.times_s, ["x_px", "y_px"])
    assert np.flatnonzero(np.isnan(compared[0])).tolist() == list(range(10, 15))


def test_saved_masks_give_the_same_instruments_again(video, tmp_path):
    masks, preview = tmp_path / "masks", tmp_path / "preview.mp4"
    found = table(tmp_path, "instruments", video, "--save-masks", masks, "--preview", preview)
    assert list(found) == INSTRUMENT_COLUMNS
    assert open_video(preview).duration_s == pytest.approx(1.2)
    again = table(tmp_path, "instruments", video, "--masks", masks)
    found, again = (one.sort_values(["frame", "x_px"])[["x_px", "y_px"]] for one in (found, again))
    assert np.median(np.abs(found.to_numpy() - again.to_numpy())) < 8

    (masks / "000000.png").rename(masks / "000030.png")
    with pytest.raises(InputError, match="no mask for frame 0"):
        run("instruments", video, "--masks", masks, "-o", tmp_path / "out.csv")


def test_images_of_any_size_are_named_by_their_stems(tmp_path):
    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
    for name, width in (("first.PNG", 640), ("second.jpg", 1280)):
        Image.fromarray(SCENE.image_at(0.2, width)).save(tmp_path / "images" / name)
        Image.fromarray(bar((300, 180), 0)).save(tmp_path / "masks" / f"{Path(name).stem}.png")
    found = table(tmp_path, "instruments", tmp_path / "images", "--preview", tmp_path / "p.mp4")
    assert found.time_s.isna().all()
    x_px = found.sort_values("x_px").groupby("frame").x_px.agg(list)
    assert x_px["second"] == pytest.approx(2 * np.array(x_px["first"]), abs=12)
    masked = table(tmp_path, "instruments", tmp_path / "images", "--masks", tmp_path / "masks")
    assert masked.x_px.tolist() == pytest.approx([288, 576], abs=3)


def test_nothing_is_written_over_a_recording(video, tmp_path):
    before, output = video.read_bytes(), ("-o", tmp_path / "out.csv")
    for words in (
        ("predict", video, "-o", video),
        ("instruments", video, "--preview", video, *output),
        ("instruments", video.parent, "--preview", video.with_name("part2.mp4"), *output),
        ("instruments", video, "--save-masks", video.parent, *output),
    ):
        with pytest.raises(InputError, match="Name a"):
            run(*words)
    assert [file.read_bytes() for file in video.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--method", "axis"], "Did you mean 'axes'"),
        (["--averaging-s", "5"], "only the method 'axes'"),
        (["--max-rate-hz", "0"], "above 0"),
        (["--model", __file__], "not a readable ONNX"),
    ],
)
def test_bad_options_are_explained(video, tmp_path, words, reason):
    with pytest.raises(InputError, match=reason):
        run("predict", video, *words, "-o", tmp_path / "out.csv")


def test_gazing_point_table_of_a_predicted_track(video, tmp_path):
    run("predict", video, "-o", tmp_path / "track.csv")
    SCENE.target.to_csv(tmp_path / "truth.csv", index=False)
    files = tmp_path / "track.csv", tmp_path / "truth.csv"
    scores = table(tmp_path, "evaluate", "gazing-point", *files, "--size", "640x360")
    raw = scores[scores.averaging_s == 0]
    assert raw.radius_px.tolist() == pytest.approx([36, 72, 108, 144, 180])
    assert raw.accuracy.tolist() == pytest.approx([25 / 30] * 5)


def test_the_example_predictor_runs(video, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "own_predictor.py"
    subprocess.run([sys.executable, example, video, tmp_path / "out.csv"], check=True)
    assert len(read_track(tmp_path / "out.csv")) == 30
