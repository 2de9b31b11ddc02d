import pickle
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from intraop.affordance import HotspotPredictor, hotspot_methods, unseen_model
from intraop.affordance.detector import shipped_model
from intraop.affordance.fingerprint import fingerprint
from intraop.affordance.hotspot import centroid_px
from intraop.datamodel.errors import InputError
from intraop.datamodel.hotspots import CLIP_COLUMNS, GroundedVideo, Labels
from intraop.datamodel.settings.hotspot import HotspotTraining
from intraop.io.hotspot_labels import read_labels, write_labels
from intraop.io.video import open_video
from intraop.simulate.dissection import SimulatedDissection
from intraop.study.hotspot import load_hotspot_models
from intraop.study.instruments import predict_video

torch = pytest.importorskip("torch")

from intraop.training import hotspot_fitting  # noqa: E402
from intraop.training.hotspot import train_hotspot  # noqa: E402
from intraop.training.hotspot_frames import Frames, anticipatory_rows, random_batch  # noqa: E402
from intraop.training.hotspot_live import LiveSegformer  # noqa: E402

QUICK = {"size_px": (64, 64), "steps": 4, "batch_size": 2}


def label(video, scene, folder):
    """The scene's true hotspot, with the instrument 40 pixels to its right."""
    rows = scene.hotspot.assign(clip=1, var_x_px2=9, cov_xy_px2=0, var_y_px2=9, hidden=0)
    for name in ("active", "tips"):
        rows[[f"{name}_x_px", f"{name}_y_px"]] = rows[["x_px", "y_px"]].add([40, 0])
    clips = pd.DataFrame({"clip": [1], "start_s": 0, "end_s": 6}).reindex(columns=CLIP_COLUMNS)
    own = fingerprint(open_video(video))
    write_labels(folder, GroundedVideo(Labels(rows, clips), video, scene.size_px, 6, own), {})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three operations, the first of them twice under different names."""
    folder = tmp_path_factory.mktemp("study")
    for name, seed in (("smith", 1), ("jones", 2), ("brown", 3), ("copy", 1)):
        scene = SimulatedDissection(6, seed, (214, 120), 3)
        scene.write(folder / f"{name}.mp4")
        label(folder / f"{name}.mp4", scene, folder / "labels" / name)
    return folder


def train(labels, output, progress=lambda task, done: None, **options):
    return train_hotspot([labels], output, HotspotTraining(**QUICK | options), progress)


def test_the_tiny_example_beats_the_baselines_on_an_unseen_operation(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/hotspot/run.py"))
    example["main"](tmp_path, example["TINY"])
    results = pd.read_csv(tmp_path / "results.csv", index_col="candidate")
    for measure in ("distance_px", "arrival_s"):
        assert results[measure]["hotspot"] < results[measure][["tips", "centre"]].min()
    assert open_video(tmp_path / "op101-framed.mp4").duration_s == pytest.approx(30, abs=0.2)


def test_a_model_knows_its_videos_by_content_and_holds_no_names(study, tmp_path):
    errors = train(study / "labels", tmp_path / "m.onnx").set_index("predictor")
    assert errors.loc["tips", ["operations", "median_px"]].tolist() == pytest.approx([1, 40])
    assert [file.name for file in tmp_path.iterdir()] == ["m.onnx"]
    content = (tmp_path / "m.onnx").read_bytes()
    assert not any(word in content for word in (b"smith", b"labels", bytes(study), b".py"))
    model = pickle.loads(pickle.dumps(HotspotPredictor(content)))
    renamed = open_video(shutil.copy(study / "jones.mp4", tmp_path / "other.mp4"))
    with pytest.raises(InputError, match="trained on this video"):
        unseen_model([model], renamed)
    assert not model.has_seen(SimulatedDissection(6, 4, (214, 120), 3))
    assert "on 3 operations" in hotspot_methods([model])
    assert np.isnan(model.locate(np.zeros((120, 214, 3), np.uint8))).all()
    track = predict_video(tmp_path / "other.mp4", model=tmp_path / "m.onnx")
    pd.testing.assert_frame_equal(track.drop(columns="status"), model.predict(renamed))
    with pytest.raises(InputError, match="with no other"):
        predict_video(tmp_path / "other.mp4", "axes", model=tmp_path / "m.onnx")


def test_cross_fitting_leaves_each_operation_and_its_copy_out_of_one_model(study, tmp_path):
    assert train(study / "labels", tmp_path, folds=3)["operations"].tolist() == [3] * 3
    models = load_hotspot_models(tmp_path)
    videos = [open_video(study / f"{name}.mp4") for name in ("smith", "jones", "brown", "copy")]
    unseen = np.array([[not model.has_seen(video) for model in models] for video in videos])
    assert unseen.sum(axis=1).tolist() == [1] * 4
    assert unseen[:3].sum(axis=0).tolist() == [1] * 3
    assert unseen[0].tolist() == unseen[3].tolist()
    with pytest.raises(InputError, match="there are 3"):
        train(study / "labels", tmp_path, folds=4)
    with pytest.raises(InputError, match="other models"):
        train(study / "labels", tmp_path, folds=2)


def test_an_interrupted_run_ends_with_the_same_model(study, tmp_path, monkeypatch):
    def interrupt(task, done):
        if task == "Training" and done >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(hotspot_fitting, "SAVE_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        train(study / "labels", tmp_path / "a.onnx", interrupt)
    steps = []
    train(study / "labels", tmp_path / "a.onnx", lambda *told: steps.append(told))
    assert [done for task, done in steps if task == "Training"] == [0.5, 0.75]
    train(study / "labels", tmp_path / "b.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


def test_a_segformer_checkpoint_trains_and_runs_the_same_in_torch_and_onnx(study, tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.SegformerConfig(
        hidden_sizes=[8, 16, 40, 64], depths=[1] * 4, decoder_hidden_size=16, num_labels=1000
    )
    transformers.SegformerForImageClassification(config).save_pretrained(tmp_path / "start")
    train(study / "labels", tmp_path / "m.onnx", segformer=str(tmp_path / "start"))
    image = next(open_video(study / "smith.mp4").frames()).image
    live = LiveSegformer(tmp_path / "m-weights", (64, 64)).locate(image)
    assert live == pytest.approx(load_hotspot_models(tmp_path / "m.onnx")[0].locate(image), abs=0.1)
    with pytest.raises(InputError, match="no SegFormer checkpoint"):
        train(study / "labels", tmp_path / "n.onnx", segformer=str(study))


def test_only_first_halves_with_a_distant_instrument_teach(study, tmp_path):
    grounded = read_labels(study / "labels/smith")
    assert anticipatory_rows(grounded, 0.18)["time_s"].tolist() == pytest.approx(np.arange(9) / 3)
    assert anticipatory_rows(grounded, 0.19).empty
    with pytest.raises(InputError, match="lower --min-distance"):
        train(study / "labels", tmp_path / "m.onnx", min_distance=0.5)


def test_labels_move_with_their_augmented_images(study):
    rows = read_labels(study / "labels/smith").labels.hotspots[:1]
    images = np.zeros((1, 64, 96, 3), np.uint8)
    images[0, 19:22, 69:72] = 200
    rows = rows.assign(x_px=704.5, y_px=102, width_px=960, height_px=320)
    batch = random_batch(Frames(images, rows), np.array([0]), 20, np.random.default_rng(0))
    for image, centre in zip(*batch[:2], strict=True):
        seen = centroid_px(image[..., 0] / image[..., 0].max(), (96, 64))
        assert seen == pytest.approx(centre * (96, 64) - 0.5, abs=0.2)


def test_a_changed_video_is_refused(tmp_path):
    scene = SimulatedDissection(6, 1, (214, 120), 3)
    scene.write(tmp_path / "op.mp4")
    label(tmp_path / "op.mp4", scene, tmp_path / "labels")
    SimulatedDissection(4, 1, (214, 120), 3).write(tmp_path / "op.mp4")
    with pytest.raises(InputError, match="has changed"):
        train(tmp_path / "labels", tmp_path / "m.onnx")


@pytest.mark.parametrize("content", [b"", pickle.dumps(print), shipped_model()], ids=range(3))
def test_other_files_are_no_hotspot_models(content):
    with pytest.raises(InputError, match="intraop train hotspot"):
        HotspotPredictor(content)
