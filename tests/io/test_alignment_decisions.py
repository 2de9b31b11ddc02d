import pytest

from intraop.datamodel.alignment import CORNER_COLUMNS
from intraop.datamodel.errors import InputError
from intraop.io.alignment_decisions import read_known_points, read_monitor_corners

HEADER = f"session,stream,time_s,monitor,{','.join(CORNER_COLUMNS)}\n"
SCREEN = "100,100,500,110,500,330,100,340"


def test_rows_go_to_their_session_and_wearer_in_order_of_time(tmp_path):
    path = tmp_path / "known_points.csv"
    assert read_known_points(path, ["op1"]) == {}
    path.write_text(
        "Session;Stream;Time;X;Y\nOP1;Gaze;9,5;10;20\nop1;gaze;2;1;2\nop1;Assistant gaze;3;5;6\n"
    )
    points = read_known_points(path, ["op1"])
    assert points["op1", "gaze"].to_numpy().tolist() == [[2, 1, 2], [9.5, 10, 20]]
    assert points["op1", "assistant_gaze"]["y_px"].tolist() == [6]


def test_corners_are_read_clockwise(tmp_path):
    path = tmp_path / "monitor_corners.csv"
    path.write_text(f"{HEADER}op1,gaze,12,2,{SCREEN}\n")
    row = read_monitor_corners(path, ["op1"])["op1", "gaze"].iloc[0]
    assert row[["time_s", "monitor", "bottom_left_y_px"]].tolist() == [12, 2, 340]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"op2,gaze,1,1,{SCREEN}", "not in sessions.csv"),
        (f"op1,eeg,1,1,{SCREEN}", "not a pair of glasses"),
        (f"op1,gaze,1,0,{SCREEN}", "from the left"),
        ("op1,gaze,1,1,100,100,500,110,100,340,500,330", "do not go round"),
        ("op1,gaze,1,1,0.1,0.1,0.5,0.1,0.5,0.3,0.1,0.3", "in pixels"),
        ("op1,gaze,1,1,100,100,500,110,500,330,100,", "is empty"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, row, cause):
    (tmp_path / "c.csv").write_text(HEADER + row)
    with pytest.raises(InputError, match=f"row 2: .*{cause}"):
        read_monitor_corners(tmp_path / "c.csv", ["op1"])
