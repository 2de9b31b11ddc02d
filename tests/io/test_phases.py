import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.phases import PhaseSettings
from intraop.io.events import read_events
from intraop.io.phases import phases_from_markers, read_phases
from intraop.io.tracks import read_track

ROWS = [("Calot", 2, 61), ("Clipping", 61, 90), ("Calot", 100, 130)]
TRUTH = [("Calot", [(2, 61), (100, 130)]), ("Clipping", [(61, 90)])]
SWITCHES = [
    (t, name, word) for name, *ends in ROWS for t, word in zip(ends, ("START", "STOP"), strict=True)
]


def found(phases):
    return [(name, list(intervals)) for name, intervals in phases.intervals.items()]


def written(tmp_path, text, name="phases.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def eaf(origin_ms=0, tiers=("Phases", "Speech")):
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{1000 * at_s - origin_ms}"/>'
        for n, (at_s, *_) in enumerate(SWITCHES)
    )
    annotations = [
        f"<ANNOTATION><ALIGNABLE_ANNOTATION "
        f'TIME_SLOT_REF1="t{2 * n}" TIME_SLOT_REF2="t{2 * n + 1}">'
        f"<ANNOTATION_VALUE>{name}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
        for n, (name, *_) in enumerate(ROWS)
    ]
    return (
        f'<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR TIME_ORIGIN="{origin_ms}"/></HEADER>'
        f'<TIME_ORDER>{slots}</TIME_ORDER><TIER TIER_ID="{tiers[1]}">{annotations[1]}</TIER>'
        f'<TIER TIER_ID="{tiers[0]}">{"".join(annotations)}</TIER></ANNOTATION_DOCUMENT>'
    )


def boris_project(offset_s=0):
    kinds = {"Calot": "State event", "Clipping": "State event", "Bleed": "Point event"}
    events = [
        [at_s + offset_s, "", name, "", ""] for at_s, name, _ in [*SWITCHES, (5, "Bleed", "")]
    ]
    behaviours = {n: {"code": code, "type": kind} for n, (code, kind) in enumerate(kinds.items())}
    observation = {"events": events, "time offset": offset_s}
    return json.dumps({"behaviors_conf": behaviours, "observations": {"op": observation}})


def by_frame(rate_hz, step):
    frames = ((f, name) for name, a, b in ROWS for f in range(a * rate_hz, b * rate_hz, step))
    return "".join(f"{frame}\t{name}\n" for frame, name in frames)


FILES = {
    "plain.csv": "phase,start_s,end_s\nCalot,2,61\nClipping,61,90\nCalot,100,130\n",
    "typed.csv": "Operation 7\n\nPhase;Start;End;Remark\nCalot ;00:01:40;0:02:10\n;;;ok\n"
    "Clipping;00:01:01;90,0;a, b\nCalot;2 s;1 min 1 s\n",
    "minutes.csv": "Phase,Start (mm:ss),End (mm:ss)\nCalot,0:02,1:01\nClipping,1:01,1:30\n"
    "CALOT,1:40,2:10",
    "milliseconds.tsv": "Name\tBegin (ms)\tEnd (ms)\nCalot\t2000\t61000\nClipping\t61000\t90000\n"
    "Calot\t100000\t130000",
    "bids.tsv": "onset\tduration\ttrial_type\n2\t59\tCalot\n61\t29\tClipping\n100\t30\tCalot\n",
    "video01-phase.txt": "Frame\tPhase\n" + by_frame(25, 1),
    "headless.txt": by_frame(25, 25),
    "aggregated.csv": "Observation id,Time offset (s),Subject,Behavior,Behavior type,Start (s),"
    "Stop (s),Duration (s)\nop,10,,Bleed,POINT,15,15,NA\n"
    + "".join(f"op,10,,{name},STATE,{a + 10},{b + 10},{b - a}\n" for name, a, b in ROWS),
    "tabular.tsv": "Observation id\top\n\nTime offset (s)\t10.0\n\n"
    "Time\tSubject\tBehavior\tStatus\n"
    + "".join(f"{at_s + 10}\t\t{name}\t{word}\n" for at_s, name, word in SWITCHES),
    "project.boris": boris_project(10),
    "origin.eaf": eaf(1500),
}


@pytest.mark.parametrize("name", FILES)
def test_every_source_gives_the_same_intervals(tmp_path, name):
    assert found(read_phases(written(tmp_path, FILES[name], name))) == TRUTH


def workbook(path, rows, number_format=None):
    book = openpyxl.Workbook()
    for row in [["Operation 7"], [], ["Phase", "Start", "End"], *rows]:
        book.active.append(row)
    if number_format:
        book.active["C4"].number_format = number_format
    book.save(path)
    return path


def test_time_cells(tmp_path):
    rows = [
        (n, datetime.time(0, a // 60, a % 60), datetime.timedelta(seconds=b)) for n, a, b in ROWS
    ]
    assert found(read_phases(workbook(tmp_path / "a.xlsx", rows))) == TRUTH
    workbook(tmp_path / "a.xlsx", [("Calot", 0, datetime.time(12, 30))], "h:mm")
    with pytest.raises(InputError, match=r"row 4: .*'Calot' is '12:30'"):
        read_phases(tmp_path / "a.xlsx")


@given(st.integers(1000, 24 * 3600 * 1000), st.sampled_from(".,"))
def test_a_clock_time_equals_its_seconds(tmp_path_factory, ms, mark):
    typed = f"{ms // 3600_000}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"
    path = written(tmp_path_factory.getbasetemp(), f"phase;start;end\na;0;{typed}")
    assert read_phases(path).rows.end_s[0] == pytest.approx(ms / 1000, abs=1e-9)


def test_aliases_and_frame_rate(tmp_path):
    path = written(tmp_path, "Frame Phase\n" + by_frame(30, 1).upper().replace("\t", " "), "a.txt")
    phases = read_phases(path, aliases={"Calot": [], "Clips": ["clipping"]}, frame_rate_hz=30)
    assert found(phases) == [TRUTH[0], ("Clips", [(61, 90)])]
    with pytest.raises(ValidationError, match="both"):
        PhaseSettings(aliases={"a": ["x"], "b": ["X"]})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Clipping,90,70", "row 3: phase 'Clipping' ends at 70 s, before it starts"),
        ("Clipping,90,", "row 3: phase 'Clipping' has no end"),
        ("Clipping,,90", "row 3: phase 'Clipping' has no start"),
        ("Clipping,50,90", r"row 3: phase 'Clipping' .* overlaps 'Calot' \(row 2\)"),
        ("Clipping,70,12:30", "row 3: .*'Clipping' is '12:30', which may be hours and minutes"),
        ("Clipping,70,1:75:00", "row 3: .*'Clipping' is '1:75:00'"),
        ("Clipping,70,9:30:00 AM", "row 3: .*'Clipping' is '9:30:00 AM'"),
        ("Clipping,70,soon", "row 3: .*'Clipping' is 'soon'"),
        ("Clipping,70,5400000", "row 3: phase 'Clipping' lies past the limit"),
        (",70,90", "row 3: the phase has no name"),
    ],
)
def test_faults_name_the_row_and_phase(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        read_phases(written(tmp_path, f"phase,start_s,end_s\nCalot,0,60\n{row}\n"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "phase,start\nCalot,0\nClipping,60", "row 2: phase 'Calot' has no end"),
        ("a.txt", "Frame\tPhase\n0\tCalot\n900\tClipping", "row 3: phase 'Clipping' has no end"),
        ("a.tsv", FILES["tabular.tsv"].rsplit("\n", 2)[0], "row 10: phase 'Calot' has no end"),
        (
            "a.csv",
            FILES["aggregated.csv"] + "op2,0,,Calot,STATE,500,600,100",
            "several observations",
        ),
        ("a.csv", "phase,start,end\nCalot,0,0.000706", "fractions of a day"),
        ("a.eaf", eaf(tiers=("Steps", "Speech")), "one of: 'Speech', 'Steps'"),
    ],
)
def test_unclear_files_are_refused(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_phases(written(tmp_path, text, name))


def test_a_tier_can_be_picked(tmp_path):
    path = written(tmp_path, eaf(tiers=("Steps", "Speech")), "a.eaf")
    assert found(read_phases(path, tier="steps")) == TRUTH


def test_a_phase_outside_every_recording_is_named(tmp_path):
    phases = read_phases(written(tmp_path, FILES["plain.csv"]))
    phases.require_within(Intervals([(0, 101)]))
    with pytest.raises(InputError, match=r"^row 3: phase 'Clipping' .* outside every recording"):
        phases.require_within(Intervals([(0, 61), (95, 200)]))


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (
            [
                "Calot start",
                "calot_END",
                "Start: Clipping",
                "Clipping/stop",
                "Calot begin",
                "end Calot",
            ],
            {},
        ),
        (
            ["S  1", "S  2", "R 1", "S  3", "S  1", "S  2"],
            {"Calot": ("s1", "Stimulus/S  2"), "Clipping": ("R1", "S3")},
        ),
        (["1", "0", "2", "0", "1", "0"], {"Calot": ("1", "0"), "Clipping": ("2", "0")}),
        (["1", "1", "2", "2", "1", "1"], {"Calot": ("1", "1"), "Clipping": ("2", "2")}),
        (["1", "other", "2", "3", "1", "2x"], {"Calot": ("1", "2"), "Clipping": ("2", "3")}),
    ],
)
def test_markers(labels, names):
    markers = pd.DataFrame({"time_s": [at_s for at_s, *_ in SWITCHES], "marker": labels})
    if "2x" in labels:
        assert found(phases_from_markers(markers[:4], names)) == [("Calot", [(2, 61)]), TRUTH[1]]
        with pytest.raises(InputError, match="row 5: phase 'Calot' has no end"):
            phases_from_markers(markers, names)
    else:
        assert found(phases_from_markers(markers, names)) == TRUTH


def test_real_cholec80_labels(data):
    for path in sorted((data / "surgery/cholec80_phases").glob("*.txt"))[::8]:
        frames, labels = np.loadtxt(path, dtype=int).T
        for name, intervals in read_phases(path).intervals.items():
            np.testing.assert_array_equal(intervals.contains(frames / 25), labels == int(name))
            assert intervals.total_s == (labels == int(name)).sum()


def test_events(tmp_path):
    text = "Notes\nTime;Event\n00:01:01;Instruction\n\n2,5;instruction \n"
    assert read_events(written(tmp_path, text)).to_numpy().tolist() == [
        [2.5, "Instruction"],
        [61, "Instruction"],
    ]
    assert read_events(written(tmp_path, FILES["tabular.tsv"])).time_s.tolist() == [2, 61, 100]
    assert read_events(written(tmp_path, "time_s,event\n")).empty


def test_tracks(tmp_path):
    text = "time_s,x_px,y_px,status\n0.08,5,,Lost\n0.04,3,4,on_screen\n,1,1,\n0.04,3,4,on_screen\n"
    track = read_track(written(tmp_path, text))
    np.testing.assert_array_equal(track.iloc[:, :3], [(0.04, 3, 4), (0.08, np.nan, np.nan)])
    assert track.status.tolist() == ["on_screen", "lost"]
    for text, cause in [
        ("time_s,x_px,y_px\n0,1,1\n0,2,2\n", "row 3: .* another point"),
        ("time_s,x,y\n0,0.5,0.5\n", "fractions of the image"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_track(written(tmp_path, text))
