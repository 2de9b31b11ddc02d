"""Scoring grasps and anchors, and holding scenes out for it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from intraop.affordance.anchors import anchor_of
from intraop.affordance.grasping import GraspModel, fingerprint
from intraop.datamodel.anchors import VECTORS, GraspScene
from intraop.datamodel.errors import InputError, suggestion

HIT_RADIUS = 1 / 7
"""As a share of the image size. Its circle covers 6.4% of the picture."""
SPLITS = ("folds", "procedure", "surgeon")
_MIN_SURGEON_SHARE = 0.15


def score_grasps(scenes: Sequence[GraspScene], model: GraspModel | None) -> dict[str, float]:
    """A model's scores, or with None the baseline's, which answers with the dissection point.

    `precision_pct` (Precision@6%) is the share of points within 1/7 of the image size of the true
    one, and `rmse_pct` their root mean square error in percent of the image size; `origin_…` are
    the same for the anchor's origin. `type_precision_pct` is the share of right cases, and
    `…_rmse_rad` each vector's angular error. Anchors are scored on the scenes that have one, and
    their scores are absent if the scenes or the model have none.
    """
    if model and (seen := sum(fingerprint(scene) in model.trained_on for scene in scenes)):
        raise InputError(
            f"the model was trained on {seen} of these {len(scenes)} pictures, so its score would "
            "be too good. Give other pictures, or cross-validate."
        )
    grasp_errors, origin_errors, right_cases, angles_rad = [], [], [], []
    for scene in scenes:
        grasp_px, found = scene.dissection_px, None
        if model:
            predicted = model.predict(scene.image, scene.dissection_px, scene.size_px)
            grasp_px, found = predicted.grasp_px, predicted.anchor
        grasp_errors.append(np.subtract(grasp_px, scene.grasp_px) / scene.side_px)
        if (true := scene.anchor) and (found or not model):
            origin_px = found.origin if found else scene.dissection_px
            origin_errors.append(np.subtract(origin_px, true.origin) / scene.side_px)
        if true and found:
            right_cases.append(found.case == true.case)
            angles_rad.append(np.arccos((found.vectors * true.vectors).sum(axis=1).clip(-1, 1)))
    scores: dict[str, float] = {"n": len(scenes)}
    for prefix, errors in (("", grasp_errors), ("origin_", origin_errors)):
        if errors:
            distances = np.linalg.norm(errors, axis=1)
            scores[f"{prefix}precision_pct"] = 100 * float(np.mean(distances <= HIT_RADIUS))
            scores[f"{prefix}rmse_pct"] = 100 * float(np.sqrt(np.mean(distances**2)))
    if right_cases:
        scores["type_precision_pct"] = 100 * float(np.mean(right_cases))
        errors_rad = np.sqrt(np.mean(np.square(angles_rad), axis=0)).tolist()
        scores |= {f"{name}_rmse_rad": e for name, e in zip(VECTORS, errors_rad, strict=True)}
    return scores


def score_models(
    scenes: Sequence[GraspScene], models: Sequence[GraspModel], test_set: str = "all"
) -> pd.DataFrame:
    """A row of `score_grasps` for the `dissection` baseline and for each model."""
    named = [("dissection", None), *((model.variant, model) for model in models)]
    return pd.DataFrame(
        {"variant": name, "held_out": test_set, **score_grasps(scenes, model)}
        for name, model in named
    )


def summarise_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """For reading: each score's mean ± SD over the held-out sets, with a column per variant."""

    def text(values: pd.Series) -> str:
        return " ± ".join(f"{value:.2f}" for value in values.agg(["mean", "std"]).dropna())

    summary = scores.drop(columns=["held_out", "n"]).groupby("variant", sort=False).agg(text)
    return summary.T.rename_axis(index="score", columns=None).reset_index()


def held_out(
    scenes: Sequence[GraspScene], split: str = "folds", folds: int = 5, seed: int = 0
) -> dict[str, np.ndarray]:
    """Each test set's name, and a mask of its scenes. An operation never lies on both sides.

    `folds` balances the cases. `procedure` holds out each procedure, and `surgeon` each surgeon,
    pooling those with few scenes until every group has 15% of them.
    """
    if split not in SPLITS:
        raise InputError(f"'{split}' is not a split. {suggestion(split, SPLITS)}")
    operations = _labels(scenes, "operation")
    if split == "folds":
        return _stratified(scenes, operations, folds, seed)
    labels = _labels(scenes, split)
    counts = Counter(labels.tolist())
    groups = _pooled(counts) if split == "surgeon" else [[label] for label in sorted(counts)]
    if len(groups) < 2:
        raise InputError(f"there are too few {split}s to hold one out. Split by folds instead.")
    masks = {" + ".join(group): np.isin(labels, group) for group in groups}
    if any(set(operations[mask]) & set(operations[~mask]) for mask in masks.values()):
        raise InputError(
            f"an operation has more than one {split}, so it would be both trained and tested on. "
            f"Give each operation one {split}, or leave it out."
        )
    return masks


def _labels(scenes: Sequence[GraspScene], name: str) -> np.ndarray:
    for scene in scenes:
        if not getattr(scene, name):
            raise InputError(
                f"this picture's {name} is not given, and an honest split needs it. List it in "
                "images.csv beside the labels: image, operation, procedure, surgeon.",
                scene.name,
            )
    return np.array([getattr(scene, name) for scene in scenes])


def _stratified(
    scenes: Sequence[GraspScene], operations: np.ndarray, folds: int, seed: int
) -> dict[str, np.ndarray]:
    from sklearn.model_selection import StratifiedGroupKFold

    cases = [anchor_of(scene).case if scene.anchor else 0 for scene in scenes]
    most = min(len(set(operations)), max(Counter(cases).values()))
    if not 2 <= folds <= most:
        raise InputError(
            f"{len(scenes)} pictures from {len(set(operations))} operations cannot make {folds} "
            "folds. Ask for fewer (at least 2), or label more operations."
        )
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    tests = [test for _, test in splitter.split(cases, cases, operations) if len(test)]
    return {str(n): np.isin(np.arange(len(scenes)), test) for n, test in enumerate(tests, 1)}


def _pooled(counts: Counter[str]) -> list[list[str]]:
    groups: list[list[str]] = []
    group: list[str] = []
    for label, _ in counts.most_common():
        group.append(label)
        if sum(counts[member] for member in group) >= _MIN_SURGEON_SHARE * counts.total():
            groups.append(group)
            group = []
    groups[-1] += group
    return groups
