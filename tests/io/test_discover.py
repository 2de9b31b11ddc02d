from datetime import datetime

import av
import numpy as np
import pytest
from recording_files import (
    eeg_uv,
    write_brainvision,
    write_edf,
    write_glasses2_segment,
    write_glasses3,
)

from intraop.io.discover import draft_sessions, find_recordings
from intraop.io.sessions import read_sessions
from intraop.io.tables import write_csv


def eeg(path, when="0603113000"):
    return write_brainvision(path, eeg_uv(), markers=[f"New Segment,,1,1,0,2025{when}000000"])


def glasses(folder, created="2025-06-03T09:30:01Z"):
    write_glasses3(folder, created=created, duration=3.0, timezone="Europe/Berlin")
    (folder / "scenevideo.mp4").touch()


def video(path, created=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        file.metadata.update({"creation_time": created} if created else {})
        stream = file.add_stream("mpeg4", rate=1, width=16, height=16)
        for _ in range(20):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), "u1"))))
        file.mux(stream.encode())


def drafted(folder):
    table = draft_sessions(folder, folder)
    return {
        row.pop("session"): {column: cell for column, cell in row.items() if cell}
        for row in table.to_dict("records")
    }


def test_each_kind_is_found_once_with_its_times(tmp_path):
    eeg(tmp_path / "a.vhdr")
    write_edf(tmp_path / "b.edf", eeg_uv())
    (tmp_path / "broken.edf").write_text("?")
    (tmp_path / "._a.vhdr").write_text("?")
    (tmp_path / "e.csv").write_text("Time;Event\n")
    (tmp_path / "notes.csv").write_text("who,what\n")
    (tmp_path / "p.csv").write_text("Op 7\nPhase,Start,End\n")
    write_glasses2_segment(tmp_path / "g2/projects/p/recordings/r", 1, 0)
    glasses(tmp_path / "g3")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = find_recordings(tmp_path)
    assert [(one.kind, one.path.name) for one in found] == [
        ("eeg", "a.vhdr"),
        ("eeg", "b.edf"),
        ("eeg", "broken.edf"),
        ("events", "e.csv"),
        ("phases", "p.csv"),
        ("gaze", "r"),
        ("gaze", "g3"),
    ]
    assert (found[0].start, found[0].duration_s) == (datetime(2025, 6, 3, 11, 30), 4)
    assert (found[1].start, found[1].duration_s) == (datetime(2025, 6, 3, 9, 30), 4)


def test_one_folder_per_operation(tmp_path):
    for name in ("op7", "Smith 2025-06-03"):
        eeg(tmp_path / name / "amp/a.vhdr", when="0101000000")
        glasses(tmp_path / name / "Assistant/x")
        glasses(tmp_path / name / "y")
        for number in (1, 2):
            video(tmp_path / name / f"stack/clip{number}.mp4")
    columns = {"eeg": "amp/a.vhdr", "gaze": "y", "assistant_gaze": "Assistant/x", "video": "stack"}
    assert drafted(tmp_path) == {
        session: {column: f"{folder}/{cell}" for column, cell in columns.items()}
        for session, folder in [("op7", "op7"), ("unnamed_a", "Smith 2025-06-03")]
    }
    write_csv(draft_sessions(tmp_path, tmp_path / "study"), tmp_path / "study/sessions.csv")
    assert all(row.eeg.is_file() for row in read_sessions(tmp_path / "study/sessions.csv")[0])


def test_cards_are_matched_by_overlapping_local_times(tmp_path):
    eeg(tmp_path / "amp/a.vhdr", "0604113000")
    eeg(tmp_path / "amp/b.vhdr")
    glasses(tmp_path / "card/x")
    glasses(tmp_path / "card/y", "2025-06-04T11:30:01Z")
    assert list(drafted(tmp_path).values()) == [
        {"eeg": "amp/a.vhdr"},
        {"eeg": "amp/b.vhdr", "gaze": "card/x"},
        {"gaze": "card/y"},
    ]


def test_a_shared_code_joins_files_in_different_folders(tmp_path):
    (tmp_path / "phases").mkdir()
    for code in ("op1", "op2"):
        write_edf(tmp_path / f"{code}_eeg.edf", eeg_uv())
        (tmp_path / f"phases/{code}.csv").write_text("phase,start,end\n")
    assert drafted(tmp_path) == {
        code: {"eeg": f"{code}_eeg.edf", "phases": f"phases/{code}.csv"} for code in ("op1", "op2")
    }


def test_the_wearers_of_two_glasses_are_not_guessed(tmp_path):
    eeg(tmp_path / "op1/a.vhdr")
    glasses(tmp_path / "op1/x")
    glasses(tmp_path / "op1/y")
    assert list(drafted(tmp_path)) == ["op1", "op1_glasses1", "op1_glasses2"]


def test_lone_recordings_from_different_days_stay_apart(tmp_path):
    eeg(tmp_path / "amp/a.vhdr", "0604113000")
    glasses(tmp_path / "card/x")
    assert len(drafted(tmp_path)) == 2


@pytest.mark.parametrize(("second", "rows"), [("09:30:20", 1), ("13:00:00", 2)])
def test_videos_are_parts_only_if_they_follow_on(tmp_path, second, rows):
    video(tmp_path / "stack/1.mp4", "2025-06-03T09:30:00Z")
    video(tmp_path / "stack/2.mp4", f"2025-06-03T{second}Z")
    assert len(drafted(tmp_path)) == rows
