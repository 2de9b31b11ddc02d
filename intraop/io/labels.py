"""Instruments outlined in Labelme, or exported as COCO instances."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import cv2
import msgspec
import numpy as np

from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.instruments import LabelledImage
from intraop.datamodel.names import name_key
from intraop.io.images import IMAGE_SUFFIXES, read_image, read_mask
from intraop.io.tables import read_text

T = TypeVar("T")
_Wanted = Callable[[str], bool]
_MAX_INSTANCES = 255


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | None = None
    mask: bytes | None = None


class Labelme(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_data: bytes | None = None
    image_width: int | None = None
    image_height: int | None = None


class _Runs(msgspec.Struct):
    counts: list[int] | str


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    segmentation: list[list[float]] | _Runs | None = None


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_labels(
    path: Path | str, images: Path | str | None = None, names: Sequence[str] | None = None
) -> Iterator[LabelledImage]:
    """Each image of a COCO file, or of the Labelme files in and below a folder, in order of name.

    `images` is their folder, where the labels do not lead to it. Only shapes with one of `names`
    are instruments; by default, all are.
    """
    path = Path(path)
    files = [path]
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.suffix.lower() == ".json")
        files = sorted((file for file in found if file.name[0] != "."), key=by_number)
    if not files:
        raise InputError("this folder holds no Labelme or COCO file (.json). Check the path.", path)
    keys, met = {name_key(name) for name in names or ()}, set()

    def wanted(name: str) -> bool:
        met.add(name_key(name))
        return not keys or name_key(name) in keys

    for file in files:
        try:
            content = msgspec.json.decode(read_text(file))
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"this is not sound JSON ({error}). Export it again.", file) from error
        folders = [Path(images)] if images else []
        folders += [file.parent, file.parent / "images", file.parent.parent / "images"]
        within = file.parent.relative_to(path).as_posix() if path.is_dir() else ""
        if isinstance(content, dict) and "annotations" in content:
            yield from _coco(_parsed(content, _Coco, file), file, folders, wanted, within)
        else:
            yield _labelme(_parsed(content, Labelme, file), file, folders, wanted, within)
    if unmet := sorted(keys - met):
        raise InputError(
            f"no shape is labelled '{unmet[0]}'. {suggestion(unmet[0], sorted(met))}", path
        )


def by_number(name: object) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(name))


def _parsed(content: Any, form: type[T], file: Path) -> T:
    try:
        return msgspec.convert(content, form, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"this is not a Labelme or COCO file ({error}).", file) from error


def labelled_image(name: str, folders: list[Path], file: Path) -> np.ndarray:
    typed = PurePosixPath(name.replace("\\", "/"))
    converted = [typed.stem + suffix for suffix in sorted(IMAGE_SUFFIXES)]
    tails = [str(typed), typed.name, *converted]
    for candidate in (folder / tail for tail in tails for folder in folders):
        if candidate.is_file():
            return read_image(candidate)
    raise InputError(
        f"its image '{typed.name}' was not found. Name the folder with --images.", file
    )


def blank_labels(
    image: np.ndarray, width: int | None, height: int | None, file: Path
) -> np.ndarray:
    if width and height and image.shape[:2] != (height, width):
        raise InputError(
            f"an image was {width} x {height} pixels when it was labelled, and is now "
            f"{image.shape[1]} x {image.shape[0]}. Use the original images.",
            file,
        )
    return np.zeros(image.shape[:2], np.uint8)


def _fill(labels: np.ndarray, corners: Sequence[Any], number: int) -> None:
    points = np.array(corners).reshape(-1, 2).clip(-1e5, 1e5)
    if len(points) >= 3:
        cv2.fillPoly(labels, [np.rint(points).astype(np.int32)], number)


def _check_count(count: int, file: Path) -> None:
    if count > _MAX_INSTANCES:
        raise InputError("an image has over 255 instruments. Choose the labels with --label.", file)


def _labelme(
    content: Labelme, file: Path, folders: list[Path], wanted: _Wanted, within: str
) -> LabelledImage:
    if content.image_data:
        image = read_image(file, content.image_data)
    else:
        image = labelled_image(content.image_path or f"{file.stem}.png", folders, file)
    labels = blank_labels(image, content.image_width, content.image_height, file)
    instances: dict[object, list[_Shape]] = defaultdict(list)
    for place, shape in enumerate(content.shapes):
        if wanted(shape.label):
            key = place if shape.group_id is None else (name_key(shape.label), shape.group_id)
            instances[key].append(shape)
    _check_count(len(instances), file)
    for number, shapes in enumerate(instances.values(), 1):
        for shape in shapes:
            if shape.shape_type == "mask" and shape.mask and shape.points:
                shift = np.array(
                    [[1, 0, int(shape.points[0][0])], [0, 1, int(shape.points[0][1])]], float
                )
                placed = cv2.warpAffine(read_mask(file, shape.mask), shift, labels.shape[::-1])
                labels[placed > 0] = number
            elif shape.shape_type in (None, "polygon"):
                _fill(labels, shape.points, number)
            else:
                raise InputError(
                    f"'{shape.label}' is drawn as a {shape.shape_type}. Outline instruments with "
                    "polygons or masks, or choose the labels that are outlines with --label.",
                    file,
                )
    return LabelledImage(
        image, labels, tuple(shapes[0].label for shapes in instances.values()), within
    )


def _coco(
    content: _Coco, file: Path, folders: list[Path], wanted: _Wanted, within: str
) -> Iterator[LabelledImage]:
    names = {category.id: category.name for category in content.categories}
    by_image: dict[int | str, list[_Annotation]] = {entry.id: [] for entry in content.images}
    for annotation in content.annotations:
        if annotation.image_id not in by_image or annotation.category_id not in names:
            reason = "an annotation names an image or a category that is not listed."
            raise InputError(f"{reason} Export the labels again.", file)
        if wanted(names[annotation.category_id]):
            by_image[annotation.image_id].append(annotation)
    for entry in sorted(content.images, key=lambda entry: by_number(entry.file_name)):
        image = labelled_image(entry.file_name, folders, file)
        labels = blank_labels(image, entry.width, entry.height, file)
        _check_count(len(by_image[entry.id]), file)
        for number, annotation in enumerate(by_image[entry.id], 1):
            outline = annotation.segmentation
            if isinstance(outline, _Runs):
                labels[_from_runs(outline.counts, labels.shape, file)] = number
            elif outline and not any(len(polygon) % 2 for polygon in outline):
                for polygon in outline:
                    _fill(labels, polygon, number)
            else:
                reason = f"image {entry.id} has a label with no outline, and a box is not enough."
                raise InputError(f"{reason} Export the labels with their segmentation.", file)
        folder = PurePosixPath(within, entry.file_name.replace("\\", "/")).parent.as_posix()
        own = tuple(names[annotation.category_id] for annotation in by_image[entry.id])
        yield LabelledImage(image, labels, own, folder)


def _from_runs(counts: list[int] | str, shape: tuple[int, ...], file: Path) -> np.ndarray:
    """COCO's run lengths go down the columns, starting off the mask."""
    runs = _unpacked(counts) if isinstance(counts, str) else counts
    if sum(runs) != shape[0] * shape[1] or min(runs) < 0:
        raise InputError("a run-length mask does not fit its image. Export the labels again.", file)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape[::-1]).T


def _unpacked(text: str) -> list[int]:
    """Signed numbers, five bits a character; from the fourth on, added to the last but one."""
    runs: list[int] = []
    for word in re.findall(r"[P-o]{0,7}[0-O]", text):
        value = sum(((ord(letter) - 48) % 32) << (5 * place) for place, letter in enumerate(word))
        if word[-1] >= "@":
            value -= 1 << (5 * len(word))
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
    return runs
