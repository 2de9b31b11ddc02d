"""Which sightings are of the same monitor, and the monitors' order from the left."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from intraop.alignment.head_motion import HeadPath
from intraop.alignment.lens import box_corners, homogeneous, unit
from intraop.alignment.scene_tracking import Run, Sighting

_MAX_DOUBT_DEG = 6.0
_NEAR_S = 12.0


@dataclass(frozen=True)
class _Seen:
    sighting: Sighting
    head: HeadPath

    @property
    def times_s(self) -> np.ndarray:
        return self.sighting.poses[:, 0]

    def place(self, time_s: float) -> tuple[np.ndarray, float]:
        """The screen's direction in the room at about this time, and its doubt in degrees."""
        row = self.sighting.poses[np.abs(self.times_s - time_s).argmin()]
        centre = homogeneous(box_corners(row[1:5]).mean(axis=0))
        doubt_deg = abs(np.diff(self.head.doubt_at(np.array([row[0], time_s])))[0])
        return unit(row[5:].reshape(3, 3) @ centre), doubt_deg

    def looks(self) -> tuple[np.ndarray, float]:
        """The room round the screen as a unit vector, and the log of the width on screen."""
        room = self.sighting.surround.copy()
        rows, columns = np.array(room.shape) // 3
        outside = np.ones(room.shape, bool)
        outside[rows:-rows, columns:-columns] = False
        room = room[outside] - room[outside].mean()
        widths_px = self.sighting.poses[:, 3] - self.sighting.poses[:, 1]
        return room / (np.linalg.norm(room) + 1e-9), float(np.log(np.median(widths_px)))


def number_monitors(runs: list[Run]) -> list[int]:
    """The monitor, from 1, of each run's sightings in turn.

    Sightings close in time are the same monitor or not by their places in the room. Others are
    told apart by the room around them and their magnification, and make a further monitor only
    if they were seen beside every other one.
    """
    seen = [_Seen(sighting, run.head) for run in runs for sighting in run.sightings]
    same, rightwards = _relations(seen)
    groups = [sorted(group) for group in same.subsets()]
    beside: list[set[int]] = [set() for _ in seen]
    for first, second in rightwards:
        beside[first].add(second)
        beside[second].add(first)
    sizes = [len(each.times_s) for each in seen]
    looks = [each.looks() for each in seen]
    rooms, widths = np.array([room for room, _ in looks]), np.array([width for _, width in looks])
    marks = {n: each.sighting.marked_as for n, each in enumerate(seen) if each.sighting.marked_as}
    monitors: list[list[int]] = []
    # Monitors that were seen side by side come first: they are what the rest are compared with.
    groups.sort(
        key=lambda group: (not any(beside[n] for n in group), -sum(sizes[n] for n in group))
    )
    for group in groups:
        rivals = set().union(*(beside[number] for number in group))
        own = {mark for number, mark in marks.items() if number in group}
        free = [
            monitor
            for monitor in monitors
            if rivals.isdisjoint(monitor)
            and len(own | {mark for number, mark in marks.items() if number in monitor}) < 2
        ]
        longest = max(group, key=sizes.__getitem__)
        likeness = rooms @ rooms[longest] - 2 * np.abs(widths - widths[longest])
        if free:
            max(free, key=lambda monitor: likeness[monitor].max()).extend(group)
        else:
            monitors.append(group)
    return _numbered(monitors, rightwards, marks)


def _relations(seen: list[_Seen]) -> tuple[DisjointSet, list[tuple[int, int]]]:
    """Sightings in one place, and pairs of which the second is to the right of the first."""
    same, rightwards = DisjointSet(range(len(seen))), []
    spans_s = [(each.times_s[0], each.times_s[-1]) for each in seen]
    starts_s = np.array([start_s for start_s, _ in spans_s])  # rising, as they were logged
    near = (
        (first, second)
        for first, (_, end_s) in enumerate(spans_s)
        for second in range(first + 1, np.searchsorted(starts_s, end_s + _NEAR_S))
        if seen[first].head is seen[second].head
    )
    for first, second in near:
        from_s, to_s = starts_s[second], min(spans_s[first][1], spans_s[second][1])
        time_s = (from_s + to_s) / 2
        (one, one_doubt), (other, other_doubt) = (
            seen[first].place(time_s),
            seen[second].place(time_s),
        )
        apart_deg = np.degrees(np.arccos(min(one @ other, 1)))
        doubt_deg = one_doubt + other_doubt
        if doubt_deg < _MAX_DOUBT_DEG and apart_deg < _MAX_DOUBT_DEG:
            same.merge(first, second)
        elif to_s > from_s or (apart_deg > _MAX_DOUBT_DEG + 2 * doubt_deg and doubt_deg < 20):
            head = seen[first].head
            frame = min(np.searchsorted(head.time_s, time_s), len(head.time_s) - 1)
            right = head.rotations[frame][:, 0]
            rightwards.append((first, second) if other @ right > one @ right else (second, first))
    return same, rightwards


def _numbered(
    monitors: list[list[int]], rightwards: list[tuple[int, int]], marks: dict[int, int]
) -> list[int]:
    """Numbers from the left, apart from those that the user gave."""
    place = {number: which for which, monitor in enumerate(monitors) for number in monitor}
    votes = np.zeros((len(monitors), len(monitors)))
    for left, right in rightwards:
        votes[place[right], place[left]] += 1
    given = {place[number]: mark for number, mark in marks.items()}
    unused = (n for n in range(1, 2 * len(monitors) + 1) if n not in given.values())
    order = np.argsort(np.sign(votes - votes.T).sum(axis=1), kind="stable").tolist()
    numbers = {which: given.get(which) or next(unused) for which in order}
    return [numbers[place[number]] for number in range(len(place))]
