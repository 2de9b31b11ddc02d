"""Train a hotspot model on grounded videos: `intraop train hotspot`."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from intraop.affordance.hotspot import MODEL_FORMAT, HotspotPredictor
from intraop.datamodel.errors import InputError
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.settings.hotspot import HotspotTraining
from intraop.io.atomic import replacing
from intraop.io.hotspot_labels import label_folders, read_labels
from intraop.io.models import read_model
from intraop.training.encoder import pretrained_encoder
from intraop.training.export import export_onnx
from intraop.training.hotspot_fitting import fit
from intraop.training.hotspot_frames import Frames, gather_frames, operation_numbers, random_batch
from intraop.training.hotspot_network import LightNetwork, Segformer

ERROR_COLUMNS = ["predictor", "operations", "frames", "median_px", "mean_px", "sd_px"]
_DEFAULTS = HotspotTraining()


def train_hotspot(
    labels: Sequence[Path | str],
    output: Path | str,
    options: HotspotTraining = _DEFAULTS,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Train on folders from `intraop ground`, and write an ONNX file to `output`.

    With `options.folds`, `output` is a folder for that many models, each of which leaves out its
    own share of the operations. An interrupted run goes on where it stopped.

    Returns the distance from the labels, in video pixels, of `hotspot`, `centre` and `tips` on
    the same frames of operations that the model never saw. It has no rows if none was held out.
    """
    output = Path(output)
    folders = sorted({found.resolve() for path in labels for found in label_folders(path)})
    videos = [read_labels(folder) for folder in folders]
    files = _model_files(output, options.folds)
    files[0].parent.mkdir(parents=True, exist_ok=True)
    operations = operation_numbers(videos)
    errors: list[tuple[float, ...]] = []
    # Frames are clinical: their file has no name, lies beside the model, and ends with the run.
    with tempfile.TemporaryFile(dir=files[0].parent) as store:
        frames = gather_frames(videos, operations, options, store, progress)
        for file, held_out in zip(files, _held_out(frames, options), strict=True):
            # One model's test operations guide the user's choices, so they count as seen.
            unseen = held_out.tolist() if options.folds else []
            seen = [
                v.fingerprint for v, n in zip(videos, operations, strict=True) if n not in unseen
            ]
            testing = frames.rows["operation"].isin(held_out).to_numpy()
            model = _trained(frames, np.flatnonzero(~testing), seen, file, options, progress)
            errors += _errors(model, frames, np.flatnonzero(testing), progress)
    return _summary(pd.DataFrame(errors, columns=["operation", "hotspot", "centre", "tips"]))


def _model_files(output: Path, folds: int | None) -> list[Path]:
    if not folds:
        if output.suffix.lower() != ".onnx" or output.is_dir():
            raise InputError("a model is an ONNX file. Give a name that ends in .onnx.", output)
        return [output]
    if output.is_file() or output.suffix.lower() == ".onnx":
        raise InputError("cross-fitting writes several models. Name a folder for them.", output)
    files = [output / f"fold{number}.onnx" for number in range(1, folds + 1)]
    if set(output.glob("*.onnx")) - set(files):
        raise InputError("this folder holds other models. Name a new one.", output)
    return files


def _held_out(frames: Frames, options: HotspotTraining) -> list[np.ndarray]:
    """For each model, the operations that it is tested on."""
    order = np.random.default_rng(options.seed).permutation(frames.rows["operation"].unique())
    if not options.folds:
        count = max(1, round(options.held_out * len(order))) if options.held_out else 0
        return [order[: min(count, len(order) - 1)]]
    if options.folds > len(order):
        raise InputError(
            f"{options.folds} folds need as many operations with usable clips, and there are "
            f"{len(order)}. Copies of one recording count once. Ask for fewer folds."
        )
    return np.array_split(order, options.folds)


def _trained(
    frames: Frames,
    chosen: np.ndarray,
    seen: list[str],
    file: Path,
    options: HotspotTraining,
    progress: Progress,
) -> HotspotPredictor:
    """The model in `file`, which is trained unless these very inputs have already made it."""
    inputs = (options.model_dump_json(), seen, frames.rows.iloc[chosen].to_csv())
    key = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    with suppress(InputError):
        if (model := read_model(file, HotspotPredictor)).about.get("intraop.training") == key:
            return model
    torch.manual_seed(options.seed)
    network = (
        Segformer(options.segformer) if options.segformer else LightNetwork(pretrained_encoder())
    )
    checkpoint = file.with_name(f".{file.stem}-{key}.checkpoint")
    batches = partial(random_batch, frames, chosen, options.batch_size)
    fit(network, batches, options.steps, options.seed, checkpoint, progress)
    about = {
        "intraop.model": "hotspot",
        "intraop.format": str(MODEL_FORMAT),
        "intraop.network": network.description,
        "intraop.trained_on": " ".join(dict.fromkeys(seen)),
        "intraop.training": key,
    }
    example = torch.from_numpy(np.array(frames.images[:1]))
    model = HotspotPredictor(export_onnx(network, {"image": example}, ["heatmap"], about))
    if isinstance(network, Segformer):
        network.model.save_pretrained(file.with_name(f"{file.stem}-weights"))
    with replacing(file) as partial_file:
        partial_file.write_bytes(model.model)
    checkpoint.unlink(missing_ok=True)
    return model


def _errors(
    model: HotspotPredictor, frames: Frames, chosen: np.ndarray, progress: Progress
) -> Iterator[tuple[float, ...]]:
    for done, index in enumerate(chosen):
        progress("Testing on unseen operations", done / len(chosen))
        row = frames.rows.iloc[index]
        size_px = (row["width_px"], row["height_px"])
        guesses_px = np.array(
            [
                model.locate(frames.images[index], size_px),
                np.divide(size_px, 2),
                (row["tips_x_px"], row["tips_y_px"]),
            ]
        )
        yield row["operation"], *np.hypot(*(guesses_px - (row["x_px"], row["y_px"])).T)


def _summary(errors: pd.DataFrame) -> pd.DataFrame:
    errors = errors.dropna()
    rows = [
        (name, errors["operation"].nunique(), len(px), px.median(), px.mean(), px.std())
        for name, px in errors.drop(columns="operation").items()
        if len(px)
    ]
    return pd.DataFrame(rows, columns=ERROR_COLUMNS)
