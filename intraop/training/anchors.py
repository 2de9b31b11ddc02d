"""Train and cross-validate grasp models."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import compress

import pandas as pd
import torch
from torch import Tensor

from intraop.affordance.grasp_scores import held_out, score_models
from intraop.affordance.grasping import MODEL_FORMAT, OUTPUTS, GraspModel, fingerprint
from intraop.datamodel.anchors import GraspScene
from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.progress import Progress, no_progress
from intraop.training.anchor_batches import Batches
from intraop.training.anchor_network import INPUT_PX, GraspNetwork
from intraop.training.encoder import Encoder, pretrained_encoder
from intraop.training.export import export_onnx
from intraop.training.optimise import optimise

VARIANTS = ("keypoint", "absolute", "radial")
STEPS = 1000
_ANCHOR_SHARE = 0.6
_RATE = 0.02


def train_anchors(
    scenes: Sequence[GraspScene],
    variants: Sequence[str] = ("radial",),
    *,
    steps: int = STEPS,
    contrastive: bool = True,
    warp: bool = True,
    seed: int = 0,
    encoder: Encoder | None = None,
    progress: Progress = no_progress,
) -> dict[str, bytes]:
    """Each variant's ONNX model, after `steps` batches of 16, on a GPU if there is one.

    `keypoint` learns grasps alone. `absolute` and `radial` learn anchors for the first 60% of the
    steps, which they share, and then both. `contrastive` adds the InfoNCE loss over regions and
    `warp` the adhesion warp. `encoder` replaces the ImageNet weights that training starts from.
    """
    for variant in variants:
        if variant not in VARIANTS:
            raise InputError(f"'{variant}' is not a variant. {suggestion(variant, VARIANTS)}")
    if not scenes or steps < 2:
        raise InputError("training needs at least one labelled picture and two steps.")
    anchored = [variant for variant in dict.fromkeys(variants) if variant != "keypoint"]
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def fit(network: GraspNetwork, count: int, *, anchors: bool, grasps: bool) -> None:
        batches = Batches(scenes, 2 * seed + grasps, with_anchors=anchors, warp=warp)
        task = f"Training the {network.variant} model" if grasps else "Learning anchors"

        def next_loss() -> Tensor:
            images, dissection, truth = batches.draw(device)
            features = network.features(images, dissection)
            loss = network.grasp_loss(features, truth) if grasps else features.new_zeros(())
            return loss + network.anchor_loss(features, truth, contrastive) if anchors else loss

        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        rates = {network.neck: _RATE, network.heads: _RATE, network.encoder.stages[1:]: _RATE / 3}
        optimise(network, rates, next_loss, count, lambda _, done: progress(task, done))

    with torch.random.fork_rng():
        start = encoder or pretrained_encoder()
        torch.manual_seed(seed)
        untrained = GraspNetwork(start, "keypoint")
    networks = {}
    if anchored:
        shared, anchor_steps = deepcopy(untrained), int(_ANCHOR_SHARE * steps)
        fit(shared, anchor_steps, anchors=True, grasps=False)
        for variant in anchored:
            networks[variant] = deepcopy(shared)
            networks[variant].variant = variant
            fit(networks[variant], steps - anchor_steps, anchors=True, grasps=True)
    if "keypoint" in variants:
        networks["keypoint"] = deepcopy(untrained)
        fit(networks["keypoint"], steps, anchors=False, grasps=True)
    return {variant: _export(networks[variant], scenes) for variant in variants}


def cross_validate(
    scenes: Sequence[GraspScene],
    variants: Sequence[str] = VARIANTS,
    *,
    split: str = "folds",
    folds: int = 5,
    steps: int = STEPS,
    contrastive: bool = True,
    warp: bool = True,
    seed: int = 0,
    encoder: Encoder | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """`score_grasps` for each held-out set and variant, and for the `dissection` baseline."""
    tables = []
    for name, mask in held_out(scenes, split, folds, seed).items():

        def report(task: str, done: float, name: str = name) -> None:
            progress(f"{task}, holding out {name}", done)

        trained = train_anchors(
            list(compress(scenes, ~mask)),
            variants,
            steps=steps,
            contrastive=contrastive,
            warp=warp,
            seed=seed,
            encoder=encoder,
            progress=report,
        )
        models = [GraspModel(model) for model in trained.values()]
        tables.append(score_models(list(compress(scenes, mask)), models, name))
    return pd.concat(tables, ignore_index=True)


def _export(network: GraspNetwork, scenes: Sequence[GraspScene]) -> bytes:
    inputs = {
        "image": torch.zeros(1, INPUT_PX, INPUT_PX, 3, dtype=torch.uint8),
        "dissection": torch.full((1, 2), 0.5),
    }
    about = {
        "intraop.model": "anchors",
        "intraop.format": str(MODEL_FORMAT),
        "intraop.variant": network.variant,
        "intraop.scenes": " ".join(sorted(map(fingerprint, scenes))),
    }
    outputs = OUTPUTS[:1] if network.variant == "keypoint" else OUTPUTS
    return export_onnx(network, inputs, outputs, about)
