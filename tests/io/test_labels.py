import base64
import json

import cv2
import numpy as np
import pytest
from drawn_instruments import bar, outline
from PIL import Image

from intraop.datamodel.errors import InputError
from intraop.io.images import read_image, read_mask
from intraop.io.labels import read_labels

LEFT, RIGHT = bar((250, 100), 20), bar((400, 250), 170)
IMAGE = np.full((360, 640, 3), (150, 60, 50), np.uint8)


def encoded(image):
    return base64.b64encode(cv2.imencode(".png", image)[1]).decode()


def labelme(folder, shapes, **more):
    Image.fromarray(IMAGE).save(folder / "a.png")
    content = {"shapes": shapes, "imagePath": "C:\\Users\\x\\a.png", "imageData": None} | more
    (folder / "a.json").write_text(json.dumps(content), encoding="utf-8-sig")
    return folder


def coco(folder, *outlines):
    (folder / "images").mkdir()
    Image.fromarray(IMAGE).save(folder / "images/a.png")
    content = {
        "images": [{"id": 7, "file_name": "a.png", "width": 640, "height": 360}],
        "categories": [{"id": 1, "name": "hook"}],
        "annotations": [{"image_id": 7, "category_id": 1, "segmentation": one} for one in outlines],
    }
    (folder / "instances.json").write_text(json.dumps(content))
    return folder / "instances.json"


def test_labelme_polygons_groups_masks_and_chosen_labels(tmp_path):
    shapes = [
        {"label": "Grasper", "points": outline(LEFT), "group_id": 1},
        {"label": "grasper", "points": outline(RIGHT), "group_id": 1, "shape_type": "polygon"},
        {"label": "liver", "points": [[0, 0], [9, 9]], "shape_type": "rectangle"},
        {
            "label": "hook",
            "points": [[500, 10], [504, 12]],
            "shape_type": "mask",
            "mask": encoded(np.ones((3, 5), np.uint8)),
        },
    ]
    (read,) = read_labels(labelme(tmp_path, shapes), names=["grasper", "HOOK"])
    assert read.names == ("Grasper", "hook")
    assert np.array_equal(read.image, IMAGE)
    assert np.array_equal(read.labels == 1, LEFT | RIGHT)
    assert cv2.boundingRect((read.labels == 2).astype(np.uint8)) == (500, 10, 5, 3)
    with pytest.raises(InputError, match="'liver' is drawn as a rectangle"):
        list(read_labels(tmp_path))
    with pytest.raises(InputError, match="Did you mean 'grasper'"):
        list(read_labels(tmp_path, names=["graspr"]))


def test_labelme_with_the_image_inside_or_resized_since(tmp_path):
    (read,) = read_labels(labelme(tmp_path, [], imageData=encoded(IMAGE[:40, :50])))
    assert read.labels.shape == (40, 50)
    with pytest.raises(InputError, match="1280 x 720 pixels when it was labelled"):
        list(read_labels(labelme(tmp_path, [], imageWidth=1280, imageHeight=720)))


def test_coco_polygons_and_both_kinds_of_run_length(tmp_path):
    edges = np.flatnonzero(np.diff(RIGHT.T.ravel(), prepend=False, append=~RIGHT[-1, -1]))
    runs = {"counts": np.diff(edges, prepend=0).tolist()}
    packed = {"counts": "Znb6X1P:000:mNi00TY<"}
    (read,) = read_labels(coco(tmp_path, [np.ravel(outline(LEFT)).tolist()], runs, packed))
    assert np.array_equal(read.labels == 1, LEFT)
    assert np.array_equal(read.labels == 2, RIGHT)
    # The packed text is pycocotools' for this shape.
    wedge = np.zeros((360, 640), bool)
    wedge[10:50, 600:603], wedge[20:25, 603:605] = True, True
    assert np.array_equal(read.labels == 3, wedge)


@pytest.mark.parametrize(
    ("segmentation", "reason"), [([], "a box is not enough"), ({"counts": [5, 5]}, "does not fit")]
)
def test_coco_without_a_sound_outline_is_refused(tmp_path, segmentation, reason):
    with pytest.raises(InputError, match=reason):
        list(read_labels(coco(tmp_path, segmentation)))


@pytest.mark.parametrize("text", ["", "{", "[]", '{"shapes": 3}'])
def test_other_json_is_refused(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=r"a\.json"):
        list(read_labels(tmp_path))


def test_real_labelme_files_give_their_published_masks(data):
    folder = data / "surgery/cholecinstanceseg_vid03"
    read = list(read_labels(folder / "polygons"))
    assert sum(len(image.names) for image in read) == 23  # 25 polygons, some in one group
    for image, file in zip(read, sorted((folder / "masks").iterdir()), strict=True):
        assert ((image.labels > 0) != (read_mask(file) > 0)).mean() < 0.001


@pytest.mark.parametrize(
    "form", ["bool", "one", "deep", "colour", "alpha", "palette", "jpeg", "soft"]
)
def test_masks_as_tools_save_them(tmp_path, form):
    grey = LEFT * np.uint8(255)
    image = {
        "bool": LEFT,
        "one": LEFT.astype(np.uint8),
        "deep": LEFT * np.uint16(256),
        "colour": np.dstack([0 * grey, 0 * grey, grey // 255]),
        "alpha": np.dstack([grey | 255] * 3 + [grey]),
        "soft": cv2.GaussianBlur(grey, (0, 0), 2),
    }.get(form, grey)
    file = tmp_path / ("mask.jpg" if form == "jpeg" else "mask.png")
    saved = Image.fromarray(image)
    (saved.convert("P") if form == "palette" else saved).save(file)
    assert ((read_mask(file) == 1) != LEFT).sum() < 20


def test_deep_and_damaged_images(tmp_path):
    Image.fromarray(np.full((20, 20), 100 * 256, np.uint16)).save(tmp_path / "deep.png")
    assert (read_image(tmp_path / "deep.png") == 100).all()
    (tmp_path / "cut.png").write_bytes((tmp_path / "deep.png").read_bytes()[:45])
    with pytest.raises(InputError, match="cannot be read"):
        read_image(tmp_path / "cut.png")
