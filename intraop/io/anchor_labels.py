"""Grasps and attachment anchors labelled in Labelme."""

import json
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import cv2
import msgspec
import numpy as np
import pandas as pd

from intraop.datamodel.anchors import CASES, VECTORS, WORKING_WIDTH_PX, Anchor, GraspScene
from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.datamodel.progress import Progress, no_progress
from intraop.io.filenames import find_table, safe_stem
from intraop.io.images import IMAGE_SUFFIXES, read_image
from intraop.io.labels import Labelme, blank_labels, by_number, labelled_image
from intraop.io.tables import column_key, read_table, read_text, write_csv

_GROUPS = ["operation", "procedure", "surgeon"]
_ORIGINS = {name: case for case, word in CASES.items() for name in (word, f"case_{case}")}
_LABELS = {name.replace("_", ""): name for name in ["dissection", "grasp", *VECTORS, *_ORIGINS]}
_MIN_VECTOR_PX = 2


def read_grasp_scenes(folder: Path | str, progress: Progress = no_progress) -> list[GraspScene]:
    """The Labelme files in and below a folder, with the groups that its `images.csv` gives.

    Each file has the points `dissection` and `grasp`. An anchor is a point named for its case
    (`strand`, `triangle` or `plane`) at the origin, and `adhesion`, `mounting_1` and `mounting_2`:
    each a point in that direction, or a line along it. Other shapes are ignored. Without a listed
    operation, a subfolder stands for one.
    """
    folder = Path(folder)
    found = (file for file in folder.rglob("*") if file.suffix.lower() == ".json")
    files = sorted((file for file in found if file.name[0] != "."), key=by_number)
    if not files:
        raise InputError("this is not a folder of Labelme files (.json). Check the path.", folder)
    scenes = []
    for number, file in enumerate(files):
        progress("Reading the labels", number / len(files))
        try:
            scenes.append(_scene(file, file.relative_to(folder)))
        except InputError as error:
            raise InputError(error.reason, error.path or file) from None
    table = find_table(folder / "images")
    return _grouped(scenes, table) if table else scenes


def write_grasp_scenes(scenes: Iterable[GraspScene], folder: Path | str) -> None:
    """Write pictures, Labelme files and `images.csv` into a new folder."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    rows = []
    for scene in scenes:
        points = {"dissection": scene.dissection_px, "grasp": scene.grasp_px}
        if (anchor := scene.anchor) and anchor.case:
            ends_px = anchor.origin + 0.1 * scene.side_px * anchor.vectors
            points |= {
                CASES[anchor.case]: anchor.origin,
                **dict(zip(VECTORS, ends_px, strict=True)),
            }
        picture = folder / f"{safe_stem(scene.name)}.png"
        picture.write_bytes(
            cv2.imencode(".png", cv2.resize(scene.image, scene.size_px)[..., ::-1])[1].tobytes()
        )
        shapes = [
            {"label": label, "points": [list(point)], "shape_type": "point"}
            for label, point in points.items()
        ]
        content: dict[str, object] = {
            "version": "5.0.0",
            "flags": {},
            "shapes": shapes,
            "imagePath": picture.name,
            "imageData": None,
            "imageWidth": scene.size_px[0],
            "imageHeight": scene.size_px[1],
        }
        picture.with_suffix(".json").write_text(json.dumps(content, indent=1), encoding="utf-8")
        rows.append([picture.stem, *(getattr(scene, group) for group in _GROUPS)])
    write_csv(pd.DataFrame(rows, columns=["image", *_GROUPS]), folder / "images.csv")


def _scene(file: Path, relative: Path) -> GraspScene:
    try:
        content = msgspec.json.decode(read_text(file), type=Labelme, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"this is not a Labelme file ({error}). Save it again.") from error
    if content.image_data:
        image = read_image(file, content.image_data)
    else:
        image = labelled_image(content.image_path or f"{file.stem}.png", [file.parent], file)
    height, width = blank_labels(image, content.image_width, content.image_height, file).shape
    shapes: dict[str, np.ndarray] = {}
    for shape in content.shapes:
        if name := _LABELS.get(column_key(shape.label).replace("_", "")):
            if name in shapes:
                raise InputError(f"two shapes are both '{name}'. A file holds one grasp: keep one.")
            is_line = name in VECTORS and shape.shape_type in ("line", "linestrip")
            if len(shape.points) != 1 + is_line:
                raise InputError(f"'{name}' is a {shape.shape_type}. Draw it with Create Point.")
            shapes[name] = np.array(shape.points)
    for name in ("dissection", "grasp"):
        if name not in shapes:
            raise InputError(f"there is no point labelled '{name}'. Add it, or remove the file.")
        if not ((shapes[name] >= -1) & (shapes[name] <= (width, height))).all():
            raise InputError(f"'{name}' lies outside the picture. Move it.")
    if width > WORKING_WIDTH_PX:
        small_px = (WORKING_WIDTH_PX, round(height * WORKING_WIDTH_PX / width))
        image = cv2.resize(image, small_px, interpolation=cv2.INTER_AREA)
    return GraspScene(
        name=relative.with_suffix("").as_posix(),
        image=image,
        size_px=(width, height),
        dissection_px=tuple(shapes["dissection"][0].tolist()),
        grasp_px=tuple(shapes["grasp"][0].tolist()),
        anchor=_anchor(shapes),
        operation=relative.parts[0] if len(relative.parts) > 1 else "",
    )


def _anchor(shapes: dict[str, np.ndarray]) -> Anchor | None:
    origins = [name for name in _ORIGINS if name in shapes]
    missing = [name for name in VECTORS if name not in shapes]
    if not origins and len(missing) == len(VECTORS):
        return None
    if len(origins) != 1:
        raise InputError("an anchor needs one origin: a point labelled strand, triangle or plane.")
    if missing:
        raise InputError(f"the anchor has no '{missing[0]}'. Add a point in that direction.")
    origin_px = shapes[origins[0]][0]
    vectors = []
    for name in VECTORS:
        ends_px = sorted([origin_px, *shapes[name]][-2:], key=lambda xy: math.dist(xy, origin_px))
        if math.dist(*ends_px) < _MIN_VECTOR_PX:
            raise InputError(f"'{name}' is too short to have a direction. Draw it further out.")
        vectors.append(ends_px[1] - ends_px[0])
    return Anchor(origin_px, vectors[0], vectors[1], vectors[2], _ORIGINS[origins[0]])


def _grouped(scenes: list[GraspScene], path: Path) -> list[GraspScene]:
    table = read_table(path, ["image"], {"image": ["file", "filename", "name"]})
    groups = pd.DataFrame({group: table.labels(group) for group in _GROUPS})
    places: dict[str, list[int]] = {}
    for place, scene in enumerate(scenes):
        for name in {scene.name, PurePosixPath(scene.name).name}:
            places.setdefault(name_key(name), []).append(place)
    listed: dict[int, dict[str, str]] = {}
    for row, typed in table.text("image", required=True).items():
        file = PurePosixPath(typed.replace("\\", "/"))
        bare = file.with_suffix("") if file.suffix.lower() in {".json", *IMAGE_SUFFIXES} else file
        matches = places.get(name_key(bare), [])
        if len(matches) != 1 or matches[0] in listed:
            found = (
                "has no Labelme file" if not matches else "is listed twice, or is two files' name"
            )
            raise table.error(
                row, f"'{typed}' {found}. Give each picture once, with its subfolder."
            )
        listed[matches[0]] = {group: label for group, label in groups.loc[row].items() if label}
    return [replace(scene, **listed.get(place, {})) for place, scene in enumerate(scenes)]  # type: ignore[arg-type]
