"""Which clips a survey shows, and in which version, order and side."""

import numpy as np
import pandas as pd

from intraop.affordance.latest_rows import LatestRows
from intraop.survey.store import SIDES

_RATE_HZ = 5
_MIN_KNOWN_SHARE = 0.5


def most_different_clips(
    first: pd.DataFrame | None,
    second: pd.DataFrame | None,
    size_px: tuple[int, int],
    span_s: tuple[float, float],
    clip_s: float,
    count: int,
) -> list[tuple[float, float]]:
    """The start and mean distance of up to `count` clips where two tracks differ most, best first.

    None is the frame's centre. The mean is over the times when both targets lie in the frame,
    which must be half of the clip or more. Clips do not overlap, and ones with no difference are
    not offered.
    """
    length = round(clip_s * _RATE_HZ)
    times_s = span_s[0] + np.arange(int((span_s[1] - span_s[0]) * _RATE_HZ + 1e-6)) / _RATE_HZ
    if len(times_s) < length:
        return []
    offsets_px = _sampled(first, times_s, size_px) - _sampled(second, times_s, size_px)
    distances_px = pd.Series(np.hypot(*offsets_px.T))
    windows = distances_px.rolling(length, min_periods=int(np.ceil(_MIN_KNOWN_SHARE * length)))
    means_px = windows.mean().fillna(0).to_numpy(copy=True)[length - 1 :]
    clips: list[tuple[float, float]] = []
    while len(clips) < count and means_px.max() > 1e-6:
        best = int(means_px.argmax())
        clips.append((float(times_s[best]), float(means_px[best])))
        means_px[max(0, best - length + 1) : best + length] = 0
    return clips


def blinded_versions(clips: pd.DataFrame, versions: int, rng: np.random.Generator) -> pd.DataFrame:
    """The clips with a `version`, a `position` in it and a `candidate_side`.

    Each comparison's clips are dealt out video by video, so that versions share the videos
    evenly. Within a version and comparison the first method is on the left for half of the pairs.
    """
    pairs = clips.sample(frac=1, random_state=rng).sort_values("video", kind="stable")
    pairs["version"] = pairs.groupby("comparison").cumcount() % versions + 1
    pairs["candidate_side"] = pairs.groupby(["version", "comparison"])["video"].transform(
        lambda group: rng.permutation(np.resize(rng.permutation(SIDES), len(group)))
    )
    pairs = pairs.sample(frac=1, random_state=rng)
    pairs["position"] = pairs.groupby("version").cumcount() + 1
    return pairs.sort_values(["version", "position"], ignore_index=True)


def _sampled(
    track: pd.DataFrame | None, times_s: np.ndarray, size_px: tuple[int, int]
) -> np.ndarray:
    if track is None:
        return np.tile(np.divide(size_px, 2), (len(times_s), 1))
    rows = LatestRows(track, size_px)
    return np.array([rows.point_at(time_s) for time_s in times_s])
