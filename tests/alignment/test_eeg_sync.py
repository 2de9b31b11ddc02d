from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from two_clocks import operation

from intraop.alignment.blinks import clock_from_blinks
from intraop.alignment.eeg_sync import sync_gaze_to_eeg
from intraop.alignment.pulses import clock_from_pulses
from intraop.datamodel import Intervals, NoMatchError, SampleRun
from intraop.gaze import analyse_gaze
from intraop.io.eeg import read_eeg
from intraop.io.gaze import read_gaze
from intraop.simulate.eeg import write_eeg
from intraop.simulate.eyes import simulate_eyes
from intraop.workload import eeg_blink_times

EDGES = ["rising", "falling", "both"]


def methods(match):
    return {segment.method for segment in match.clock.segments}


def with_markers(session, markers):
    return replace(session, eeg=replace(session.eeg, markers=markers))


@pytest.mark.parametrize("edges", EDGES)
@pytest.mark.parametrize("blinks_per_min", [0, 12])
def test_pulses_give_5_ms_with_some_markers_lost(edges, blinks_per_min):
    session = operation(1, edges=edges, blinks_per_min=blinks_per_min)
    markers = session.eeg.markers
    session = with_markers(
        session, pd.concat([markers[:20], markers[20:].sample(frac=0.9, random_state=0)])
    )
    match = session.sync()
    assert methods(match) == {"pulses"}
    assert session.worst_error_s(match.clock) < 0.005
    assert match.clock.segments[0].error_s < 0.005
    assert match.residuals.residual_s.abs().max() < 0.005


@pytest.mark.parametrize("name", ["g3-streams", "g2-native"])
def test_real_pulses_are_found_among_other_markers(data, name):
    gaze = read_gaze(data / "gaze" / name)
    sent = gaze.sync_edges.query("outgoing == 1")
    markers = pd.concat(
        [
            pd.DataFrame({"time_s": (sent.time_s + 40).round(3), "marker": sent.level.astype(str)}),
            pd.DataFrame({"time_s": np.arange(0.0, 200), "marker": "tick"}),
        ]
    )
    clock = clock_from_pulses(gaze.sync_edges, markers, list(gaze.recorded))
    assert clock.convert(20) == pytest.approx(60, abs=0.002)


@pytest.mark.parametrize("seed", range(8))
def test_blinks_give_30_ms_with_misses_and_false_gaps(seed):
    session = operation(seed)
    match = session.sync()
    assert methods(match) == {"blinks"}
    assert session.worst_error_s(match.clock) < 0.03
    assert 0.0005 < match.clock.segments[0].error_s < 0.03


def test_none_of_100_wrong_pairings_is_accepted():
    sessions = [operation(seed, edges=["none", "both"][seed // 6]) for seed in range(11)]
    pairs = [(a, b) for a in sessions for b in sessions if a is not b][:100]
    for session, other in pairs:
        with pytest.raises(NoMatchError, match="no match"):
            session.sync(eeg_of=other)


def test_blinks_as_regular_as_a_metronome_are_refused():
    time_s = np.arange(5.0, 1800, 4)
    with pytest.raises(NoMatchError, match="do not match"):
        clock_from_blinks(Intervals(np.add.outer(time_s, [-0.1, 0.1])), time_s + 30, [(0, 1800)])


def test_time_lost_without_a_mark_is_refused():
    session = operation(0)
    jumped_s = session.eeg_blinks_s - 1.5 * (session.eeg_blinks_s > 1200)
    with pytest.raises(NoMatchError, match="two offsets"):
        replace(session, eeg_blinks_s=jumped_s).sync()


@pytest.mark.parametrize("edges", EDGES)
def test_a_missed_opening_needs_blinks_or_a_rough_point(edges):
    late = operation(2, edges=edges, offset_s=-33.0)
    assert methods(late.sync()) == {"pulses"}
    assert late.worst_error_s(late.sync().clock) < 0.005
    blind = replace(late, eeg_blinks_s=np.empty(0))
    with pytest.raises(NoMatchError, match="which of the repeating pulses"):
        blind.sync()
    match = blind.sync(([500.0], [blind.true_eeg_s(500.0) + 0.4]))
    assert blind.worst_error_s(match.clock) < 0.005
    # With one edge marked, only the point says which, so no error can be claimed.
    assert np.isnan(match.clock.segments[0].error_s) == (edges != "both")


@pytest.mark.parametrize("edges", EDGES)
def test_lost_or_stray_markers_never_slip_a_period(edges):
    errors_s = []
    for seed in range(40):
        offset_s = [30.0, -1.0, -2.0, -15.0][seed % 4]
        session = operation(seed, 300, edges=edges, blinks_per_min=0, offset_s=offset_s)
        kept = session.eeg.markers.sample(frac=0.8, random_state=seed).query("time_s < 200")
        stray = pd.DataFrame({"time_s": [kept.query("marker == 'M  1'").time_s.min() + 1]})
        kept = pd.concat([kept, stray.assign(marker="M  1")[: int(offset_s < -3)]])
        eeg = replace(session.eeg, markers=kept, runs=(SampleRun(0, 0, 0.0, 200.0),))
        with suppress(NoMatchError):
            errors_s.append(session.worst_error_s(replace(session, eeg=eeg).sync().clock))
    assert len(errors_s) >= 5 and max(errors_s) < 0.005


@pytest.mark.parametrize("other_s", [900, 2700])
def test_pulses_of_a_recording_of_another_length_are_refused(other_s):
    other = operation(1, other_s, edges="rising", blinks_per_min=0)
    with pytest.raises(NoMatchError):
        operation(0, edges="rising", blinks_per_min=0).sync(eeg_of=other)


def test_an_earlier_false_start_of_the_glasses_is_passed_over():
    session = operation(3, edges="rising", blinks_per_min=0, offset_s=200.0)
    false_start = operation(4, 90, edges="rising", offset_s=20.0).eeg.markers
    session = with_markers(session, pd.concat([false_start, session.eeg.markers]))
    assert session.worst_error_s(session.sync().clock) < 0.005


@pytest.mark.parametrize(
    "edges, blinks_per_min, limit_s",
    [("rising", 0, 0.005), ("both", 12, 0.005), ("none", 12, 0.03)],
)
def test_pauses_of_imprecise_length_get_their_own_offsets(edges, blinks_per_min, limit_s):
    pauses = {"gaze_pause": (600, 700, 0.7), "eeg_pause": (1300, 1360, -0.9)}
    session = operation(5, edges=edges, blinks_per_min=blinks_per_min, **pauses)
    clock = session.sync().clock
    assert len(clock.segments) == 3
    assert session.worst_error_s(clock) < limit_s


def test_a_segment_without_evidence_is_left_out():
    session = operation(6, gaze_pause=(1500, 1600, 0.5))
    session = replace(session, gaze_blinks=session.gaze_blinks & Intervals([(0, 1500)]))
    assert session.sync().clock.domain == Intervals([(0, 1500)])


def test_one_point_cannot_overrule_the_pulses_but_two_can():
    session = operation(7, edges="both")
    gaze_s = np.array([100.0, 1500.0])
    eeg_s = session.true_eeg_s(gaze_s) + 10.03
    with pytest.raises(NoMatchError, match=r"10\.0 s from"):
        session.sync((gaze_s[:1], eeg_s[:1]))
    match = session.sync((gaze_s, eeg_s))
    assert methods(match) == {"sync_points"}
    assert match.clock.convert(gaze_s) == pytest.approx(eeg_s)


def test_a_shared_clock_or_a_point_needs_no_look_at_the_eeg():
    session = operation(8)
    gaze, eeg = (
        replace(session.gaze, shared_zero_s=5012.5),
        replace(session.eeg, shared_zero_s=5000),
    )
    for points, method, eeg_s in [(None, "xdf", 112.5), (([0.0], [3.0]), "sync_points", 103)]:
        match = sync_gaze_to_eeg(gaze, session.gaze_blinks, eeg, pytest.fail, points)
        assert methods(match) == {method} and match.clock.convert(100) == pytest.approx(eeg_s)


def test_blinks_are_matched_from_the_signals_themselves(tmp_path):
    eyes = simulate_eyes(200, 0)
    peaks_s = eyes.blinks.bounds_s.mean(axis=1) + 12.3
    eeg = read_eeg(write_eeg(tmp_path / "a.vhdr", duration_s=220, seed=0, blink_times_s=peaks_s))
    blinks = analyse_gaze(eyes.gaze).blinks
    match = sync_gaze_to_eeg(eyes.gaze, blinks, eeg, lambda: eeg_blink_times(eeg))
    assert match.clock.convert([1, 199]) == pytest.approx([13.3, 211.3], abs=0.01)
