from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from intraop.datamodel import Intervals
from intraop.io.gaze import read_gaze
from intraop.simulate.eyes import simulate_eyes
from intraop.simulate.glasses import write_glasses2, write_glasses3


@pytest.mark.parametrize(
    "write, pauses", [(write_glasses3, Intervals()), (write_glasses2, Intervals([(12, 15)]))]
)
def test_what_is_written_is_read_back(tmp_path, write, pauses):
    gaze = simulate_eyes(30, 0, pauses=pauses).gaze
    gaze.samples.loc[500:600, "pupil_left_mm"] = np.nan
    gaze = replace(gaze, events=pd.DataFrame({"time_s": [4.0], "event": ['say "clip"']}))
    videos = np.atleast_1d(write(gaze, tmp_path)).tolist()
    for video in videos:
        video.write_bytes(b"video")
    read = read_gaze(tmp_path)
    for table in ("samples", "gyroscope", "sync_edges"):
        pd.testing.assert_frame_equal(getattr(read, table), getattr(gaze, table), atol=0.01, rtol=0)
    assert read.events.event.tolist() == ['say "clip"']
    assert read.camera.distortion == pytest.approx(gaze.camera.distortion)
    assert [segment.scene_video for segment in read.segments] == videos
    assert [s.scene_zero_s for s in read.segments] == [s.scene_zero_s for s in gaze.segments]


def test_glasses3_cannot_pause(tmp_path):
    with pytest.raises(ValueError, match="one segment"):
        write_glasses3(simulate_eyes(5, 0, pauses=Intervals([(2, 3)])).gaze, tmp_path)


def test_the_pulses_are_those_of_real_glasses(data):
    real = read_gaze(data / "gaze/g3-streams").sync_edges
    pd.testing.assert_frame_equal(simulate_eyes(65, 0).gaze.sync_edges, real, atol=0.012, rtol=0)
