"""How far each annotated point lies from the truth: the experts' consensus, or the mean gaze."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key
from intraop.stats.tidy import text

CENTRE = "image centre"
CONSENSUS = "expert consensus"
XY = ["x_px", "y_px"]
LABELS = ["image", "group", "annotator"]


def all_points(
    annotations: pd.DataFrame, methods: pd.DataFrame | None, size_px: tuple[int, int] | None
) -> pd.DataFrame:
    """Annotators' points, then each method's and the centre's as a group with one annotator."""
    _require(annotations, [*LABELS, *XY], "annotations")
    points = annotations[XY].astype(float).assign(**{n: text(annotations[n]) for n in LABELS})
    images = points["image"].unique()
    others = []
    if methods is not None:
        _require(methods, ["image", "method", *XY], "methods' points")
        image = _respelled(methods["image"], images)
        if not image.isin(images).any():
            raise InputError("the methods' points are on none of the annotated images, by name.")
        others.append(methods[XY].astype(float).assign(image=image, group=text(methods["method"])))
    if size_px is not None:
        beyond = ((points[XY] < -1) | (points[XY] > np.add(size_px, 1))).any(axis=1)
        for row in points[beyond].itertuples():
            raise InputError(
                f"a point on image '{row.image}' is at ({row.x_px:g}, {row.y_px:g}), outside "
                f"{size_px[0]} x {size_px[1]} pixels. Check the point and the size."
            )
        centre = {"x_px": size_px[0] / 2, "y_px": size_px[1] / 2, "group": CENTRE}
        others.append(pd.DataFrame({"image": images, **centre}))
    for other in others:
        taken = set(map(name_key, [*points["group"].unique(), *points["annotator"].unique()]))
        for name in other["group"].unique():
            if name_key(name) in taken:
                raise InputError(f"'{name}' names a method and something else. Rename one.")
        points = pd.concat([points, other.assign(annotator=other["group"])])
    for row in points[points.duplicated(LABELS)].itertuples():
        raise InputError(f"group '{row.group}' has two points by one annotator on '{row.image}'.")
    return points[LABELS + XY].reset_index(drop=True)


def consensus(expert_points: pd.DataFrame) -> pd.DataFrame:
    """The mean of the experts' points, by image."""
    return expert_points.dropna(subset=XY).groupby("image")[XY].mean()


def mean_gaze(
    annotations: pd.DataFrame, gaze: pd.DataFrame, windows_s: Sequence[float]
) -> dict[str, pd.DataFrame]:
    """For each window, by image: the mean of the valid gaze within that time of the image."""
    _require(gaze, ["time_s", *XY], "gaze")
    if not windows_s or not all(0 < window_s < np.inf for window_s in windows_s):
        raise InputError("each window must be a time above 0 s.")
    moments = _moments(annotations, gaze)
    gaze = gaze.dropna(subset=["time_s", *XY]).sort_values("time_s")
    source = next((text(gaze[name]) for name in ("image", "video") if name in gaze), None)
    sources = np.full(len(gaze), "") if source is None else source.map(name_key).to_numpy()
    tracks = {
        name: (rows["time_s"].to_numpy(float), rows[XY].to_numpy(float))
        for name, rows in gaze.groupby(sources)
    }
    truths = {}
    for window_s in windows_s:
        means = {}
        for image, (name, time_s) in moments.items():
            times_s, xy = tracks.get(name, (np.empty(0), np.empty((0, 2))))
            reach_s = window_s + 1e-9  # a sample at exactly the limit is inside
            first, last = np.searchsorted(times_s, [time_s - reach_s, time_s + reach_s])
            if last > first:
                means[image] = xy[first:last].mean(axis=0)
        if not means:
            raise InputError(
                f"no image has gaze within {window_s:g} s. Check that both tables use the same "
                "clock and the same names for images or videos."
            )
        truths[f"gaze ±{window_s:g} s"] = pd.DataFrame.from_dict(means, "index", columns=XY)
    return truths


def errors_px(points: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """The points' labels and `error_px`, which is NaN without a point or a truth."""
    offsets = points[XY].to_numpy() - truth.reindex(points["image"]).to_numpy()
    return points[LABELS].assign(error_px=np.hypot(*offsets.T))


def _moments(annotations: pd.DataFrame, gaze: pd.DataFrame) -> dict[str, tuple[str, float]]:
    """For each image, which part of the gaze table is its own, and its time there."""
    image = text(annotations["image"])
    source = pd.Series("", annotations.index)
    if "image" in gaze:
        source = image
    elif "video" in annotations and "video" in gaze:
        source = text(annotations["video"])
    elif any("video" in table and table["video"].nunique() > 1 for table in (annotations, gaze)):
        raise InputError("with several videos, the annotations and the gaze both need 'video'.")
    elif "video" in gaze:
        source = source + str(gaze["video"].iloc[0])
    if "time_s" in annotations:
        time_s = annotations["time_s"]
    elif "image" in gaze and gaze["time_s"].min() < 0:
        time_s = 0.0
    else:
        raise InputError(
            "the images' times are not known. Add 'time_s' to the annotations, or give the gaze a "
            "column 'image' and times counted from that image, negative before it."
        )
    moments = pd.DataFrame({"image": image, "source": source.map(name_key), "time_s": time_s})
    moments = moments.dropna().drop_duplicates()
    for name in moments.loc[moments.duplicated("image"), "image"]:
        raise InputError(f"image '{name}' has two times or videos. Give each image its own name.")
    return {name: (own, moment_s) for name, own, moment_s in moments.to_numpy()}


def _respelled(labels: pd.Series, known: Sequence[str]) -> pd.Series:
    spelled = {name_key(name): name for name in known}
    return text(labels).map(lambda label: spelled.get(name_key(label), label))


def _require(table: pd.DataFrame, columns: list[str], what: str) -> None:
    for name in columns:
        if name not in table:
            raise InputError(f"the table of {what} has no column '{name}'. Add it.")
