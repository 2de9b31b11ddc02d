import json

import cv2
import numpy as np
import pytest
from drawn_instruments import bar, outline
from PIL import Image
from typer.testing import CliRunner

from intraop.affordance import InstrumentDetector, instruments_in_mask, mask_accuracy
from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import LabelledImage
from intraop.io.labels import read_labels
from intraop.simulate.tissue import paint_tissue
from intraop.study.instruments import load_detector
from intraop.vision.circle import find_picture_area

torch = pytest.importorskip("torch")
training = pytest.importorskip("intraop.training.instruments")


def striped(rng, folder=""):
    """An instrument unlike any drawn for the shipped model: the colours of fat and liver."""
    mask = bar(rng.uniform(80, 150, 2), rng.uniform(-180, 180), 30, (256, 192))
    image = paint_tissue(rng, (256, 192), 400)
    stripes = np.indices(mask.shape).sum(axis=0) // 6 % 2
    image[mask] = np.array([[230, 170, 60], [120, 40, 40]])[stripes[mask]]
    return LabelledImage(image, mask.astype(np.uint8), ("probe",), folder)


def test_fine_tuning_learns_a_new_instrument(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "labels"
    folder.mkdir()
    for number in range(20):
        one = striped(rng)
        Image.fromarray(one.image).save(folder / f"{number}.png")
        shapes = [{"label": "probe", "points": outline(one.labels)}]
        (folder / f"{number}.json").write_text(json.dumps({"shapes": shapes}))
    words = ["train", "instruments", str(folder), "-o", str(tmp_path / "m.onnx"), "--steps", "40"]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert "ap50_mask" in result.output
    assert "probe (16)" in result.output

    tuned = load_detector(tmp_path / "m.onnx")
    assert "then 16 labelled images" in tuned.trained_on
    unseen = list(read_labels(folder))[16:]
    before, after = (
        mask_accuracy((detector.detect(one.image), one.labels) for one in unseen)["iou"]
        for detector in (InstrumentDetector(), tuned)
    )
    assert after > max(0.6, before + 0.2)


def test_whole_operations_are_held_out_and_copies_are_refused():
    rng = np.random.default_rng(1)
    images = [striped(rng, folder) for folder in "aaabbcc"]
    assert training.train_instruments(images, steps=1).accuracy.images.tolist() == [2, 2]
    with pytest.raises(InputError, match="training images too"):
        training.train_instruments(images, images[:1], steps=1)
    with pytest.raises(InputError, match="at least 5"):
        training.train_instruments(images[:4], steps=1)


def test_the_fast_path_of_training_computes_what_is_exported():
    from intraop.training.encoder import Encoder

    torch.manual_seed(0)
    encoder, images = Encoder(), torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)
    torch.testing.assert_close(encoder.train()(images), encoder.eval()(images))


def test_sam2_mends_a_ragged_mask():
    pytest.importorskip("transformers")
    from intraop.training.sam2 import Sam2Refiner

    try:
        refine = Sam2Refiner()
    except InputError:
        pytest.skip("SAM2's weights cannot be downloaded here")
    truth, image = bar((400, 200), 20, 40), paint_tissue(np.random.default_rng(0), (640, 360), 500)
    depth = cv2.distanceTransform(truth.astype(np.uint8), cv2.DIST_L2, 3)
    shading = 50 + 25 * np.sqrt(depth) + np.random.default_rng(0).normal(0, 3, depth.shape)
    image[truth] = shading[truth, None]
    area = find_picture_area(image)
    rough = instruments_in_mask(bar((385, 195), 20, 24).astype(np.uint8), area)
    before, after = (
        mask_accuracy([(found, truth.astype(np.uint8))])["iou"]
        for found in (rough, refine(image, rough, area))
    )
    assert before < 0.65 < 0.9 < after
