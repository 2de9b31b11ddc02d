"""A clock from the glasses' sync pulses, recorded as EEG markers.

The glasses send three quick pulses and then one about every 10 s. The regular pulses fit equally
well a whole period earlier or later, so something else must say which is which: the opening three,
or a rough offset from elsewhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from intraop.alignment.clock_fit import Matches, Span, fit_clock, follow, inside, nearest
from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.errors import NoMatchError

_GATE_S = 0.03
_OPENING_S = 3.0
_FIRST_REACH_S = 25.0
_MIN_MATCHES = 4
_MISSED_AT_END_S = 35.0


def clock_from_pulses(
    sync_edges: pd.DataFrame, markers: pd.DataFrame, segments: Sequence[Span]
) -> Clock:
    """Map gaze time to EEG time from `Gaze.sync_edges` and `Eeg.markers`.

    Markers may have any name, and mark either edge or both. A segment is matched only if the EEG
    caught its opening pulses. All recordings send the same pulses, so they cannot prove that two
    recordings belong together: `sync_gaze_to_eeg` also checks the blinks.
    """
    pulses = Pulses.of(sync_edges, markers)
    last_s = markers["time_s"].max() + _GATE_S
    pieces = pulses.from_openings(segments, [(-math.inf, last_s)])
    if not pieces:
        raise NoMatchError(f"{pulses.why_no_match()}. Give one rough sync point.")
    return fit_clock(pieces).clock


@dataclass(frozen=True)
class Pulses:
    """The edges that the glasses sent, and the EEG markers that are spaced like them."""

    edges_s: np.ndarray
    levels: np.ndarray
    markers_s: np.ndarray

    @classmethod
    def of(cls, sync_edges: pd.DataFrame, markers: pd.DataFrame) -> "Pulses":
        sent = sync_edges[sync_edges["outgoing"] == 1].sort_values("time_s")
        edges_s, levels = sent[["time_s", "level"]].to_numpy(dtype=float).T
        periods_s = np.sort(inside(edges_s[2:] - edges_s[:-2], (_OPENING_S, math.inf)))
        named = (np.unique(times) for _, times in markers.groupby("marker")["time_s"])
        alike = [time_s for time_s in named if _spaced_like(time_s, periods_s)]
        markers_s = np.sort(np.concatenate([np.empty(0), *alike]))
        return cls(edges_s, levels, markers_s[np.diff(markers_s, prepend=-np.inf) > _GATE_S])

    def why_no_match(self) -> str:
        if not len(self.edges_s):
            return "the glasses logged no sync pulses"
        if not len(self.markers_s):
            return "no EEG markers are spaced like the glasses' sync pulses"
        return (
            "the EEG's pulse markers do not open and end with the glasses' pulses, so it is not "
            "known which of the repeating pulses is which"
        )

    def levels_of(self, piece: Matches) -> set[int]:
        """The edges that the markers stand for: 1 for rising, 0 for falling."""
        return set(self._levels_at(piece.source_s))

    def _levels_at(self, edges_s: np.ndarray) -> np.ndarray:
        return self.levels[np.searchsorted(self.edges_s, edges_s)].astype(int)

    def near(
        self, source_s: float, target_s: float, tolerance_s: float, span: Span, run: Span
    ) -> list[Matches]:
        """The best ways to pair the edges in `span` with the markers in `run`, near one moment.

        There are two if the markers could equally be the rising or the falling edges.
        """
        edges_s, markers_s = inside(self.edges_s, span), inside(self.markers_s, run)
        shift_s = target_s - source_s
        markers_s = inside(markers_s, (span[0] + shift_s - 5, span[1] + shift_s + 5))
        seeds = [
            (edge_s, marker_s)
            for marker_s in markers_s[np.argsort(np.abs(markers_s - target_s))[:4]]
            for edge_s in edges_s[np.abs(edges_s + shift_s - marker_s) <= tolerance_s]
        ]
        pieces = self._followed(markers_s, seeds, span)
        # The margin keeps a stray marker from breaking a tie.
        return [piece for piece in pieces if len(piece) >= 0.7 * max(map(len, pieces))]

    def from_openings(self, spans: Sequence[Span], runs: Sequence[Span]) -> list[Matches]:
        """For each span that the pulses alone place in one of the EEG's runs, its matches there."""
        options = [
            (number, piece)
            for number, span in enumerate(spans)
            for run in runs
            for piece in self._opening_options(span, run)
        ]
        return _only_best_order(options)

    def _opening_options(self, span: Span, run: Span) -> list[Matches]:
        edges_s, markers_s = inside(self.edges_s, span), inside(self.markers_s, run)
        if min(len(edges_s), len(markers_s)) < _MIN_MATCHES:
            return []
        opening_s = edges_s[edges_s < edges_s[0] + _OPENING_S]
        # A regular pulse beside a stray marker can look like an opening, so it takes two markers
        # that have no partner a few periods away.
        again_s = np.add.outer(markers_s, _period_s(edges_s) * np.r_[-3:0, 1:4])
        offbeat_s = markers_s[~_marked(markers_s, again_s, 3 * _GATE_S).any(axis=1)]
        expected_s = np.subtract.outer(offbeat_s, opening_s)[..., None] + opening_s
        opens = np.argwhere(_marked(offbeat_s, expected_s, _GATE_S).sum(axis=-1) >= 2)
        seeds = [(opening_s[edge], offbeat_s[marker]) for marker, edge in opens]
        return [
            piece
            for piece in self._followed(markers_s, seeds, span)
            if piece.source_s[1] <= opening_s[-1] and _ends_alike(piece, edges_s, markers_s, run)
        ]

    def _followed(
        self, markers_s: np.ndarray, seeds: list[tuple[float, float]], span: Span
    ) -> list[Matches]:
        """The distinct pairings that grow from (edge, marker) seeds and explain most markers."""
        edges_s = inside(self.edges_s, span)
        pieces: dict[tuple[float, float], Matches] = {}
        for edge_s, marker_s in seeds:
            reach = (edge_s - _FIRST_REACH_S, edge_s + _FIRST_REACH_S)
            start = ClockSegment(marker_s - edge_s, 0.0, "pulses", math.nan, *reach)
            source_s, target_s = follow(edges_s, markers_s, start, _GATE_S)
            # If regular pulses are marked on one edge, a match to the other edge is a stray.
            levels = self._levels_at(source_s)
            regular = levels[source_s > edges_s[0] + _OPENING_S]
            kept = np.bincount(regular, minlength=2)[levels] >= 0.2 * len(regular)
            piece = Matches(source_s[kept], target_s[kept], "pulses", span)
            if len(piece) < _MIN_MATCHES:
                continue
            covered = (span[0] + piece.offsets_s[0], span[1] + piece.offsets_s[-1])
            unexplained_s = np.setdiff1d(inside(markers_s, covered), piece.target_s)
            beyond = np.sum(
                (unexplained_s < piece.target_s[0]) | (unexplained_s > piece.target_s[-1])
            )
            # Markers left over at one end show a jump in time, or another recording's pulses.
            if len(unexplained_s) <= len(piece) / 2 and beyond <= 3:
                pieces[piece.source_s[0], piece.target_s[0]] = piece
        return list(pieces.values())


def _marked(marks_s: np.ndarray, time_s: np.ndarray, gate_s: float) -> np.ndarray:
    return np.abs(nearest(marks_s, time_s) - time_s) <= gate_s


def _period_s(edges_s: np.ndarray) -> float:
    return float(edges_s[-1] - edges_s[-3])


def _spaced_like(time_s: np.ndarray, periods_s: np.ndarray) -> bool:
    if len(time_s) < 3 or not len(periods_s):
        return False
    steps_s = np.r_[np.diff(time_s), time_s[2:] - time_s[:-2]]
    alike = _marked(periods_s, steps_s, _GATE_S / 2).sum()
    return bool(alike >= max(2, len(time_s) / 5))


def _ends_alike(piece: Matches, edges_s: np.ndarray, markers_s: np.ndarray, run: Span) -> bool:
    """Whether the markers stop when the glasses or the EEG do, no sooner and no later."""
    offset_s = piece.offsets_s[-1]
    if min(edges_s[-1] + offset_s, run[1]) - piece.target_s[-1] > _MISSED_AT_END_S:
        return False
    onward_s = piece.target_s[-1] + _period_s(edges_s) * np.arange(1, 5)
    onward_s = onward_s[onward_s > piece.span[1] + offset_s]
    return bool(_marked(markers_s, onward_s, 2 * _GATE_S).sum() < 2)


def _only_best_order(options: list[tuple[int, Matches]]) -> list[Matches]:
    """The pieces, at most one to a span and in order on both clocks, with most matches.

    Empty if two choices tie.
    """

    def best(chains: list[tuple[list[Matches], bool]]) -> tuple[list[Matches], bool]:
        sizes = [sum(map(len, chain)) for chain, _ in chains]
        chain, tied = chains[int(np.argmax(sizes))]
        return chain, tied or sizes.count(max(sizes)) > 1

    ending: list[tuple[list[Matches], bool]] = []
    for number, piece in options:
        earlier = [
            chain
            for chain, (other_number, other) in zip(ending, options, strict=False)
            if other_number < number and other.target_s[-1] < piece.target_s[0]
        ]
        chain, tied = best([([], False), *earlier])
        ending.append(([*chain, piece], tied))
    chain, tied = best([([], False), *ending])
    return [] if tied else chain
