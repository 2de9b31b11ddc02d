"""How right a detector's masks are, and how near a track comes to the true gazing points."""

from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np
import pandas as pd

from intraop.affordance.geometry import label_image
from intraop.affordance.targets import average_track, nearest_rows
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import Instrument

PUBLISHED_RADII_PX = (108.0, 216.0, 324.0, 432.0, 540.0)
PUBLISHED_HEIGHT_PX = 1080
PUBLISHED_AVERAGING_S = (0.0, 1.0, 5.0)
MEAN_CASE = "mean"


def mask_accuracy(images: Iterable[tuple[Sequence[Instrument], np.ndarray]]) -> dict[str, float]:
    """Score each image's detections against its true labels (a number for each instrument).

    `ap50_mask` and `ap50_box` are COCO's average precision (101 recall levels, one class) at an
    intersection over union of 0.5, of masks and of their bounding boxes. `iou` is the mean
    intersection over union of all instrument pixels, over the images where either side has some.
    All are NaN when no image holds a labelled instrument.
    """
    scores, by_mask, by_box, overlaps = [], [], [], []
    count = 0
    for found, labels in images:
        found = sorted(found, key=lambda instrument: -instrument.score)
        painted = label_image(dict(enumerate(found, 1)), labels.shape[1::-1])
        ours = [painted == number for number in range(1, len(found) + 1)]
        true = [labels == number for number in np.unique(labels[labels > 0])]
        count += len(true)
        scores += [instrument.score for instrument in found]
        by_mask += _matched(ours, true)
        by_box += _matched([_boxed(mask) for mask in ours], [_boxed(mask) for mask in true])
        if painted.any() or true:
            overlaps.append(intersection_over_union(painted > 0, labels > 0))
    if not count:
        return dict.fromkeys(["ap50_mask", "ap50_box", "iou"], np.nan)
    order = np.argsort(-np.array(scores), kind="stable")
    return {
        "ap50_mask": _average_precision(np.array(by_mask)[order], count),
        "ap50_box": _average_precision(np.array(by_box)[order], count),
        "iou": float(np.mean(overlaps)),
    }


def intersection_over_union(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.count_nonzero(first & second) / (np.count_nonzero(first | second) or 1))


def _boxed(mask: np.ndarray) -> np.ndarray:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.zeros_like(mask)
    box[top : top + height, left : left + width] = True
    return box


def _matched(ours: list[np.ndarray], true: list[np.ndarray]) -> list[bool]:
    """Whether each detection, best first, overlaps a true instrument that is not yet taken."""
    left, hits = list(true), []
    for mask in ours:
        overlaps = [intersection_over_union(mask, other) for other in left]
        hits.append(max(overlaps, default=0) >= 0.5)
        if hits[-1]:
            del left[int(np.argmax(overlaps))]
    return hits


def _average_precision(hits: np.ndarray, count: int) -> float:
    found = np.cumsum(hits)
    precision = np.append(found / np.arange(1, len(hits) + 1), 0.0)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here[np.searchsorted(100 * found, np.arange(101) * count)].mean())


def gazing_point_accuracy(
    cases: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]],
    size_px: tuple[int, int] | None = None,
    radii_px: Sequence[float] | None = None,
    averaging_s: Sequence[float] = PUBLISHED_AVERAGING_S,
) -> pd.DataFrame:
    """Sasaki et al.'s table: the share of true gazing points that a track comes within a radius of.

    `cases` gives each case's track and its true points, also as a track. Each true point is
    compared with the nearest row of the track, after `average_track`. If that row is empty or the
    track has none at that time, the point is a miss, and counts in `n_missing`. With several cases,
    the case "mean" weighs them equally. The radii are the published ones, scaled to the frame's
    height if `size_px` is given; `screen_share` is a circle's area over the frame's.
    """
    scale = size_px[1] / PUBLISHED_HEIGHT_PX if size_px else 1.0
    radii_px = sorted(set(radii_px or [radius * scale for radius in PUBLISHED_RADII_PX]))
    if not (np.isfinite(radii_px).all() and radii_px[0] > 0):
        raise InputError("a radius must be a number of pixels above 0.")
    rows = []
    for case, (track, truth) in cases.items():
        truth = truth.dropna(subset=["x_px", "y_px"])
        times_s, true_s = track.time_s.to_numpy(), truth.time_s.to_numpy()
        nearest = nearest_rows(times_s, true_s)
        step_s = np.median(np.diff(times_s)) if len(times_s) > 1 else 0.0
        covered = np.abs(times_s[nearest] - true_s) <= 0.75 * step_s
        if not covered.any():
            raise InputError(
                f"case {case} has no true point within the track's times ({times_s[0]:g} to "
                f"{times_s[-1]:g} s). Give both in seconds of the same video."
            )
        for window_s in averaging_s:
            ours = average_track(track, window_s)[["x_px", "y_px"]].to_numpy()[nearest]
            error_px = np.linalg.norm(ours - truth[["x_px", "y_px"]].to_numpy(), axis=1)
            error_px[~covered] = np.nan
            rows += [
                (
                    case,
                    window_s,
                    radius,
                    len(truth),
                    np.isnan(error_px).sum(),
                    np.mean(error_px <= radius),
                )
                for radius in radii_px
            ]
    columns = ["case", "averaging_s", "radius_px", "n", "n_missing", "accuracy"]
    table = pd.DataFrame(rows, columns=columns)
    if len(cases) > 1:
        mean = table.groupby(["averaging_s", "radius_px"], as_index=False).agg(
            {"n": "sum", "n_missing": "sum", "accuracy": "mean"}
        )
        table = pd.concat([table, mean.assign(case=MEAN_CASE)], ignore_index=True)
    frame_area = size_px[0] * size_px[1] if size_px else np.nan
    table.insert(3, "screen_share", np.pi * table.radius_px**2 / frame_area)
    return table
