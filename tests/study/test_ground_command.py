import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.datamodel.settings.grounding import GroundingSettings
from intraop.io.hotspot_labels import read_labels
from intraop.io.tracks import read_track
from intraop.io.video import open_video
from intraop.simulate.dissection import SimulatedDissection
from intraop.study.grounding import ground_video

SCENE = SimulatedDissection(15, 1, (428, 240), 5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dissection")
    SCENE.write(folder / "op.mp4", folder / "masks")
    (folder / "phases.csv").write_text("phase,start_s,end_s\nPreparation,0,6\nCalot,6,14\n")
    return folder


def ground(folder, output, *options):
    words = ["ground", folder / "op.mp4", "--masks", folder / "masks", "-o", output, *options]
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_the_command_writes_a_track_its_clips_and_a_preview(folder, tmp_path):
    ground(folder, tmp_path)
    track = read_track(tmp_path / "hotspots.csv")
    truth = SCENE.hotspot.iloc[np.rint(track["time_s"] * 5)].reset_index()
    assert np.hypot(track.x_px - truth.x_px, track.y_px - truth.y_px).median() < 4
    assert len(list(open_video(tmp_path / "preview.mp4").frames())) == len(track) > 50
    grounded = read_labels(tmp_path)
    assert grounded.video.samefile(folder / "op.mp4")
    assert grounded.labels.clips["clip"].tolist() == [1]
    pd.read_csv(tmp_path / "clips.csv")[:0].to_csv(tmp_path / "clips.csv", index=False)
    assert read_labels(tmp_path).labels.hotspots.empty


def test_phases_limit_it(folder, tmp_path):
    options = ("--phases", folder / "phases.csv", "--phase", "calot", "--min-clip-s", 5)
    ground(folder, tmp_path, *options, "--no-preview")
    assert pd.read_csv(tmp_path / "clips.csv")[["start_s", "end_s"]].values.tolist() == [[6, 14]]


def test_an_interrupted_run_goes_on_and_ends_as_an_unbroken_one(folder, tmp_path):
    def run(name, progress, min_clip_s=1):
        settings = GroundingSettings(min_clip_s=min_clip_s, max_clip_s=3)
        options = {"masks": folder / "masks", "preview": False, "progress": progress}
        ground_video(folder / "op.mp4", tmp_path / name, settings, **options)
        return (tmp_path / name / "hotspots.csv").read_bytes()

    def interrupt(task, done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("broken", interrupt)
    with pytest.raises(InputError, match="unfinished"):
        read_labels(tmp_path / "broken")
    shares = []
    resumed = run("broken", lambda task, done: shares.append(done))
    assert shares[0] > 0.5
    assert resumed == run("whole", lambda task, done: None)
    shares.clear()
    run("whole", lambda task, done: shares.append(done), 1.5)
    assert shares[0] == 0, "other settings start again"


@pytest.mark.parametrize(
    "options, message",
    [
        (["--motion", "affine"], "--motion: .*'diffeomorphic'"),
        (["--min-clip-s", 20], "twice as long"),
        (["--phase", "Calot"], "no phases file"),
        (["--model", "a.onnx"], "one or the other"),
    ],
)
def test_bad_options_are_refused(folder, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ground(folder, tmp_path, *options)


def test_an_unknown_phase_is_refused(folder, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'Calot'"):
        ground(folder, tmp_path, "--phases", folder / "phases.csv", "--phase", "Callot")


def test_masks_of_a_longer_video_are_refused(folder, tmp_path):
    SimulatedDissection(2, 1, (428, 240), 5).write(tmp_path / "short.mp4")
    with pytest.raises(InputError, match="75 masks for about 10 frames"):
        ground_video(tmp_path / "short.mp4", tmp_path / "labels", masks=folder / "masks")


def test_other_files_are_never_replaced(folder, tmp_path):
    shutil.copy(folder / "op.mp4", tmp_path / "preview.mp4")
    with pytest.raises(InputError, match="would replace"):
        ground(folder, tmp_path)
    assert (tmp_path / "preview.mp4").read_bytes() == (folder / "op.mp4").read_bytes()
