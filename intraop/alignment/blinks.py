"""A clock from the blinks that the glasses and the EEG both saw."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d
from scipy.special import pdtrc

from intraop.alignment.clock_fit import Matches, Span, fit_clock, follow, inside, nearest
from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.errors import NoMatchError
from intraop.datamodel.intervals import Intervals

MIN_BLINKS = 8
_GATE_S = 0.15
_BIN_S = 0.04
_PEAK_BINS = 5
_BACKGROUND_BINS = 751
_PROBE_BLINKS = 150
_ENOUGH_PROBES = 8
_MAX_JUMP_S = 1800.0
_SEARCHED_DRIFT = 500e-6
_FALSE_MATCH_CHANCE = 1e-5
_BLINKS_TO_CONTRADICT = 30


def clock_from_blinks(
    gaze_blinks: Intervals, eeg_blink_times_s: ArrayLike, segments: Sequence[Span]
) -> Clock:
    """Map gaze time to EEG time by pairing the middles of the glasses' blinks with EEG peaks.

    Each (start_s, end_s) segment of the glasses is matched alone, and left out if its blinks match
    no better than chance allows. Raises `NoMatchError` if none matches.
    """
    gaze_s, eeg_s = blink_middles(gaze_blinks), np.sort(np.asarray(eeg_blink_times_s, dtype=float))
    pieces = [piece for span in segments if (piece := match_blinks(gaze_s, eeg_s, span))]
    if not pieces:
        raise NoMatchError(
            f"{why_no_blink_match(gaze_s, eeg_s)}. Check that both recordings are of one person "
            "in one operation, or give sync points."
        )
    return fit_clock(pieces).clock


def blink_middles(blinks: Intervals) -> np.ndarray:
    return blinks.bounds_s.mean(axis=1)


def why_no_blink_match(gaze_s: np.ndarray, eeg_s: np.ndarray) -> str:
    if len(gaze_s) < MIN_BLINKS:
        return f"the glasses saw too few blinks to match ({len(gaze_s)})"
    if len(eeg_s) < MIN_BLINKS:
        return f"the EEG shows too few blinks to match ({len(eeg_s)})"
    return f"the {len(gaze_s)} blinks of the glasses and the {len(eeg_s)} of the EEG do not match"


def match_blinks(gaze_s: np.ndarray, eeg_s: np.ndarray, span: Span) -> Matches | None:
    """The blinks of one span of the glasses, paired; None unless one alignment stands out."""
    gaze_s = inside(gaze_s, span)
    start = _search(gaze_s, eeg_s)
    if start is None:
        return None
    piece = Matches(*follow(gaze_s, eeg_s, start, _GATE_S), "blinks", span)
    if len(piece) < MIN_BLINKS:
        return None
    unpaired = np.setdiff1d(gaze_s, piece.source_s), np.setdiff1d(eeg_s, piece.target_s)
    other = _search(*unpaired, (start.offset_s - _MAX_JUMP_S, start.offset_s + _MAX_JUMP_S))
    if other is not None:
        middle_s = (other.start_s + other.end_s) / 2
        jump_s = Clock((other,)).convert(middle_s) - fit_clock([piece]).clock.convert(middle_s)
        if abs(jump_s) > 1.5 * _GATE_S:
            raise NoMatchError(
                f"the blinks match at two offsets {abs(jump_s):.2f} s apart, so one recording has "
                "lost time without marking it. Split it there, or give sync points."
            )
    return piece


def blinks_contradict(piece: Matches, gaze_s: np.ndarray, eeg_s: np.ndarray) -> bool:
    """Whether both devices saw many blinks that coincide only by chance under these matches."""
    moved_s = fit_clock([piece]).clock.convert(inside(gaze_s, piece.span))
    shared = (piece.target_s[0], piece.target_s[-1])
    moved_s, eeg_s = inside(moved_s, shared), inside(eeg_s, shared)
    if min(len(moved_s), len(eeg_s)) < _BLINKS_TO_CONTRADICT:
        return False

    def coinciding(shift_s: float) -> int:
        return int(np.sum(np.abs(nearest(eeg_s, moved_s + shift_s) - moved_s - shift_s) < _GATE_S))

    chance = np.mean([coinciding(shift_s) for shift_s in np.r_[-12:-2, 3:13]])
    return bool(pdtrc(max(coinciding(0) - 1, 0), max(chance, 1)) > _FALSE_MATCH_CHANCE)


def _search(
    gaze_s: np.ndarray, eeg_s: np.ndarray, offsets_s: Span = (-math.inf, math.inf)
) -> ClockSegment | None:
    """The clock of the first run of the glasses' blinks that is found in the EEG."""
    if min(len(gaze_s), len(eeg_s)) < MIN_BLINKS:
        return None
    probes = np.array_split(gaze_s, math.ceil(len(gaze_s) / _PROBE_BLINKS))
    # A long overlap is found by a few probes, which keeps the time linear in length.
    probes = probes[:: max(1, min(len(gaze_s), len(eeg_s)) // (_PROBE_BLINKS * _ENOUGH_PROBES))]
    for probe_s in probes:
        reachable_s = inside(eeg_s, (probe_s[0] + offsets_s[0], probe_s[-1] + offsets_s[1]))
        if len(reachable_s) and (
            found := _probe(probe_s, reachable_s, _FALSE_MATCH_CHANCE / len(probes))
        ):
            return found
    return None


def _probe(probe_s: np.ndarray, eeg_s: np.ndarray, chance: float) -> ClockSegment | None:
    """Let every pair of blinks vote for an offset, under each of a few drifts."""
    middle_s, length_s = (probe_s[0] + probe_s[-1]) / 2, probe_s[-1] - probe_s[0]
    steps = round(_SEARCHED_DRIFT * length_s / (2 * _BIN_S))
    drifts = np.arange(-steps, steps + 1) * 2 * _BIN_S / length_s
    lowest_s = eeg_s[0] - length_s
    bins = int((eeg_s[-1] + length_s - lowest_s) / _BIN_S) + 1

    def votes(drift: float) -> np.ndarray:
        places_s = np.subtract.outer(eeg_s - lowest_s, (probe_s - middle_s) * (1 + drift))
        counts = np.bincount((places_s / _BIN_S).astype(int).ravel(), minlength=bins)
        return _PEAK_BINS * uniform_filter1d(counts.astype(float), _PEAK_BINS, mode="constant")

    # Blink rates rise and fall, so chance is judged against the neighbouring offsets.
    background = uniform_filter1d(votes(0), _BACKGROUND_BINS, mode="constant")
    drift = max(sorted(drifts, key=abs), key=lambda drift: np.max(votes(drift) - background))
    excess = votes(drift) - background
    best = int(excess.argmax())
    count = round(excess[best] + background[best])
    trials = len(drifts) * bins / _PEAK_BINS
    # Bursts and rhythms of blinking raise many offsets alike; a true match has no rival.
    rival = excess[np.abs(np.arange(bins) - best) > 2 * _PEAK_BINS].max(initial=0)
    if pdtrc(count - 1, background[best]) * trials > chance or excess[best] < 1.5 * rival:
        return None
    offset_s = lowest_s + (best + 0.5) * _BIN_S - middle_s * (1 + drift)
    return ClockSegment(offset_s, 1e6 * drift, "blinks", math.nan, probe_s[0], probe_s[-1])
