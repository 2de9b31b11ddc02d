"""The files that users write, as they write them."""

import re

import pandas as pd
import pytest
from small_study import SETTINGS, edit_sessions, intraop

from intraop import InputError, Study, check_study, init_study


def rows(folder):
    return [session.row for session in Study.load(folder)]


def test_sessions_as_a_spreadsheet_saves_them(folder):
    clean = rows(folder)
    table = pd.read_csv(folder / "sessions.csv").rename(columns=str.title).assign(Remarks="x")
    table["Eeg"] = table["Eeg"].str.replace("/", "\\")
    table.loc[2, "Condition"] = "Control "
    text = table.to_csv(sep=";", index=False, lineterminator="\r\n")
    (folder / "sessions.csv").write_bytes(f"My study;;\r\n\r\n{text};;;\r\n".encode("utf-16"))
    assert rows(folder) == clean
    (folder / "sessions.csv").unlink()
    table.to_excel(folder / "Sessions.xlsx", index=False, startrow=2)
    assert rows(folder) == clean


@pytest.mark.parametrize(
    "cells, message",
    [
        ({"eeg": "op1/../op0/eeg.vhdr"}, "one recording is listed twice, in rows 2 and 3"),
        ({"eeg": "op0/eeg.eeg"}, "one recording is listed twice, in rows 2 and 3"),
        ({"gaze": "op0/glasses/gazedata.gz"}, "one recording is listed twice, in rows 2 and 3"),
        ({"condition": "CONTROL"}, "rows 2 and 3 are both 'control' in pair '0'"),
        ({"condition": "asisted"}, "row 3: no other session.*Did you mean 'assisted'"),
        ({"order": "second"}, "row 3: 'order' is 'second'"),
        ({"assistive_monitor": "0"}, "row 3: 'assistive_monitor' is 0"),
        ({"gaze_to_scene_s": "60"}, "row 3: 'gaze_to_scene_s' is 60. Give seconds"),
        ({"phases_clock": "glasses"}, "row 3: 'phases_clock' is 'glasses'"),
        ({"surgon": "A"}, "Did you mean 'surgeon'"),
    ],
)
def test_a_faulty_row_is_refused(folder, cells, message):
    edit_sessions(folder, "op1", **cells)
    with pytest.raises(InputError, match=message):
        Study.load(folder)


@pytest.mark.parametrize(
    "text, message",
    [
        ("[eeg]\nclaen = false", "'eeg.claen' is unknown. Did you mean 'clean'"),
        ("clean = false", r"Put 'clean' under \[eeg\]"),
        ('[eeg]\nprotocol = "published"', "above the first"),
        ('protocol = "paper"', "'protocol' is 'paper'"),
        ("[design]\nreference = control", "not valid TOML.*line 2"),
        ('[design]\nprimary = [{metrik = "tar"}]', "Did you mean 'metric'"),
    ],
)
def test_a_faulty_setting_is_refused_with_advice(folder, text, message):
    (folder / "study.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Study.load(folder)


def test_settings_as_notepad_saves_them(folder):
    (folder / "study.toml").unlink()
    (folder / "Study.toml.txt").write_bytes(SETTINGS.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Study.load(folder).settings.eeg.clean is False


def test_check_lists_every_problem_at_once_and_writes_nothing(folder):
    assert not check_study(folder).problems
    (folder / "bad.csv").write_text("phase,start_s,end_s\nearly,50,10\n")
    edit_sessions(folder, "op0", phases="bad.csv", gaze="nowhere")
    edit_sessions(folder, "op3", condition="control")
    (folder / "op4" / "eeg.eeg").unlink()
    with (folder / "decisions" / "sync_points.csv").open("a") as file:
        file.write("op55,gaze,1,eeg,2\n")
    before = set(folder.rglob("*"))
    done = intraop("check", folder)
    assert done.returncode == 1
    for expected in ("both 'control'", "Did you mean 'op5'", "op0, gaze", "bad.csv", "op4, eeg"):
        assert expected in done.stdout
    assert "Problems: 5." in done.stdout
    assert set(folder.rglob("*")) == before


def test_init_drafts_a_study_that_loads_and_replaces_nothing(folder, tmp_path):
    init_study(tmp_path / "new", folder)
    found = [row for row in rows(tmp_path / "new") if row.eeg]
    assert [(row.eeg.parent.name, row.gaze.parent.name) for row in found] == [
        (f"op{number}",) * 2 for number in range(6)
    ]
    with pytest.raises(InputError, match="started already"):
        init_study(tmp_path / "new", folder)


@pytest.mark.parametrize("name", ["surg_tlx.csv.csv", "decisions/channel.csv", "Utility.xls"])
def test_a_table_that_would_be_passed_over_is_refused(folder, name):
    (folder / name).write_text("")
    with pytest.raises(InputError, match="it is not read"):
        Study.load(folder)


@pytest.mark.parametrize(
    "cells, file, text, message",
    [
        ({"phases_clock": "video"}, "notes", "", "not on one clock"),
        ({"events": "e.csv", "events_clock": "video"}, "e.csv", "time_s,event\n", "one clock"),
        ({"prediction": "p.csv"}, "p.csv", "time_s,x_px,y_px\n0,1,1\n", "Add the video"),
        ({}, "decisions/sync_points.csv", "op0,gaze,5,eeg,5000\n", "outside its recording"),
        ({"phases": "m.csv"}, "m.csv", "phase,start,end\na,0.1,0.5\nb,0.5,1.3\n", "ends by 1.3 s"),
        ({}, "utility.csv", "session,phase,rating\nop0,erly,3\n", "not among"),
    ],
)
def test_check_foresees_what_a_run_would_fail_on(folder, cells, file, text, message):
    (folder / "study.toml").write_text(SETTINGS + "[utility]\nscale = [1, 5]\n")
    with (folder / file).open("a") as opened:
        opened.write(text)
    edit_sessions(folder, "op0", **cells)
    assert [message in str(problem) for problem in check_study(folder).problems] == [True]
    assert Study.load(folder)["op0"].result().problems


def test_every_faulty_row_of_a_table_is_listed(folder):
    with (folder / "decisions" / "sync_points.csv").open("a") as file:
        file.write("op0,glasses,1,eeg,2\nop1,gaze,50,eeg,57\nop9,gaze,1,eeg,2\nop2,gaze,?,eeg,2\n")
    with pytest.raises(InputError) as refusal:
        Study.load(folder)
    assert sorted(map(int, re.findall(r"row (\d+):", str(refusal.value)))) == [8, 10, 11]


def test_init_keeps_the_labs_own_numbers_and_invents_none(folder, tmp_path):
    names = ["2026-03-11 op07", "Case 3 lap chole", "Smith", "op 2026-03-12"]
    (tmp_path / "cards").mkdir()
    for number, name in enumerate(names):
        (folder / f"op{number}").rename(tmp_path / "cards" / name)
    draft = init_study(tmp_path / "new", tmp_path / "cards")
    assert sorted(draft["session"]) == ["Case 3", "op07", "unnamed_a", "unnamed_b"]
