"""Simulated annotators, methods and gaze, scattered by known amounts round targets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

SIZE_PX = (854, 480)
EXPERTS, REFERENCE = "senior", "novice in context"
GROUP_SD_PX = {EXPERTS: 12.0, "junior": 42.0, "novice": 55.0, REFERENCE: 24.0}
METHOD_SD_PX = {"good method": 24.0, "poor method": 60.0}
_IMAGE_EVERY_S = 6.0
_GAZE_HZ = 50


@dataclass(frozen=True)
class SimulatedAnnotations:
    """Tables for `evaluate_annotations`. Only `good method` is as accurate as the reference."""

    annotations: pd.DataFrame
    methods: pd.DataFrame
    gaze: pd.DataFrame


def simulate_annotations(images: int = 141, *, seed: int = 0) -> SimulatedAnnotations:
    """Four groups of three annotators and two methods, on images that differ in difficulty.

    The two groups of novices are the same people. Gaze rests near each image's target, and wanders
    more the further it is in time from the image.
    """
    rng = np.random.default_rng(seed)
    size_px = np.array(SIZE_PX)
    targets = size_px * rng.uniform(0.25, 0.75, (images, 2))
    difficulty = rng.lognormal(0, 0.3, (images, 1))
    names = [f"image{number + 1:03}" for number in range(images)]
    times_s = _IMAGE_EVERY_S * (np.arange(images) + 0.5)

    def points(sd_px: float, **labels: object) -> pd.DataFrame:
        xy = (targets + difficulty * rng.normal(0, sd_px, targets.shape)).clip(0, size_px).round(1)
        return pd.DataFrame({"image": names, **labels, "x_px": xy[:, 0], "y_px": xy[:, 1]})

    annotations = [
        points(
            sd_px * rng.lognormal(0, 0.05),
            annotator=f"{group.split()[0]}{number}",
            group=group,
            time_s=times_s,
        )
        for group, sd_px in GROUP_SD_PX.items()
        for number in (1, 2, 3)
    ]
    methods = [points(sd_px, method=method) for method, sd_px in METHOD_SD_PX.items()]

    gaze_s = np.arange(int(images * _IMAGE_EVERY_S * _GAZE_HZ)) / _GAZE_HZ
    nearest = (gaze_s // _IMAGE_EVERY_S).astype(int)
    wander = np.abs(gaze_s - times_s[nearest])[:, None] * rng.normal(0, 20, targets.shape)[nearest]
    xy = (targets + rng.normal(0, 12, targets.shape))[nearest] + wander
    xy = (xy + rng.normal(0, 8, xy.shape)).round(1)
    xy[rng.random(len(xy)) < 0.05] = np.nan
    return SimulatedAnnotations(
        pd.concat(annotations, ignore_index=True),
        pd.concat(methods, ignore_index=True),
        pd.DataFrame({"time_s": gaze_s, "x_px": xy[:, 0], "y_px": xy[:, 1]}),
    )
