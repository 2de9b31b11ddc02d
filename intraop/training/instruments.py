"""Fine-tune the instrument detector on a lab's own labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import onnx
import pandas as pd
import torch
from onnx import numpy_helper

from intraop.affordance.accuracy import mask_accuracy
from intraop.affordance.detector import INPUT_SIZE_PX, InstrumentDetector, network_input
from intraop.affordance.geometry import measure
from intraop.affordance.masks import crop_labels
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import LabelledImage
from intraop.datamodel.progress import Progress, no_progress
from intraop.training.instrument_network import Example, InstrumentNetwork, train_network
from intraop.vision.circle import find_picture_area

MIN_IMAGES = 5
_HELD_OUT_SHARE = 0.2
_KEPT_HEIGHT_PX = 360
_BATCH_SIZE = 16
_RATE = 0.003


@dataclass(frozen=True)
class TunedDetector:
    model: bytes
    """The ONNX file, for `InstrumentDetector`, `--model` or `[prediction] model`."""
    accuracy: pd.DataFrame
    """`model` (before, after), `images`, `ap50_mask`, `ap50_box` and `iou` when held out."""
    notes: tuple[str, ...]


def train_instruments(
    labelled: Iterable[LabelledImage],
    held_out: Iterable[LabelledImage] | None = None,
    *,
    start: InstrumentDetector | None = None,
    steps: int = 600,
    seed: int = 0,
    progress: Progress = no_progress,
) -> TunedDetector:
    """Fine-tune `start` (the shipped detector by default), and score both on held-out images.

    Without `held_out`, the last fifth of the subfolders is kept from training, or the last fifth
    of the images if there is only one. Held-out images decide nothing in the training.
    """
    start = start or InstrumentDetector()
    progress("Reading the labels", 0)
    training = [_shrunk(image) for image in labelled]
    if len(training) < MIN_IMAGES:
        raise InputError(f"there are {len(training)} labelled images. Label at least {MIN_IMAGES}.")
    if held_out is None:
        training, testing, note = _split(training)
    else:
        testing, note = [_shrunk(image) for image in held_out], "Scored on the held-out labels."
    _check(training, testing)

    examples, rng = [_example(image) for image in training], np.random.default_rng(seed)
    graph = onnx.load_from_string(start.model)
    network = _network(graph)
    train_network(
        network,
        lambda: _varied(examples[rng.integers(len(examples))], rng),
        steps=steps,
        batch_size=_BATCH_SIZE,
        rate=_RATE,
        progress=progress,
    )
    history = (
        f"{start.trained_on}; then {len(training)} labelled images, {steps} steps, seed {seed}"
    )
    tuned = InstrumentDetector(_saved(graph, network, history))

    progress("Scoring", 0)
    accuracy = pd.DataFrame(
        {"model": name, "images": len(testing)}
        | mask_accuracy((detector.detect(image.image), image.labels) for image in testing)
        for name, detector in (("before", start), ("after", tuned))
    )
    counts = Counter(name for image in training for name in image.names)
    taught = ", ".join(f"{name} ({count})" for name, count in counts.most_common())
    notes = [f"Trained on {len(training)} images, with these as instruments: {taught}.", note]
    if accuracy.iou[1] < accuracy.iou[0]:
        notes.append(
            "The new model's IoU is the lower. Keep the earlier one, or label more images."
        )
    return TunedDetector(tuned.model, accuracy, tuple(notes))


def _shrunk(labelled: LabelledImage) -> LabelledImage:
    """So that thousands of images fit in memory."""
    height, width = labelled.labels.shape
    if height <= _KEPT_HEIGHT_PX:
        return labelled
    size_px = round(width * _KEPT_HEIGHT_PX / height), _KEPT_HEIGHT_PX
    return replace(
        labelled,
        image=cv2.resize(labelled.image, size_px, interpolation=cv2.INTER_AREA),
        labels=cv2.resize(labelled.labels, size_px, interpolation=cv2.INTER_NEAREST_EXACT),
    )


def _split(images: list[LabelledImage]) -> tuple[list[LabelledImage], list[LabelledImage], str]:
    """Never at random: neighbouring frames are nearly copies of each other."""
    folders = list(dict.fromkeys(image.folder for image in images))
    if len(folders) > 1:
        last = folders[-max(1, round(_HELD_OUT_SHARE * len(folders))) :]
        return (
            [image for image in images if image.folder not in last],
            [image for image in images if image.folder in last],
            f"Scored on the last {len(last)} of {len(folders)} subfolders.",
        )
    cut = len(images) - round(_HELD_OUT_SHARE * len(images))
    note = (
        "Scored on the last fifth of the images. If they are from an operation that was trained "
        "on, expect less on others."
    )
    return images[:cut], images[cut:], note


def _check(training: Sequence[LabelledImage], testing: Sequence[LabelledImage]) -> None:
    for images, name in ((training, "training"), (testing, "held-out")):
        if not any(image.labels.any() for image in images):
            raise InputError(f"no instrument is outlined in the {name} images. Label some.")
    seen = {hash(image.image.tobytes()) for image in training if image.labels.any()}
    if shared := sum(hash(image.image.tobytes()) in seen for image in testing):
        raise InputError(f"{shared} held-out images are training images too. Remove the copies.")


def _example(labelled: LabelledImage) -> Example:
    area = find_picture_area(labelled.image)
    labels = crop_labels(labelled.labels, area)
    squeeze = np.array(INPUT_SIZE_PX) / labels.shape[::-1]
    angles_rad = []
    for number in range(1, int(labels.max()) + 1):
        mask = labels == number
        x, y = measure(mask, area).direction * squeeze if mask.any() else (1, 0)
        angles_rad.append(np.arctan2(y, x))
    instances = cv2.resize(labels, INPUT_SIZE_PX, interpolation=cv2.INTER_NEAREST_EXACT)
    return Example(network_input(labelled.image, area), instances, angles_rad)


def _varied(example: Example, rng: np.random.Generator) -> Example:
    """Mirrored, turned, zoomed, moved and lit differently."""
    turn = rng.normal(0, 0.25)
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear *= rng.uniform(0.85, 1.3) * rng.choice([-1, 1], 2, p=[0.4, 0.6])
    middle = np.array(INPUT_SIZE_PX) / 2
    warp = np.column_stack([linear, middle * rng.normal(1, 0.1, 2) - linear @ middle])
    levels = np.linspace(0, 1, 256)[:, None] ** rng.uniform(0.75, 1.3)
    curves = 255 * levels * rng.uniform(0.7, 1.3) * rng.normal(1, 0.05, 3)
    image = cv2.LUT(example.image, curves.clip(0, 255).astype(np.uint8)[:, None])
    angles = np.array(example.angles_rad, float)
    x, y = linear @ np.array([np.cos(angles), np.sin(angles)])
    return Example(
        cv2.warpAffine(image, warp, INPUT_SIZE_PX),
        cv2.warpAffine(example.instances, warp, INPUT_SIZE_PX, flags=cv2.INTER_NEAREST),
        np.arctan2(y, x).tolist(),
    )


def _network(graph: onnx.ModelProto) -> InstrumentNetwork:
    network = InstrumentNetwork()
    try:
        network.load_state_dict(
            {
                weight.name: torch.tensor(numpy_helper.to_array(weight))
                for weight in graph.graph.initializer
            }
        )
    except RuntimeError as error:
        reason = "this model has another architecture, and cannot be fine-tuned."
        raise InputError(f"{reason} Start from the shipped one.") from error
    return network


def _saved(graph: onnx.ModelProto, network: InstrumentNetwork, trained_on: str) -> bytes:
    """The same graph with the new weights, which needs none of torch's changing exporters."""
    weights = network.state_dict()
    for weight in graph.graph.initializer:
        weight.CopyFrom(numpy_helper.from_array(weights[weight.name].numpy(), weight.name))
    about = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, about | {"intraop.trained_on": trained_on})
    return graph.SerializeToString()
