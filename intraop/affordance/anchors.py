"""What attachment anchors offer without a network: the spread table and the adhesion warp."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd

from intraop.datamodel.anchors import CASES, Anchor, GraspScene
from intraop.datamodel.errors import InputError

MAX_WARP_RAD = np.pi / 18
"""Training turns the adhesion by up to this much, either way."""


def anchor_of(scene: GraspScene) -> Anchor:
    """The scene's anchor, where one with a case is needed."""
    if scene.anchor is None or scene.anchor.case is None:
        raise InputError("this picture has no anchor with a case. Label one.", scene.name)
    return scene.anchor


def warp_adhesion(scene: GraspScene, angle_rad: float) -> GraspScene:
    """The scene with its adhesion turned clockwise about the origin.

    The two regions beside the adhesion stretch and shrink, carrying the points with them. The
    mounting region does not move.
    """
    before = anchor_of(scene)
    after = before.with_adhesion_turned(angle_rad)
    height, width = scene.image.shape[:2]
    # The displacement is gentle, so a coarse grid of it loses well under a pixel.
    nodes = np.dstack(np.meshgrid(np.arange(width // 4), np.arange(height // 4))) + 0.5
    nodes_px = nodes / nodes.shape[1::-1] * scene.size_px - 0.5
    shift_px = before.denormalise(after.normalise(nodes_px)) - nodes_px
    shift = (shift_px * (width, height) / scene.size_px).astype(np.float32)
    x, y = (cv2.resize(shift[..., axis], (width, height)) for axis in (0, 1))
    x += np.arange(width, dtype=np.float32)
    y += np.arange(height, dtype=np.float32)[:, None]
    dissection, grasp = after.denormalise(before.normalise([scene.dissection_px, scene.grasp_px]))
    return replace(
        scene,
        image=cv2.remap(scene.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT),
        dissection_px=tuple(dissection.tolist()),
        grasp_px=tuple(grasp.tolist()),
        anchor=after,
    )


def spread_table(scenes: Sequence[GraspScene]) -> pd.DataFrame:
    """Standard deviations of grasp and dissection points, in percent of the image size.

    Rows are `frame` (absolute, relative to the dissection point, anchor) by `case`. `t` and `p`
    test whether grasps spread less along x in the anchor frame than in the relative one: a
    one-sided paired t-test on each grasp's absolute deviation from the mean. A spread needs two
    scenes and a test three; with fewer they are NaN.
    """
    from scipy.stats import ttest_rel

    cases = np.array([anchor_of(scene).case for scene in scenes])
    points = frames_of_reference(scenes)
    rows = []
    for frame, found in points.items():
        for case, label in {0: "all", **CASES}.items():
            chosen = (cases == case) | (case == 0)
            count = int(chosen.sum())
            spread = found[chosen].std(axis=0, ddof=1).ravel() if count > 1 else [np.nan] * 4
            t = p = np.nan
            if frame == "anchor" and count > 2:
                x = np.array([points[name][chosen, 0, 0] for name in ("anchor", "relative")])
                t, p = ttest_rel(*np.abs(x - x.mean(axis=1, keepdims=True)), alternative="less")
            rows.append([frame, label, count, *spread, t, p])
    spreads = [f"{point}_sd_{axis}_pct" for point in ("grasp", "dissection") for axis in "xy"]
    return pd.DataFrame(rows, columns=["frame", "case", "n", *spreads, "t", "p"])


def frames_of_reference(scenes: Sequence[GraspScene]) -> dict[str, np.ndarray]:
    """Scenes x (grasp, dissection) x (x, y) in each frame, in percent of the image size."""
    if not scenes:
        raise InputError("there are no labelled pictures. Give at least one.")
    points_px = np.array([[scene.grasp_px, scene.dissection_px] for scene in scenes])
    relative_px = points_px - points_px[:, 1:]
    relative_px[:, 1] = np.nan
    frames_px = {
        "absolute": points_px - np.array([[scene.size_px] for scene in scenes]) / 2,
        "relative": relative_px,
        "anchor": np.array(
            [anchor_of(scene).normalise(xy) for scene, xy in zip(scenes, points_px, strict=True)]
        ),
    }
    sides_px = np.array([scene.side_px for scene in scenes])[:, None, None]
    return {name: 100 * found / sides_px for name, found in frames_px.items()}
