import numpy as np
import pytest

from intraop.datamodel import Clock, ClockSegment, NoMatchError
from intraop.study.timeline import Timeline


def shift(offset_s, start_s=-np.inf, end_s=np.inf):
    return ClockSegment(offset_s, 0.0, "planted", 0.0, start_s, end_s)


def timeline(links, cuts=None):
    def link(source, target):
        found = links.get((source, target))
        if isinstance(found, Exception):
            raise found
        return Clock(tuple(found)) if found else None

    return Timeline(link, lambda stream: (cuts or {}).get(stream, []))


def test_a_chain_through_the_glasses():
    found = timeline({("gaze", "eeg"): [shift(10)], ("gaze", "video"): [shift(-3)]})
    assert found.clock("video", "eeg").convert([0.0]) == [13]


def test_a_direct_link_wins_over_a_chain():
    links = {("gaze", "eeg"): [shift(10)], ("gaze", "video"): [shift(-3)]}
    assert timeline(links | {("eeg", "video"): [shift(-12)]}).clock("video", "eeg").convert(0) == 12


def test_devices_are_never_assumed_to_start_together():
    with pytest.raises(NoMatchError, match=r"sync_points\.csv"):
        timeline({}).clock("gaze", "eeg")


def test_a_failed_link_gives_its_cause_unless_another_route_works():
    links = {("gaze", "eeg"): NoMatchError("too few blinks"), ("gaze", "video"): [shift(1)]}
    with pytest.raises(NoMatchError, match="too few blinks"):
        timeline(links).clock("gaze", "eeg")
    assert timeline(links | {("eeg", "video"): [shift(5)]}).clock("gaze", "eeg").convert(0) == -4


def test_a_clock_outlives_a_flat_battery():
    found = timeline({("gaze", "eeg"): [shift(10, 0, 60)], ("gaze", "video"): [shift(-3, 3, 60)]})
    assert found.clock("video", "eeg").convert([0.0, 1000.0]).tolist() == [13, 1013]


def test_a_clock_does_not_reach_into_a_piece_that_was_not_matched():
    links = {("gaze", "video"): [shift(5, 0, 60)]}
    paused = timeline(links, {"gaze": [80]}).clock("gaze", "video")
    np.testing.assert_array_equal(paused.convert([70, 90]), [75, np.nan])
    split = timeline(links, {"video": [100]}).clock("video", "gaze")
    np.testing.assert_array_equal(split.convert([99, 101]), [94, np.nan])


def test_a_recorders_pause_stays_unmapped():
    links = {("gaze", "video"): [shift(0, 0, 50), shift(-20, 70, 100)]}
    clock = timeline(links, {"video": [50]}).clock("gaze", "video")
    np.testing.assert_array_equal(clock.convert([49, 60, 71, 500]), [49, np.nan, 51, 480])
