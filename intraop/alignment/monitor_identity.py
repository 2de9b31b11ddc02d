"""Which sightings are of the same monitor, and the monitors' order from the left."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from intraop.alignment.head_motion import HeadPath
from intraop.alignment.lens import homogeneous, unit
from intraop.alignment.sightings import Run, Sighting

_MAX_DOUBT_DEG = 20.0
_NEAR_S = 12.0


@dataclass(frozen=True)
class _Seen:
    sighting: Sighting
    head: HeadPath
    frame_centre: np.ndarray

    @property
    def times_s(self) -> np.ndarray:
        return self.sighting.poses[:, 0]

    def place(self, time_s: float) -> tuple[np.ndarray, float, float]:
        """At about this time: directions in the room, the screen's width, and doubt, in degrees.

        The directions are of the screen's centre and the frame's. A hidden part shifts the first,
        and a moving crop the second.
        """
        row = self.sighting.poses[np.abs(self.times_s - time_s).argmin()]
        left, top, right, bottom = row[1:5]
        middle = (top + bottom) / 2
        points = np.array(
            [[(left + right) / 2, middle], self.frame_centre, [left, middle], [right, middle]]
        )
        rays = unit(homogeneous(points) @ row[5:].reshape(3, 3).T)
        doubt_deg = abs(np.diff(self.head.doubt_at(np.array([row[0], time_s])))[0])
        return rays[:2], _angle_deg(rays[2], rays[3]), doubt_deg

    def looks(self) -> tuple[np.ndarray, float]:
        """The room round the screen as a unit vector, and the log of the width on screen."""
        grey, in_view = self.sighting.surround.transpose(2, 0, 1)
        rows, columns = np.array(grey.shape) // 3
        used = in_view > 0.5
        used[rows:-rows, columns:-columns] = False
        room = grey / np.maximum(in_view, 0.5)
        room = (used * (room - room[used].sum() / max(used.sum(), 1))).ravel()
        widths_px = self.sighting.poses[:, 3] - self.sighting.poses[:, 1]
        return room / (np.linalg.norm(room) + 1e-9), float(np.log(np.median(widths_px)))


def number_monitors(runs: list[Run], video_px: tuple[int, int]) -> list[int]:
    """The monitor, from 1, of each run's sightings in turn.

    Sightings close in time are the same monitor or not by their places in the room. Others are
    told apart by the side that their neighbour is on, the room around them and their
    magnification, and make a further monitor only if they were seen beside every other one.
    """
    seen = [
        _Seen(sighting, run.head, np.array(video_px) / 2)
        for run in runs
        for sighting in run.sightings
    ]
    same, rightwards = _relations(seen)
    groups = [sorted(group) for group in same.subsets()]
    beside: list[set[int]] = [set() for _ in seen]
    sides = np.zeros(len(seen))
    for first, second in rightwards:
        beside[first].add(second)
        beside[second].add(first)
        sides[[first, second]] += -1, 1
    sizes = [len(each.times_s) for each in seen]
    looks = [each.looks() for each in seen]
    rooms, widths = np.array([room for room, _ in looks]), np.array([width for _, width in looks])
    marks = {n: each.sighting.marked_as for n, each in enumerate(seen) if each.sighting.marked_as}
    monitors: list[list[int]] = []
    for group in _in_turn(groups, beside, sizes):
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
        likeness += np.sign(sides) * np.sign(sides[group].sum())
        if free:
            max(free, key=lambda monitor: likeness[monitor].max()).extend(group)
        else:
            monitors.append(group)
    return _numbered(monitors, rightwards, marks)


def _in_turn(
    groups: list[list[int]], beside: list[set[int]], sizes: list[int]
) -> Iterator[list[int]]:
    """Longest first, each followed by those seen beside it, so that a pair founds two monitors."""
    group_of = {number: place for place, group in enumerate(groups) for number in group}
    rank = [(not any(beside[n] for n in group), -sum(sizes[n] for n in group)) for group in groups]
    queue = [(True, key, place) for place, key in enumerate(rank)]
    heapq.heapify(queue)
    done = set()
    while queue:
        *_, place = heapq.heappop(queue)
        if place not in done:
            done.add(place)
            yield groups[place]
            for other in {group_of[rival] for n in groups[place] for rival in beside[n]}:
                heapq.heappush(queue, (False, rank[other], other))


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
        time_s = max(to_s, (from_s + to_s) / 2)
        one, one_width_deg, one_doubt_deg = seen[first].place(time_s)
        other, other_width_deg, other_doubt_deg = seen[second].place(time_s)
        apart_deg = min(map(_angle_deg, one, other))
        width_deg, doubt_deg = max(one_width_deg, other_width_deg), one_doubt_deg + other_doubt_deg
        if apart_deg < 0.4 * width_deg:
            if doubt_deg < 0.3 * width_deg:
                same.merge(first, second)
        elif apart_deg > 0.7 * width_deg + 2 * doubt_deg and doubt_deg < _MAX_DOUBT_DEG:
            head = seen[first].head
            frame = min(np.searchsorted(head.time_s, time_s), len(head.time_s) - 1)
            right = head.rotations[frame][:, 0]
            rightwards.append(
                (first, second) if other[0] @ right > one[0] @ right else (second, first)
            )
    return same, rightwards


def _angle_deg(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.degrees(np.arccos(min(one @ other, 1))))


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
