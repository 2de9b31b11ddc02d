"""One session's gaze against every candidate track: lags and distances, phase by phase."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields

import numpy as np
import pandas as pd

from intraop.datamodel.candidates import ASSISTANT, CENTRE
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.lag import LagSettings
from intraop.gaze.grid import on_grid, timed
from intraop.gaze.lag_summary import LagSummary, summarise
from intraop.gaze.recurrence import (
    DEFAULT_SETTINGS,
    count_pairs,
    gridded_gaze,
    joined,
    lag_reach,
    phase_pieces,
)

_KEYS = ["phase", "candidate"]
_PROFILE = ["lag_s", "recurrence_rate", "n_pairs"]
_SUMMARY = [field.name for field in fields(LagSummary)]
_DISTANCES = ["comparator", "candidate_px", "comparator_px", "advantage_px", "n_samples"]


@dataclass(frozen=True)
class LagResult:
    """Tables that all begin with `phase, candidate`."""

    profiles: pd.DataFrame
    """`lag_s, recurrence_rate, n_pairs`."""
    summary: pd.DataFrame
    """`peak_lag_s, centroid_lag_s, corrected_lag_s, peak_rate, chance_rate, chance_limit, valid_s,
    note`. Without a peak above chance, the peak and corrected lags are NaN and `note` says why."""
    distances: pd.DataFrame
    """`comparator, candidate_px, comparator_px, advantage_px, n_samples`: median distances from
    gaze, over the samples where gaze, the candidate and the comparator are all known."""
    radii: pd.DataFrame
    """`radius_deg`, and the summary's columns at that radius."""


def compare_tracks(
    gaze_track: pd.DataFrame,
    candidates: Mapping[str, pd.DataFrame],
    phases: Mapping[str, Intervals],
    video_size_px: tuple[int, int] | None,
    settings: LagSettings = DEFAULT_SETTINGS,
    seed: int = 0,
) -> LagResult:
    """Compare gaze with each candidate, all on one clock. A negative lag: the candidate leads.

    A candidate named `assistant` is the assistant's gaze. It and the image centre (if the video's
    size is given) are the comparators for distance.
    """
    grid_s, gaze = gridded_gaze(gaze_track, settings)
    tracks = {
        name: on_grid(timed(track, f"'{name}'"), grid_s, ["x_px", "y_px"])
        for name, track in candidates.items()
    }
    apart_px = {name: np.hypot(*(track - gaze[:2])) for name, track in tracks.items()}
    if video_size_px:
        apart_px[CENTRE] = np.hypot(gaze[0] - video_size_px[0] / 2, gaze[1] - video_size_px[1] / 2)
    radii = list(dict.fromkeys([settings.radius_deg, *settings.other_radii_deg]))

    profiles, by_radius, distances = [], [], []
    for phase, within in phases.items():
        pieces = phase_pieces(grid_s, within)
        for name, track in tracks.items():
            keys = {"phase": phase, "candidate": name}
            counts = count_pairs(gaze, track, pieces, lag_reach(settings), radii)
            profiles.append(counts.profile().assign(**keys))
            found = summarise(counts, joined(gaze, pieces), joined(track, pieces), radii, seed)
            by_radius += [
                keys | {"radius_deg": radius} | asdict(summary)
                for radius, summary in sorted(zip(radii, found, strict=True))
            ]
            distances += [keys | row for row in _distances(name, apart_px, pieces)]
    every = pd.DataFrame(by_radius, columns=[*_KEYS, "radius_deg", *_SUMMARY])
    summary = every[every["radius_deg"] == settings.radius_deg].drop(columns="radius_deg")
    all_profiles = pd.concat(profiles, ignore_index=True) if profiles else pd.DataFrame()
    return LagResult(
        profiles=all_profiles.reindex(columns=[*_KEYS, *_PROFILE]),
        summary=summary.reset_index(drop=True),
        distances=pd.DataFrame(distances, columns=[*_KEYS, *_DISTANCES]),
        radii=every,
    )


def _distances(name: str, apart_px: dict[str, np.ndarray], pieces: list[slice]) -> Iterator[dict]:
    for comparator in (ASSISTANT, CENTRE):
        if comparator not in apart_px or name in (comparator, CENTRE):
            continue
        both = joined(np.array([apart_px[name], apart_px[comparator]]), pieces)
        both = both[:, np.isfinite(both).all(axis=0)]
        own_px, other_px = np.median(both, axis=1) if both.size else (np.nan, np.nan)
        values = [comparator, own_px, other_px, other_px - own_px, both.shape[1]]
        yield dict(zip(_DISTANCES, values, strict=True))
