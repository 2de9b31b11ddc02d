import gc
import logging
import shutil

import numpy as np
import pandas as pd
import pytest
from small_study import GLASSES_START_S, SETTINGS, edit_sessions, write_session

import intraop
from intraop import InputError, Intervals, Study
from intraop.simulate import write_eeg
from intraop.study.steps import Step

EEG = ["tar", "ei", "oa"]
GAZE = ["ipa", "pupil_mm", "blink_rate"]


def metrics(folder, session="op0"):
    return Study.load(folder)[session].metrics().set_index(["phase", "metric"])


def of(table, names):
    return table[table.index.get_level_values("metric").isin(names)]


def test_phases_reach_the_glasses_through_the_sync_point(folder):
    session = Study.load(folder)["op0"]
    assert session.phases("gaze")["early"] == Intervals([(10 - GLASSES_START_S, 43)])
    sync = session.sync().set_index("stream")
    assert sync.loc["gaze", ["method", "offset_s"]].tolist() == ["sync_points", GLASSES_START_S]
    pupil_mm = session.gaze_analysis().pupils.query("3 <= time_s < 43")["mean_mm"].mean()
    assert metrics(folder).loc[("early", "pupil_mm"), "value"] == pytest.approx(pupil_mm)


def test_rows_follow_the_phases_order_in_time(folder):
    (folder / "phases.csv").write_text("phase,start_s,end_s\na,60,90\nz,10,30\nm,30,50\nz,50,60\n")
    found = metrics(folder)
    assert list(found.index.unique("phase")) == ["z", "m", "a"]
    assert found.loc[("z", "tar"), "valid_s"] == pytest.approx(30, abs=0.1)


def test_devices_that_cannot_be_synced_are_not_assumed_to_start_together(folder):
    before = metrics(folder)
    (folder / "decisions" / "sync_points.csv").unlink()
    after = metrics(folder)
    pd.testing.assert_frame_equal(of(after, EEG), of(before, EEG))
    assert of(after, GAZE)["value"].isna().all()
    assert of(after, GAZE)["note"].str.contains("sync_points.csv").all()


@pytest.mark.parametrize("clock", ["eeg", "gaze"])
@pytest.mark.parametrize("flat, own, other", [("eeg_s", EEG, GAZE), ("gaze_s", GAZE, EEG)])
def test_a_flat_battery_empties_only_its_own_later_metrics(folder, clock, flat, own, other):
    (folder / "study.toml").write_text(SETTINGS.replace('phases = "eeg"', f'phases = "{clock}"'))
    (folder / "phases.csv").write_text("phase,start_s,end_s\nearly,10,35\nlate,60,90\n")
    before = metrics(folder)
    write_session(folder / "short", "op0", 0, **{flat: 45})
    column = flat.removesuffix("_s")
    edit_sessions(folder, "op0", **{column: f"short/op0/{'eeg.vhdr' if own is EEG else 'glasses'}"})
    after = metrics(folder)
    pd.testing.assert_frame_equal(of(after, other), of(before, other))
    assert of(after, own).loc["early", "value"].notna().all()
    assert of(after, own).loc["late", "value"].isna().all()
    assert of(after, own).loc["late", "note"].str.contains("ended before this phase").all()


@pytest.mark.parametrize("kept, dropped, names", [("eeg", "gaze", EEG), ("gaze", "eeg", GAZE)])
@pytest.mark.parametrize("phases", ["phases.csv", ""])
def test_adding_a_stream_changes_no_other(folder, kept, dropped, names, phases):
    (folder / "study.toml").write_text(SETTINGS.replace('phases = "eeg"', f'phases = "{kept}"'))
    edit_sessions(folder, phases=phases)
    both = metrics(folder)
    edit_sessions(folder, **{dropped: ""})
    shutil.rmtree(folder / ".cache")
    pd.testing.assert_frame_equal(of(metrics(folder), names), of(both, names), check_exact=True)


def test_a_phase_that_a_recording_covers_in_part_says_so(folder):
    write_session(folder, "op0", 0, gaze_s=68)
    assert "covers 50% of this phase" in metrics(folder).loc[("late", "pupil_mm"), "note"]


def test_the_phases_clock_must_be_stated(folder):
    (folder / "study.toml").write_text("")
    with pytest.raises(InputError, match=r"\[clocks\] phases"):
        metrics(folder)


def test_phases_typed_on_a_video_that_is_not_in_the_study(folder):
    edit_sessions(folder, "op0", gaze="", phases_clock="Video")
    assert metrics(folder)["value"].isna().all()
    with (folder / "decisions" / "sync_points.csv").open("a") as file:
        file.write("op0,video,00:01:00,eeg,58\n")
    assert Study.load(folder)["op0"].phases("eeg")["early"] == Intervals([(8, 48)])
    assert metrics(folder)["value"].notna().all()


def test_a_phase_outside_every_recording_is_refused_by_row(folder):
    (folder / "phases.csv").write_text("phase,start_s,end_s\nearly,10,50\nlate,5500,9500\n")
    with pytest.raises(InputError, match=r"phases\.csv: row 3: phase 'late'"):
        metrics(folder)


def test_phases_from_eeg_markers(folder):
    markers = pd.DataFrame({"time_s": [12.0, 40.0], "marker": ["S  1", "S  2"]})
    write_eeg(folder / "op0" / "eeg.vhdr", duration_s=100, seed=0, markers=markers)
    edit_sessions(folder, "op0", phases="markers")
    (folder / "study.toml").write_text('[phases.markers]\ncalot = ["S 1", "S 2"]\n')
    assert Study.load(folder)["op0"].phases("gaze") == {"calot": Intervals([(5, 33)])}


def test_instructions_are_counted_on_their_own_clock(folder):
    events = "time_s,event\n2,Instruction\n4,instruction left\n20,bleeding\n44,instruction\n"
    (folder / "events.csv").write_text(events)
    edit_sessions(folder, "op0", events="events.csv", events_clock="gaze")
    found = metrics(folder)["value"]  # the phases are 3-43 s and 48-88 s on the glasses
    assert found.xs("instructions", level="metric").tolist() == [1, 0]
    assert found["early", "instruction_rate"] == pytest.approx(1.5)


def test_events_by_other_names_are_not_guessed_at(folder):
    (folder / "events.csv").write_text("time_s,event\n20,zoom in\n30,bleeding\n")
    edit_sessions(folder, "op0", events="events.csv")
    row = metrics(folder).loc["early", "instructions"]
    assert np.isnan(row["value"])
    assert "[events] instructions" in row["note"]
    (folder / "study.toml").write_text(SETTINGS + '[events]\ninstructions = ["Zoom*"]\n')
    assert metrics(folder).loc[("early", "instructions"), "value"] == 1


def test_a_users_own_metric_is_compared_like_any_other(folder):
    study = Study.load(folder)
    study.add_metric("length_s", lambda eeg, within: within.total_s, stream="eeg", unit="s")
    row = study.compare().set_index(["metric", "phase"]).loc["length_s", "late"]
    assert row[["n_pairs", "mean_reference", "unit"]].tolist() == [3, pytest.approx(40), "s"]
    with pytest.raises(InputError, match="built-in"):
        study.add_metric("TAR", min, stream="eeg")


def test_settings_a_then_b_then_a(folder):
    first = metrics(folder)
    (folder / "study.toml").write_text(SETTINGS + "[eeg.bands]\ntheta = [5, 8]\n")
    assert metrics(folder).loc[("early", "tar"), "value"] < first.loc[("early", "tar"), "value"]
    (folder / "study.toml").write_text(SETTINGS)
    pd.testing.assert_frame_equal(metrics(folder), first, check_exact=True)


@pytest.mark.parametrize(
    "file, text, expected",
    [
        ("notes.txt", "", set()),
        ("phases.csv", "last,95,99\n", {"eeg_measures", "gaze_measures"}),
        ("decisions/sync_points.csv", "op0,gaze,80,eeg,87.01\n", {"eeg_match", "gaze_measures"}),
        ("decisions/sync_points.csv", "op1,gaze,80,eeg,87.01\n", set()),
        (
            "decisions/channels.csv",
            "session,channel,action\nop0,C3,remove\n",
            {"cleaned_eeg", "eeg_measures"},
        ),
        (
            "study.toml",
            "[gaze]\nsaccade_deg_s = 40\n",
            {"gaze_analysis", "blinks", "gaze_measures"},
        ),
    ],
)
def test_a_change_reruns_just_the_steps_that_depend_on_it(folder, caplog, file, text, expected):
    metrics(folder)
    with (folder / file).open("a") as opened:
        opened.write(text)
    with caplog.at_level(logging.INFO, "intraop"):
        metrics(folder)
    computed = {message.split(":")[0] for message in caplog.messages}
    assert {step for step in computed if not step.startswith("files/")} == expected


def test_one_recording_alone_gives_the_studys_rows(folder):
    settings = Study.load(folder).settings
    alone = intraop.eeg_metrics(folder / "op0" / "eeg.vhdr", folder / "phases.csv", settings)
    assert alone["value"].tolist() == of(metrics(folder), EEG)["value"].tolist()


def test_events_typed_as_times_of_day_are_not_counted_as_none(folder):
    (folder / "events.csv").write_text("time_s,event\n10:15:20,instruction\n")
    edit_sessions(folder, "op0", events="events.csv")
    row = metrics(folder).loc["early", "instructions"]
    assert np.isnan(row["value"])
    assert "not times of day" in row["note"]
    (folder / "study.toml").write_text(SETTINGS + '[events]\ninstructions = ["instrution"]\n')
    with pytest.raises(InputError, match="no session's events have"):
        Study.load(folder)


def test_an_overruled_component_applies_to_the_loaded_study(folder):
    (folder / "study.toml").write_text('[clocks]\nphases = "eeg"\n')
    session = Study.load(folder)["op0"]
    assert not session.cleaned_eeg().quality.components[0].removed
    session.overrule_component(1, "remove")
    assert session.cleaned_eeg().quality.components[0].removed


def test_contradictory_sync_points_are_a_failure(folder):
    with (folder / "decisions" / "sync_points.csv").open("a") as file:
        file.write("op0,gaze,3,video,10\nop0,eeg,40,video,10\nop1,gaze,3,video,10\n")
        file.write("op1,eeg,10.2,video,10\n")
    study = Study.load(folder)
    assert "is 30.0 s from" in study["op0"].result().problems[0].reason
    assert not study["op1"].result().problems


def test_text_quoted_from_a_refused_table_is_not_shareable(folder):
    (folder / "events.csv").write_text("time_s,event\nca. 30,Dr Smith takes over\n")
    edit_sessions(folder, "op0", events="events.csv")
    result = Study.load(folder)["op0"].result()
    (problem,) = result.problems
    assert "Dr Smith" in str(problem)
    assert "row 2" in problem.reason
    assert not any("Smith" in table.to_csv() for table in result.tables.values())


def test_a_finished_session_leaves_no_signals_in_memory(folder):
    def held():
        return sum(isinstance(each, Step) for each in gc.get_objects())

    gc.collect()
    gc.disable()  # in a long run, the collector seldom looks at old objects
    try:
        before = held()
        assert not Study.load(folder)["op0"].result().problems
        assert held() == before
    finally:
        gc.enable()
