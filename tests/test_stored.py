"""What users stored with an earlier release still opens. Never edit the files in stored/."""

from pathlib import Path

import pytest

from intraop import Study
from intraop.io.clocks import read_clocks

STORED = Path(__file__).parent / "stored"


def test_a_study_in_format_1():
    study = Study.load(STORED / "study-1")
    plan = study["op1"].plan
    assert (study.settings.protocol, study.settings.eeg.reference) == ("published", "FCz")
    assert (plan.row.order, plan.row.eeg.name, plan.row.gaze_to_scene_s) == (1, "a.xdf", 0.06)
    assert plan.sync_points[0].other_time_s == 10
    assert plan.eeg_decisions.bad_channels == ("T8",)
    assert dict(plan.eeg_decisions.components[0].weights)["Fp2"] == 0.9
    assert plan.monitor_corners["gaze"]["top_right_x_px"].tolist() == [950]
    assert plan.known_points["gaze"]["x_px"].tolist() == [960]
    assert plan.surg_tlx.weights == (5, 4, 3, 2, 1, 0)
    assert study["op2"].plan.utility == (("calot", 4),)
    clock = read_clocks(study.folder / "decisions", "op1")["assistant_gaze", "eeg"]
    assert clock.convert(1000.0) == pytest.approx(1005.02)
