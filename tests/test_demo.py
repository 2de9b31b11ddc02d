"""The demo recovers what was planted in its simulated recordings."""

from dataclasses import replace

import pandas as pd
import pytest
from small_study import intraop

from intraop import Session, Study
from intraop.affordance import built_in_predictor
from intraop.simulate.filmed_session import ASSISTANT_TRAIL_S, PREDICTION_LEAD_S

PLANTED = {
    "calot": {"tar": -1, "ipa": -1, "pupil_mm": -1, "instructions": -1},
    "dissection": {"tar": -1, "ei": -1, "oa": 1, "sge": -1, "gte": -1, "instructions": -1},
    "all": {"surg_tlx": -1, "surg_tlx_mental": -1, "surg_tlx_physical": -1},
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = intraop("demo", folder)
    assert done.returncode == 0, done.stderr
    return folder


def table(demo, name):
    return pd.read_csv(demo / "results" / f"{name}.csv")


def test_planted_effects_are_found_and_the_null_phase_is_quiet(demo):
    tests = table(demo, "comparisons").set_index(["phase", "metric"])
    assert (tests["n_pairs"] == 8).all()
    for phase, signs in PLANTED.items():
        for metric, sign in signs.items():
            assert tests.loc[(phase, metric), "p_holm"] < 0.05, (phase, metric)
            assert tests.loc[(phase, metric), "difference"] * sign > 0
    assert (tests.loc["preparation", "p_holm"] >= 0.05).all()


def test_every_way_of_syncing_is_used(demo):
    methods = set(table(demo, "sync")["method"])
    assert methods == {"reference", "pulses", "blinks", "sync_points", "video"}


def test_planted_lags_are_recovered_from_the_scene_videos(demo):
    lags = table(demo, "lag_summary").set_index("candidate")[["peak_lag_s", "corrected_lag_s"]]
    for candidate, lag_s in (("tips", -PREDICTION_LEAD_S), ("assistant", ASSISTANT_TRAIL_S)):
        assert lags.loc[candidate].to_numpy().ravel() == pytest.approx([lag_s] * 6, abs=0.0401)


def test_dwell_on_the_second_monitor(demo):
    dwell = table(demo, "metrics").query("metric == 'assistive_dwell'")["value"]
    # The wearer turns to it at 12 s of the video, and the glasses record for 20 s.
    start_s = table(demo, "sync").query("session == 'video2' and stream == 'gaze'")["offset_s"]
    assert dwell.tolist() == [pytest.approx((start_s.item() + 20 - 12) / 20, abs=0.03)]


def test_dwell_needs_two_monitors(demo):
    plan = Study.load(demo)["video1"].plan
    session = Session(replace(plan, row=replace(plan.row, assistive_monitor=1)))
    dwell = session.metrics().query("metric == 'assistive_dwell'").iloc[0]
    assert pd.isna(dwell["value"])
    assert "only 1 monitor" in dwell["note"]


def test_a_users_predictor_gets_its_own_lag(demo):
    class Late:
        name = "late"

        def predict(self, video):
            track = built_in_predictor("tips").predict(video)
            return track.assign(time_s=track["time_s"] + 1)

    profile = Study.load(demo)["video1"].lag_profiles(Late()).query("candidate == 'late'")
    peak_s = profile.query("recurrence_rate == recurrence_rate.max()")["lag_s"].median()
    assert peak_s == pytest.approx(1 - PREDICTION_LEAD_S, abs=0.0401)


def test_the_report_is_whole_and_offline(demo):
    page = (demo / "results" / "report.html").read_text("utf-8")
    titles = "Quality", "Primary outcomes", "SURG-TLX", "Utility", "Mixed models", "Lag profiles"
    for title in (*titles, "Possible confounds", "Without each surgeon in turn", "Annotations"):
        assert f">{title}</h" in page
    assert page.count("<img") == len(list((demo / "results" / "figures").iterdir()))
    assert "http://" not in page
    assert "https://" not in page


def test_the_demo_keeps_out_of_other_peoples_folders(tmp_path):
    (tmp_path / "sessions.csv").write_text("mine")
    assert "holds other files" in intraop("demo", tmp_path).stderr
    assert (tmp_path / "sessions.csv").read_text() == "mine"
