"""From gaze rays to video pixels, between the frames in which a monitor was matched."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from intraop.alignment.head_motion import HeadPath
from intraop.alignment.lens import homogeneous, unit
from intraop.alignment.sightings import Run
from intraop.datamodel.alignment import STATUSES

_CROP_DOUBT_DEG_S = 1.0
_CROP_SPEED_DEG_S = 4.0
_ADJACENT_S = 0.07
_JUMP_DEG_S = 25.0
_REMEMBERED_S = 30.0
_ON, _OFF, _UNMAPPED = map(STATUSES.index, ["on_screen", "off_screen", "unmapped"])
_CHUNK = 100_000
_EDGE_S = 0.1


@dataclass(frozen=True)
class MonitorPath:
    """One monitor at the scene frames in which it was matched."""

    time_s: np.ndarray
    boxes: np.ndarray
    poses: np.ndarray
    """Into the room's axes."""

    @classmethod
    def of(cls, rows: np.ndarray) -> "MonitorPath":
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
        return cls(rows[:, 0], rows[:, 1:5], rows[:, 5:].reshape(-1, 3, 3))

    def around(self, time_s: np.ndarray) -> "MonitorPath":
        """The part that these sorted times need."""
        first, last = np.searchsorted(self.time_s, time_s[[0, -1]])
        rows = slice(max(first - 1, 0), last + 1)
        return MonitorPath(self.time_s[rows], self.boxes[rows], self.poses[rows])

    def px_per_deg(self) -> np.ndarray:
        """At the screen's centre: the geometric mean of the scales across and down."""
        centres = homogeneous((self.boxes[:, :2] + self.boxes[:, 2:]) / 2)
        at, across, down = (
            unit(np.einsum("nij,nj->ni", self.poses, centres + step))
            for step in ([0, 0, 0], [1, 0, 0], [0, 1, 0])
        )
        return np.radians(1) / np.sqrt(np.linalg.norm(np.cross(across - at, down - at), axis=1))

    def magnification(self, video_px: tuple[int, int]) -> np.ndarray:
        """By height, since a screen's sides are often lost in the black round the image circle."""
        return video_px[1] / (self.boxes[:, 3] - self.boxes[:, 1])


@dataclass(frozen=True)
class _Landing:
    """Where gaze samples meet one monitor."""

    points_px: np.ndarray
    px_per_deg: np.ndarray
    on: np.ndarray
    off: np.ndarray
    """Samples that are neither on nor off are in doubt."""
    remembered: np.ndarray
    """Whether the monitor was seen recently enough to have a say."""


Followed = list[tuple[HeadPath, dict[int, MonitorPath]]]


def follow(runs: list[Run], numbers: list[int]) -> Followed:
    """For each run, the head's path and each monitor's."""
    monitor_of = iter(numbers)
    followed = []
    for run in runs:
        rows: dict[int, list[np.ndarray]] = {}
        for sighting in run.sightings:
            rows.setdefault(next(monitor_of), []).append(sighting.poses)
        followed.append(
            (run.head, {n: MonitorPath.of(np.vstack(each)) for n, each in rows.items()})
        )
    return followed


def map_rays(
    time_s: np.ndarray,
    rays: np.ndarray,
    followed: Followed,
    video_px: tuple[int, int],
    max_error_deg: float,
) -> pd.DataFrame:
    """`x_px, y_px, status, monitor, px_per_deg` for rays at the scene video's times."""
    mapped = np.full((len(time_s), 5), np.nan)
    mapped[:, 0] = _UNMAPPED
    for head, monitors in followed:
        first, stop = np.searchsorted(time_s, [head.time_s[0] - _EDGE_S, head.time_s[-1] + _EDGE_S])
        for start in range(first, stop, _CHUNK) if monitors else ():
            chunk = slice(start, min(start + _CHUNK, stop))
            landings = {
                number: _land(time_s[chunk], rays[chunk], head, monitor, video_px, max_error_deg)
                for number, monitor in monitors.items()
            }
            remembered = np.array([each.remembered for each in landings.values()])
            off = np.array([each.off for each in landings.values()])
            rows = mapped[chunk]
            rows[(off | ~remembered).all(axis=0) & remembered.any(axis=0), 0] = _OFF
            for number, each in landings.items():
                rows[each.on, 0], rows[each.on, 3] = _ON, number
                rows[each.on, 1:3], rows[each.on, 4] = (
                    each.points_px[each.on],
                    each.px_per_deg[each.on],
                )
    table = pd.DataFrame(mapped[:, 1:], columns=["x_px", "y_px", "monitor", "px_per_deg"])
    table.insert(2, "status", np.array(STATUSES, dtype=object)[mapped[:, 0].astype(int)])
    return table


def monitor_table(
    followed: Followed,
    track: pd.DataFrame,
    latency_s: pd.Series,
    video_px: tuple[int, int],
) -> pd.DataFrame:
    """A row for each monitor, with the medians of its scales."""
    seen = pd.concat(
        pd.DataFrame(
            {
                "monitor": number,
                "magnification": path.magnification(video_px),
                "px_per_deg": path.px_per_deg(),
            }
        )
        for _, monitors in followed
        for number, path in monitors.items()
    )
    table = seen.groupby("monitor", as_index=False).median()
    table.insert(1, "latency_s", table["monitor"].map(latency_s))
    shares = track["monitor"].value_counts(normalize=True)
    return table.assign(
        share=shares.reindex(table["monitor"], fill_value=0.0 if len(shares) else np.nan).to_numpy()
    )


def _land(
    time_s: np.ndarray,
    rays: np.ndarray,
    head: HeadPath,
    monitor: MonitorPath,
    video_px: tuple[int, int],
    max_error_deg: float,
) -> _Landing:
    """Carry the matches before and after each sample to it through the head's turn, and blend.

    The error is bounded by the doubt in the turn, by how far a crop could have moved, and by how
    much the two disagree.
    """
    room_rays, monitor = head.to_room(time_s, rays), monitor.around(time_s)
    after = np.searchsorted(monitor.time_s, time_s)
    sides = np.clip([after - 1, after], 0, len(monitor.time_s) - 1)
    from_s = np.abs(monitor.time_s[sides] - time_s)
    gap_s = np.diff(monitor.time_s[sides], axis=0)[0]  # zero where there is only one side
    doubts_deg = np.abs(head.doubt_at(monitor.time_s)[sides] - head.doubt_at(time_s)) + 1e-9
    weights = doubts_deg[::-1] / doubts_deg.sum(axis=0)

    points = np.einsum("snij,nj->sni", np.linalg.inv(monitor.poses)[sides], room_rays)
    behind = (points[..., 2] <= 0).any(axis=0)
    points_px = points[..., :2] / np.abs(points[..., 2:])
    px_per_deg = (weights * monitor.px_per_deg()[sides]).sum(axis=0)
    boxes = monitor.boxes[sides]
    beyond_px = np.maximum(boxes[..., :2] - points_px, points_px - boxes[..., 2:]).max(axis=-1)
    beyond_deg = np.where(behind, 90, (weights * beyond_px).sum(axis=0) / px_per_deg)

    disagree_deg = np.linalg.norm(points_px[1] - points_px[0], axis=1) / px_per_deg
    screen_doubt_deg = np.where((gap_s > 0) & (gap_s < _ADJACENT_S), 0, doubts_deg.min(axis=0))
    cropped = (monitor.magnification(video_px) > 1.1)[sides].any(axis=0)
    crop_deg_s = np.where(gap_s > 0, _CROP_DOUBT_DEG_S, _CROP_SPEED_DEG_S)
    jumped = disagree_deg > _JUMP_DEG_S * np.maximum(gap_s, _ADJACENT_S)
    error_deg = (
        screen_doubt_deg
        + cropped * crop_deg_s * from_s.min(axis=0)
        + disagree_deg * np.where(jumped, 1, weights.min(axis=0) * np.minimum(gap_s, 1))
    )
    margin_deg = np.where(screen_doubt_deg > max_error_deg, screen_doubt_deg, 0)
    return _Landing(
        points_px=(weights[..., None] * points_px).sum(axis=0) - 0.5,  # whole at pixel centres
        px_per_deg=px_per_deg,
        on=(beyond_deg <= 0) & (error_deg <= max_error_deg),
        off=beyond_deg > margin_deg,
        remembered=from_s.min(axis=0) < _REMEMBERED_S,
    )
