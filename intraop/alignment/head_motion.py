"""How the head turns, seen from the room around the monitors, which stays still as tissue moves."""

from array import array
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from intraop.alignment.lens import Lens

# How fast a monitor's direction grows doubtful, in degrees a second. Followed through the room,
# it is parallax that adds up.
SEEN_DOUBT_DEG_S = 0.5
_GYROSCOPE_DOUBT_DEG_S = 8.0
_BLIND_DOUBT_DEG_S = 1000.0
_MIN_POINTS = 6
_MAX_POINTS = 40
_MAX_STEP_S = 0.25
_WINDOW_PX = 11
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)


@dataclass(frozen=True)
class HeadPath:
    time_s: np.ndarray
    rotations: np.ndarray
    """For each scene frame, the matrix from the camera's rays to the room's."""
    doubt_deg: np.ndarray
    """A running total: its rise between two times bounds the error of the turn between them."""

    def to_room(self, time_s: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """Camera rays at any times, as directions in the room."""
        after = np.clip(np.searchsorted(self.time_s, time_s), 1, len(self.time_s) - 1)
        share = (time_s - self.time_s[after - 1]) / (self.time_s[after] - self.time_s[after - 1])
        first, second = (
            np.einsum("nij,nj->ni", self.rotations[at], rays) for at in (after - 1, after)
        )
        return first + np.clip(share, -1, 2)[:, None] * (second - first)

    def doubt_at(self, time_s: np.ndarray) -> np.ndarray:
        beyond_s = time_s - np.clip(time_s, self.time_s[0], self.time_s[-1])
        return np.interp(time_s, self.time_s, self.doubt_deg) + beyond_s * _GYROSCOPE_DOUBT_DEG_S


class HeadTracker:
    """Follows corners in the room from frame to frame. The gyroscope bridges blurred frames."""

    def __init__(self, lens: Lens, gyroscope: pd.DataFrame) -> None:
        self.rotation = np.eye(3)
        self.doubt_deg = 0.0
        self.seen = False
        """Whether the last step was measured from the room."""
        self._lens = lens
        self._gyroscope_s = gyroscope["time_s"].to_numpy()
        self._gyroscope = gyroscope[["pitch_deg_s", "yaw_deg_s", "roll_deg_s"]].to_numpy()
        self._image: np.ndarray | None = None
        self._time_s = self._seeded_s = -np.inf
        self._points: np.ndarray = np.empty((0, 2), np.float32)
        self._rays = np.empty((0, 3))
        self._wanted = _MAX_POINTS
        self._path = array("d")

    def step(self, time_s: float, image: np.ndarray) -> None:
        if self._image is not None:
            step_s = time_s - self._time_s
            turn = self._seen_turn(self._image, image) if step_s < _MAX_STEP_S else None
            self.seen, doubt_deg_s = turn is not None, SEEN_DOUBT_DEG_S
            if turn is None:
                turn, doubt_deg_s = self._felt_turn(time_s, step_s)
                self._points = self._points[:0]
            self.rotation = self.rotation @ turn
            self.doubt_deg += doubt_deg_s * step_s
        self._image, self._time_s = image, time_s
        self._path.extend([time_s, self.doubt_deg, *self.rotation.ravel().tolist()])

    @property
    def needs_points(self) -> bool:
        age_s = self._time_s - self._seeded_s
        return len(self._points) < max(_MIN_POINTS, self._wanted) or age_s > 2

    def seed(self, pictures: list[np.ndarray]) -> None:
        """Pick new corners in the latest frame, outside the outlines of the moving `pictures`."""
        assert self._image is not None
        small = cv2.pyrDown(self._image)
        mask = np.full(small.shape, 255, np.uint8)
        for outline in pictures:
            corners = (outline / 2).round().astype(np.int32)
            cv2.fillConvexPoly(mask, corners, [0])
            cv2.polylines(mask, [corners], True, [0], 3)
        found = cv2.goodFeaturesToTrack(small, _MAX_POINTS, 0.003, small.shape[1] / 25, mask=mask)
        self._points = self._points[:0] if found is None else 2 * found.reshape(-1, 2)
        if found is not None:
            self._rays = self._lens.rays(self._points, self._image.shape[1])
        self._wanted, self._seeded_s = int(0.6 * len(self._points)), self._time_s

    def path(self) -> HeadPath:
        rows = np.array(self._path).reshape(-1, 11)
        return HeadPath(rows[:, 0], rows[:, 2:].reshape(-1, 3, 3), rows[:, 1])

    def _seen_turn(self, before: np.ndarray, image: np.ndarray) -> np.ndarray | None:
        count = len(self._points)
        if count < _MIN_POINTS:
            return None
        points, status, _ = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
            before, image, self._points, None, winSize=(_WINDOW_PX,) * 2, maxLevel=3, criteria=_STOP
        )
        found = status.ravel() > 0
        if found.sum() < _MIN_POINTS:
            return None
        points, old = points[found], self._rays[found]
        new = self._lens.rays(points, image.shape[1])
        pixel = self._lens.camera.size_px[0] / image.shape[1] / self._lens.camera.focal_px[0]
        moves = old - new
        miss = moves - np.sort(moves, axis=0)[len(moves) // 2]
        for _ in range(3):
            squares = (miss * miss).sum(axis=1)
            scale = np.sort(squares)[len(squares) // 3] + (0.1 * pixel) ** 2
            left, _, right = np.linalg.svd(old.T / (scale + squares) ** 2 @ new)
            turn = left @ right
            miss = old - new @ turn.T
        # Blur and parallax grow with the turn.
        tolerance = 0.5 * pixel + 0.08 * np.abs(turn - np.eye(3)).max()
        kept = (miss * miss).sum(axis=1) < tolerance**2
        if kept.sum() < max(_MIN_POINTS, 0.3 * count) or np.linalg.det(turn) < 0:
            return None
        self._points, self._rays = points[kept], new[kept]
        return turn

    def _felt_turn(self, time_s: float, step_s: float) -> tuple[np.ndarray, float]:
        first, stop = np.searchsorted(self._gyroscope_s, [time_s - step_s, time_s])
        rates_deg_s = self._gyroscope[first:stop]
        if first == stop or np.isnan(rates_deg_s).any():
            return np.eye(3), _BLIND_DOUBT_DEG_S
        turn, _ = cv2.Rodrigues(np.radians(rates_deg_s.mean(axis=0)) * step_s)
        return turn, _GYROSCOPE_DOUBT_DEG_S
