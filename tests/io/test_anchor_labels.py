import json

import cv2
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.io.anchor_labels import read_grasp_scenes, write_grasp_scenes
from intraop.simulate.anchors import simulate_grasps

SHAPES = {
    "Dissection": [[300, 210]],
    "grasp": [[420.5, 400]],
    "Case 2": [[400, 200]],
    "adhesion": [[403, 300], [403, 202]],
    "Mounting 1": [[500, 200]],
    "mounting2": [[370, 240]],
    "colon": [[0, 0], [9, 0], [9, 9]],
}


def label(folder, shapes=SHAPES):
    folder.mkdir(exist_ok=True)
    cv2.imwrite(str(folder / "a.1.png"), np.zeros((540, 960, 3), np.uint8))
    kinds = {1: "point", 2: "line", 3: "polygon"}
    drawn = [
        {"label": name, "points": points, "shape_type": kinds[len(points)]}
        for name, points in shapes.items()
        if points
    ]
    content = {"shapes": drawn, "imagePath": "a.1.png", "imageWidth": 960, "imageHeight": 540}
    (folder / "a.1.json").write_text(json.dumps(content))


def test_labels_as_people_draw_them(tmp_path):
    label(tmp_path / "op1")
    (tmp_path / "images.csv").write_text("Image;Surgeon\nA.1.png;S1\n")
    (scene,) = read_grasp_scenes(tmp_path)
    assert (scene.size_px, scene.image.shape) == ((960, 540), (270, 480, 3))
    assert (scene.dissection_px, scene.grasp_px) == ((300, 210), (420.5, 400))
    assert (scene.anchor.origin, scene.anchor.case) == ((400, 200), 2)
    np.testing.assert_allclose(scene.anchor.vectors, [[0, 1], [1, 0], [-0.6, 0.8]])
    assert (scene.operation, scene.surgeon, scene.procedure) == ("op1", "S1", "")


@pytest.mark.parametrize(
    "change, message",
    [
        ({"grasp": None}, "no point labelled 'grasp'"),
        ({"Grasp": [[1, 1]]}, "two shapes"),
        ({"grasp": [[2000, 1]]}, "outside"),
        ({"grasp": [[1, 1], [2, 2]]}, "is a line"),
        ({"Case 2": None}, "one origin"),
        ({"plane": [[1, 1]]}, "one origin"),
        ({"mounting2": None}, "no 'mounting_2'"),
        ({"mounting2": [[400, 201]]}, "too short"),
        ({"mounting2": [[600, 200]]}, "three different directions"),
    ],
)
def test_a_faulty_label_names_its_file(tmp_path, change, message):
    label(tmp_path, SHAPES | change)
    with pytest.raises(InputError, match=rf"a\.1\.json: .*{message}"):
        read_grasp_scenes(tmp_path)


def test_a_listed_picture_must_be_exactly_one_file(tmp_path):
    label(tmp_path / "op1")
    label(tmp_path / "op2")
    (tmp_path / "images.csv").write_text("image,surgeon\na.1,S1\n")
    with pytest.raises(InputError, match=r"row 2: .* with its subfolder"):
        read_grasp_scenes(tmp_path)
    (tmp_path / "images.csv").write_text("image,surgeon\nop2\\a.1,S1\n")
    assert [scene.surgeon for scene in read_grasp_scenes(tmp_path)] == ["", "S1"]


def test_written_scenes_read_back_and_give_the_spread_table(tmp_path):
    scenes = simulate_grasps(12, seed=0, size_px=(96, 72))
    write_grasp_scenes(scenes, tmp_path / "labels")
    for written, read in zip(scenes, read_grasp_scenes(tmp_path / "labels"), strict=True):
        assert (written.image == read.image).all()
        assert (written.grasp_px, written.surgeon) == (read.grasp_px, read.surgeon)
        np.testing.assert_allclose(written.anchor.vectors, read.anchor.vectors, atol=1e-9)
    words = ["evaluate", "anchor-spread", tmp_path / "labels", "-o", tmp_path / "spread.csv"]
    CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert pd.read_csv(tmp_path / "spread.csv").n.tolist() == [12, 4, 4, 4] * 3
    assert (tmp_path / "spread.svg").is_file()
