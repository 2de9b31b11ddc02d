import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.alignment.scene_clock import fit_pieces, latencies, session_clock
from intraop.datamodel.clocks import Clock, ClockSegment


def matched(time_s, video_s, seed=0, wrong=0.1):
    """The middle of the 25 Hz frame on screen at each time, some of them far out."""
    rng = np.random.default_rng(seed)
    frame = np.floor(video_s * 25) + rng.integers(-20, 20, len(time_s)) * (
        rng.random(len(time_s)) < wrong
    )
    return pd.DataFrame(
        {"time_s": time_s, "offset_s": (frame + 0.5) / 25 - time_s, "frame_s": 0.04}
    )


def scene_times(duration_s, every=8):
    return np.arange(0, duration_s, every / 24.955)


@given(st.floats(-3000, 3000), st.floats(-300, 300), st.sampled_from([25, 150, 1800]))
def test_the_clock_is_found_well_within_a_frame(offset_s, drift_ppm, duration_s):
    time_s = scene_times(duration_s)
    video_s = offset_s + (1 + drift_ppm / 1e6) * time_s
    (piece,) = fit_pieces(matched(time_s, video_s))
    assert np.abs(piece.offset_s + piece.rate * time_s - video_s).max() < 0.008
    assert piece.error_s < 0.02


def test_equal_frame_rates_leave_the_frame_open_and_the_error_says_so():
    time_s = np.arange(0, 600, 0.4)
    (piece,) = fit_pieces(matched(time_s, time_s + 5.003, wrong=0))
    assert abs(piece.offset_s + piece.rate * 300 - 305.003) < 0.02
    assert piece.error_s == pytest.approx(0.04 / math.sqrt(12), rel=0.1)


@pytest.mark.parametrize("jump_s", [-0.08, 0.12, -14.0])
@pytest.mark.parametrize("at_s", [30, 500])
def test_frames_dropped_within_a_file_give_two_clocks(jump_s, at_s):
    time_s = scene_times(900)
    video_s = 20 + 1.0001 * time_s + jump_s * (time_s > at_s)
    clock = Clock(tuple(fit_pieces(matched(time_s, video_s))))
    miss_s = np.abs(clock.convert(time_s) - video_s)
    assert len(clock.segments) == 2
    assert np.mean(miss_s < 0.01) > 0.99


def test_scattered_matches_give_no_clock():
    time_s = scene_times(300)
    assert fit_pieces(matched(time_s, time_s, wrong=1)) == []


def test_latency_is_counted_from_the_promptest_monitor():
    time_s = scene_times(60)
    prompt = matched(time_s[::4], time_s[::4] + 3.01).assign(monitor=1)
    late = matched(time_s, time_s + 3.01 - 0.13, seed=1).assign(monitor=2)
    glimpsed = matched(time_s[:3], time_s[:3]).assign(monitor=3)
    found = latencies(pd.concat([prompt, late, glimpsed]).assign(stretch=0).sort_values("time_s"))
    assert found[[1, 2]].tolist() == pytest.approx([0, 0.13], abs=0.005)
    assert math.isnan(found[3])


def test_session_time_runs_through_the_recorders_pauses():
    # The glasses start 10 s in. Parts 1 and 2 join directly; 3 follows a pause of 30 s.
    parts = [(0, 100), (100, 200), (200, 300), (300, 400)]
    clock = Clock(
        (
            ClockSegment(10, 0, "video", 0.002, 0, 90),
            ClockSegment(9.996, 0, "video", 0.002, 90.004, 190),
            ClockSegment(-20, 0, "video", 0.002, 220, 300),
        )
    )
    session = session_clock(parts, clock)
    assert session.convert([-1, 50, 150, 250, 350]) == pytest.approx(
        [-1, 50, 150, 280, 380], abs=0.005
    )
    assert [each.method for each in session.segments] == ["reference", "video", "video", "assumed"]
    assert math.isnan(session.segments[-1].error_s)
