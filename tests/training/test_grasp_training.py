from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from intraop.affordance import GraspModel, score_grasps
from intraop.affordance.detector import shipped_model
from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.datamodel.video import Frame
from intraop.io.anchor_labels import write_grasp_scenes
from intraop.io.video_writer import write_video
from intraop.simulate.anchors import simulate_grasps

torch = pytest.importorskip("torch")

import onnx  # noqa: E402

from intraop.training import anchors  # noqa: E402
from intraop.training.anchor_batches import Batches  # noqa: E402
from intraop.training.anchor_network import CELL_PX, info_nce  # noqa: E402
from intraop.training.instruments import _network  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def no_download():
    """Training starts from the shipped detector's encoder."""
    encoder = _network(onnx.load_from_string(shipped_model())).encoder
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(anchors, "pretrained_encoder", lambda: encoder)
        yield


@pytest.fixture(scope="module")
def scenes():
    return simulate_grasps(210, seed=0, size_px=(160, 120))


@pytest.fixture(scope="module")
def radial(scenes):
    return anchors.train_anchors(scenes[:150], steps=120)["radial"]


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_a_short_training_beats_the_dissection_point(scenes, radial):
    scores, baseline = (score_grasps(scenes[150:], model) for model in (GraspModel(radial), None))
    assert scores["precision_pct"] > baseline["precision_pct"] + 25
    assert scores["type_precision_pct"] > 60
    assert scores["adhesion_rmse_rad"] < 0.9


def test_a_model_is_not_scored_on_its_own_pictures(scenes, radial):
    with pytest.raises(InputError, match="trained on 10 of these 20"):
        score_grasps(scenes[140:160], GraspModel(radial))


def test_gaze_in_and_a_grasp_track_out(scenes, radial, tmp_path):
    scene = scenes[200]
    (tmp_path / "model.onnx").write_bytes(radial)
    large = cv2.resize(scene.image, None, fx=4, fy=4)
    write_video(tmp_path / "video.mp4", (Frame(n / 10, large) for n in range(5)))
    x_px, y_px = 4 * np.array(scene.dissection_px) + 1.5
    gaze = {"time_s": [0, 0.1, 0.2, 0.3], "x_px": [x_px, np.nan, -50, x_px], "y_px": y_px}
    pd.DataFrame(gaze).to_csv(tmp_path / "gaze.csv", index=False)
    model = ["--model", tmp_path / "model.onnx"]
    run(
        "grasp",
        tmp_path / "video.mp4",
        *model,
        "--dissection",
        tmp_path / "gaze.csv",
        "-o",
        tmp_path / "grasp.csv",
    )
    track = pd.read_csv(tmp_path / "grasp.csv")
    assert track.x_px.notna().tolist() == [True, False, False, True, True]
    small_px = GraspModel(radial).predict(scene.image, scene.dissection_px).grasp_px
    np.testing.assert_allclose(track.iloc[0, 1:] / 4, small_px, atol=5)

    cv2.imwrite(str(tmp_path / "still.png"), large[..., ::-1])
    said = run(
        "grasp", tmp_path / "still.png", *model, "--point", x_px, y_px, "-o", tmp_path / "a.svg"
    )
    assert said.startswith("Grasp at")
    assert "adhesion" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_the_commands_train_and_cross_validate_every_variant(scenes, tmp_path):
    write_grasp_scenes(scenes[:20], tmp_path / "labels")
    write_grasp_scenes(scenes[20:30], tmp_path / "others")
    output = ["-o", tmp_path / "scores.csv"]
    run("evaluate", "anchors", tmp_path / "labels", "--split", "procedure", "--steps", 2, *output)
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores.variant.tolist() == ["dissection", *anchors.VARIANTS] * 2
    assert scores.held_out.tolist() == ["rectum"] * 4 + ["sigmoid"] * 4
    assert scores.type_precision_pct.notna().tolist() == [False, False, True, True] * 2

    run("train", "anchors", tmp_path / "labels", "--steps", 2, "-o", tmp_path / "model.onnx")
    run("evaluate", "anchors", tmp_path / "others", "--model", tmp_path / "model.onnx", *output)
    assert pd.read_csv(tmp_path / "scores.csv").variant.tolist() == ["dissection", "radial"]


def test_only_the_keypoint_variant_trains_without_anchors_and_seeds_repeat(scenes):
    bare = [replace(scene, anchor=None) for scene in scenes[:5]]
    first, second = (anchors.train_anchors(bare, ["keypoint"], steps=2) for _ in range(2))
    assert first == second
    with pytest.raises(InputError, match="no anchor"):
        anchors.train_anchors(bare, steps=2)


def test_augmentation_moves_the_labels_with_the_picture(scenes):
    spotted = []
    for scene in scenes[:6]:
        x_px, y_px = np.rint(scene.grasp_px).astype(int).tolist()
        image = cv2.circle(np.zeros_like(scene.image), (x_px, y_px), 2, (255, 255, 255), -1)
        spotted.append(replace(scene, image=image, grasp_px=(x_px, y_px)))
    images, _, truth = Batches(spotted, 0, with_anchors=True, warp=True).draw(torch.device("cpu"))
    for image, grasp in zip(images.numpy(), truth.grasp.numpy(), strict=True):
        spot_px = np.argwhere(image[..., 1] > 80).mean(axis=0)[::-1] + 0.5
        np.testing.assert_allclose(spot_px, CELL_PX * grasp, atol=1.5)


def test_the_contrastive_loss_rewards_embeddings_that_follow_regions():
    regions = torch.tensor([0, 0, 1, 1])
    assert info_nce(torch.eye(2)[regions], regions) == pytest.approx(
        np.log(1 + 2 / np.e**5), abs=1e-4
    )
    assert info_nce(torch.eye(2)[[0, 1, 0, 1]], regions) > 5


def test_another_kind_of_model_is_refused():
    with pytest.raises(InputError, match="intraop train anchors"):
        GraspModel(shipped_model())
