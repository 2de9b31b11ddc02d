"""Putting the glasses on the EEG's clock, by the best evidence that a session has."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike

from intraop.alignment import blinks
from intraop.alignment.clock_fit import ClockMatch, Matches, Span, fit_clock, inside
from intraop.alignment.pulses import Pulses
from intraop.alignment.sync_points import checked_points, locate, point_matches
from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.eeg import Eeg
from intraop.datamodel.errors import InputError, NoMatchError
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.intervals import Intervals

ROUGH_S = 2.0
"""How wrong a single sync point, or the logged length of a pause, may be."""
_BLINK_TOLERANCE_S = 0.4
_MIN_PAUSE_S = 0.1

# Evidence is kept for each segment of the glasses during each run of the EEG.
_Found = dict[tuple[Span, Span], Matches]


def sync_gaze_to_eeg(
    gaze: Gaze,
    gaze_blinks: Intervals,
    eeg: Eeg,
    eeg_blink_times: Callable[[], np.ndarray],
    points: tuple[ArrayLike, ArrayLike] | None = None,
) -> ClockMatch:
    """Map gaze time to EEG time: by the user's points, a shared XDF clock, pulses or blinks.

    `points` are (gaze times, EEG times). Two or more in a stretch are used as given; a single one
    is refined by the pulses, if the EEG has them. `eeg_blink_times` is called only if needed.
    A segment of the glasses or a piece of the EEG with no evidence is left out; with none at all,
    raises `NoMatchError`.
    """
    spans = [(segment.start_s, segment.end_s) for segment in gaze.segments]
    typed = checked_points(*points) if points is not None and np.size(points[0]) else None
    if typed is None and gaze.shared_zero_s is not None and eeg.shared_zero_s is not None:
        offset_s = gaze.shared_zero_s - eeg.shared_zero_s
        clock = Clock(tuple(ClockSegment(offset_s, 0.0, "xdf", math.nan, *span) for span in spans))
        if clock.convert_intervals(gaze.recorded) & eeg.valid:
            return replace(fit_clock([]), clock=clock)

    evidence = _Evidence(
        Pulses.of(gaze.sync_edges, eeg.markers),
        blinks.blink_middles(gaze_blinks),
        eeg_blink_times,
        eeg.pieces,
    )
    unpaused = ~(~eeg.valid).at_least(_MIN_PAUSE_S)
    runs = [run for piece in eeg.pieces for run in unpaused & Intervals([piece])]
    found = evidence.gather(spans, runs, typed)
    if not found and len(runs) > len(eeg.pieces):  # each run alone may be too short to match
        runs = list(eeg.pieces)
        found = evidence.gather(spans, runs, typed)
    if not found:
        raise NoMatchError(
            f"no match between the EEG and the glasses: {evidence.why_none()}. Check that both are "
            "of one person in one operation. If they are, add a moment seen in both to "
            "decisions/sync_points.csv."
        )
    return _assembled(found, runs, eeg.pieces)


@dataclass
class _Evidence:
    pulses: Pulses
    gaze_blinks_s: np.ndarray
    eeg_blink_times: Callable[[], np.ndarray]
    eeg_pieces: Sequence[Span]
    contradicted: bool = False

    @cached_property
    def eeg_blinks_s(self) -> np.ndarray:
        if len(self.gaze_blinks_s) < blinks.MIN_BLINKS:
            return np.empty(0)
        try:
            return np.sort(self.eeg_blink_times())
        except InputError:  # a cap with no electrode near the eyes can still have pulses
            return np.empty(0)

    def why_none(self) -> str:
        if self.contradicted:
            return "their sync pulses fit, as any two recordings' do, but their blinks differ"
        by_blinks = blinks.why_no_blink_match(self.gaze_blinks_s, self.eeg_blinks_s)
        return f"{self.pulses.why_no_match()}, and {by_blinks}"

    def gather(self, spans: list[Span], runs: list[Span], typed: np.ndarray | None) -> _Found:
        opened = {
            (piece.span, runs[locate(piece.target_s[:1], runs)[0]]): piece
            for piece in self.pulses.from_openings(spans, runs)
        }
        found: _Found = {}
        if typed is not None:
            places = np.column_stack([locate(typed[0], spans), locate(typed[1], runs)])
            for place in np.unique(places, axis=0):
                span, run = spans[place[0]], runs[place[1]]
                piece = point_matches(typed[:, (places == place).all(axis=1)], span)
                if len(piece) == 1:
                    piece = self._refined_point(piece, run, opened.get((span, run)))
                found[span, run] = piece
        for span, run in product(spans, runs):
            if (span, run) not in found:
                unaided = self._by_blinks(span, run)
                if unaided := unaided or self._uncontradicted(opened.get((span, run))):
                    found[span, run] = unaided
        while extra := self._across_pauses(found, spans, runs):
            found |= extra
        return found

    def _by_blinks(self, span: Span, run: Span) -> Matches | None:
        """The blinks' matches, or the more precise pulses that they point to."""
        piece = blinks.match_blinks(self.gaze_blinks_s, inside(self.eeg_blinks_s, run), span)
        if piece is None:
            return None
        middle = float(piece.source_s.mean()), float(piece.target_s.mean())
        options = self.pulses.near(*middle, _BLINK_TOLERANCE_S, span, run)
        return options[0] if len(options) == 1 else piece

    def _uncontradicted(self, piece: Matches | None) -> Matches | None:
        if piece and blinks.blinks_contradict(piece, self.gaze_blinks_s, self.eeg_blinks_s):
            self.contradicted = True
            return None
        return piece

    def _refined_point(self, point: Matches, run: Span, opened: Matches | None) -> Matches:
        moment = point.source_s[0], point.target_s[0]

        def miss_s(piece: Matches) -> float:
            return abs(np.interp(moment[0], piece.source_s, piece.offsets_s) - point.offsets_s[0])

        if not len(inside(self.pulses.markers_s, run)):
            return point
        unaided = self._by_blinks(point.span, run) or opened
        if unaided and miss_s(unaided) > ROUGH_S:
            raise NoMatchError(
                f"the sync point at {moment[0]:g} s is {miss_s(unaided):.1f} s from where the "
                f"{unaided.method} put it. Correct or remove it, or add a second to overrule them."
            )
        if unaided and unaided.method == "pulses":
            return unaided
        options = self.pulses.near(*moment, ROUGH_S, point.span, run)
        if len(options) > 1:
            # Rising and falling edges are 1 s apart, and only the point says which was marked.
            return replace(min(options, key=miss_s), method=point.method, self_checking=False)
        return options[0] if options else point

    def _across_pauses(self, found: _Found, spans: list[Span], runs: list[Span]) -> _Found:
        """One more stretch whose pulses continue those matched across a pause of either device."""
        for span, run in product(spans, runs):
            # Across a pause of unknown length, the pulses fit equally well any period later.
            anchors = [
                piece
                for (_, other), piece in found.items()
                if piece.method == "pulses"
                and _piece_of(other, self.eeg_pieces) == _piece_of(run, self.eeg_pieces)
            ]
            if not anchors or (span, run) in found:
                continue
            middle_s = (max(span[0], run[0] - anchors[0].offsets_s[0]) + span[1]) / 2
            anchor = min(anchors, key=lambda piece: np.abs(piece.source_s - middle_s).min())
            place = np.abs(anchor.source_s - middle_s).argmin()
            moment = anchor.source_s[place], anchor.target_s[place]
            options = [
                piece
                for piece in self.pulses.near(*moment, ROUGH_S, span, run)
                if self.pulses.levels_of(piece) == self.pulses.levels_of(anchor)
            ]
            if len(options) == 1 and self._uncontradicted(options[0]):
                return {(span, run): options[0]}
        return {}


def _piece_of(run: Span, pieces: Sequence[Span]) -> Span:
    return next(piece for piece in pieces if run[0] < piece[1])


def _assembled(found: _Found, runs: list[Span], pieces: Sequence[Span]) -> ClockMatch:
    """One clock, whose segments change at the glasses' pauses and in the middle of the EEG's.

    No line is carried from one piece of the EEG into another.
    """
    keys = sorted(found)
    match = fit_clock([found[key] for key in keys])
    lines = dict(zip(keys, match.clock.segments, strict=True))
    turns_s = [(before[1] + after[0]) / 2 for before, after in pairwise(runs)]
    reaches = dict(zip(runs, pairwise([-math.inf, *turns_s, math.inf]), strict=True))
    segments: list[ClockSegment] = []
    for span, piece in sorted({(span, _piece_of(run, pieces)) for span, run in keys}):
        own = [run for run in runs if _piece_of(run, pieces) == piece]
        line = next(lines[span, run] for run in own if (span, run) in lines)
        opens_s = (reaches[own[0]][0] - line.offset_s) / line.rate
        start_s = max(span[0], opens_s, *(segment.end_s for segment in segments[-1:]))
        for run in own:
            # A run with no evidence trusts the pause's logged length, so its error is unknown.
            line = lines.get((span, run), replace(line, error_s=math.nan))
            end_s = min(span[1], (reaches[run][1] - line.offset_s) / line.rate)
            if end_s > start_s:
                segments.append(replace(line, start_s=start_s, end_s=end_s))
                start_s = end_s
    residuals = match.residuals.sort_values("time_s", ignore_index=True)
    return ClockMatch(Clock(tuple(segments)), residuals)
