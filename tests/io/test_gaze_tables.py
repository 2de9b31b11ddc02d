import json
import re

import numpy as np
import pandas as pd
import pytest

from intraop.datamodel.errors import InputError
from intraop.io.gaze import check_gaze, exports, read_gaze, table

TIME_S = np.arange(1, 201) / 100
HEAD_DEG_S = 20.0
AZIMUTH_DEG = 20 - HEAD_DEG_S * TIME_S
LOST = np.arange(200) % 40 == 7
TRUE_X = np.where(LOST, np.nan, np.round(960 + 900 * np.tan(np.radians(AZIMUTH_DEG))) / 1920)


def glasses_export(recording="R1", shift_px=0):
    """The wearer holds a target while turning right. The left eye is invalid in sample 3."""
    eyes = pd.DataFrame({"Recording timestamp [ms]": 1000 * TIME_S, "Sensor": "Eye Tracker"})
    eyes["Gaze point X [MCS px]"] = 1920 * TRUE_X + shift_px
    eyes["Gaze point Y [MCS px]"] = np.where(LOST, np.nan, 540)
    eyes["Gaze point 3D X [HUCS mm]"] = -1000 * np.tan(np.radians(AZIMUTH_DEG))
    eyes["Gaze point 3D Y [HUCS mm]"], eyes["Gaze point 3D Z [HUCS mm]"] = 0.0, 1000.0
    eyes["Pupil diameter left [mm]"], eyes["Pupil diameter right [mm]"] = 3.125, 4.25
    eyes["Validity left"] = np.where(np.arange(200) == 3, "Invalid", "Valid")
    motion = eyes.iloc[:, :1].assign(Sensor="Gyroscope")
    motion[[f"Gyro {axis} [°/s]" for axis in "XYZ"]] = [0.0, -HEAD_DEG_S, 0.0]
    events = {"Event": ["RecordingStart", "SyncPortOutHigh", "SyncPortInHigh"]}
    events = pd.DataFrame({"Recording timestamp [ms]": [0, 110, 500], **events})
    rows = pd.concat([motion, eyes, events]).sort_values("Recording timestamp [ms]", kind="stable")
    rows["Recording timestamp [ms]"] = rows["Recording timestamp [ms]"].round().astype(int)
    return rows.assign(**{"Participant name": "Jane Doe", "Recording name": recording})


def saved(rows, path, unit="ms", suffixes=True, **options):
    if unit != "ms":
        rows = rows.assign(**{"Recording timestamp [ms]": rows["Recording timestamp [ms]"] * 1000})
        rows = rows.rename(columns={"Recording timestamp [ms]": f"Recording timestamp [{unit}]"})
    if not suffixes:
        rows = rows.rename(columns=lambda name: re.sub(r" \[.*", "", name))
    if path.suffix == ".xlsx":
        with pd.ExcelWriter(path) as book:
            rows[:300].to_excel(book, sheet_name="1", index=False)
            rows[300:].to_excel(book, sheet_name="2", index=False)
    else:
        rows.to_csv(path, index=False, **{"sep": "\t"} | options)
    return path


FORMS = [
    ("a.tsv", {}),
    ("a.tsv", {"unit": "μs", "decimal": ","}),
    ("a.tsv", {"unit": "μs", "suffixes": False}),
    ("a.tsv", {"suffixes": False, "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
    ("a.txt", {"unit": "μs", "encoding": "utf-16"}),
    ("a.csv", {"unit": "µs", "sep": ";", "decimal": ",", "encoding": "cp1252"}),
    ("a.csv", {"sep": ",", "decimal": ","}),
    ("a.xlsx", {"unit": "μs", "suffixes": False}),
]


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_every_form_of_a_pro_lab_export_gives_the_same_gaze(tmp_path, name, form):
    gaze = read_gaze(saved(glasses_export(), tmp_path / name, **form))
    np.testing.assert_allclose(gaze.samples.time_s, TIME_S)
    np.testing.assert_allclose(gaze.samples.x, TRUE_X)
    np.testing.assert_allclose(gaze.samples.azimuth_deg[~LOST], AZIMUTH_DEG[~LOST], atol=1e-9)
    np.testing.assert_array_equal(gaze.samples.pupil_left_mm[2:5], [3.125, np.nan, 3.125])
    assert gaze.gyroscope.yaw_deg_s.tolist() == [HEAD_DEG_S] * 200
    np.testing.assert_allclose(gaze.sync_edges, [(0.11, 1, 1), (0.5, 1, 0)])
    assert gaze.camera.focal_px[0] == pytest.approx(900, rel=0.01)
    assert "Jane" not in repr(gaze)


@pytest.mark.parametrize("name", ["a.tsv", "a.xlsx"])
def test_the_user_picks_one_of_several_recordings(tmp_path, name, monkeypatch):
    monkeypatch.setattr(exports, "_BLOCK_ROWS", 70)
    path = saved(pd.concat([glasses_export("R1", 96), glasses_export("R2")]), tmp_path / name)
    for wanted in (None, "R3", "Jane Doe"):
        with pytest.raises(InputError, match=r"R1.*R2.*--recording") as refusal:
            read_gaze(path, recording=wanted)
        assert "Jane" not in refusal.value.reason
    np.testing.assert_allclose(read_gaze(path, recording="r2").samples.x, TRUE_X)
    np.testing.assert_allclose(read_gaze(path, recording="Jane Doe/R1").samples.x, TRUE_X + 0.05)


def test_checking_a_large_export_looks_at_both_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "QUICK_BYTES", 0)
    monkeypatch.setattr(exports, "_GLANCE_ROWS", 20)
    assert check_gaze(saved(glasses_export(), tmp_path / "a.tsv")) is None
    with pytest.raises(InputError, match="2 recordings"):
        check_gaze(saved(pd.concat([glasses_export(), glasses_export("R2")]), tmp_path / "a.tsv"))
    (tmp_path / "b.csv").write_text("time_s,left,top\n0,0.5,0.5\n")
    with pytest.raises(InputError, match="needs the columns"):
        check_gaze(tmp_path / "b.csv")


def test_recordings_without_names_are_not_mixed(tmp_path):
    rows = pd.concat([glasses_export(), glasses_export(shift_px=96)])
    for columns in (["Recording name"], ["Recording name", "Event"]):
        with pytest.raises(InputError, match="several recordings"):
            read_gaze(saved(rows.drop(columns=columns), tmp_path / "a.tsv"))


def test_an_export_ending_in_half_a_line(tmp_path):
    path = saved(glasses_export(), tmp_path / "a.tsv")
    path.write_text(path.read_text().rsplit("\t540", 1)[0][:-3])
    np.testing.assert_allclose(read_gaze(path).samples.x, TRUE_X[:-1])


def test_the_real_screen_export_in_other_forms(data, tmp_path):
    source = data / "gaze/prolab/ivt_fixation_300hz.tsv"
    rows = pd.read_csv(source, sep="\t", decimal=",")
    eyes, clean = rows[rows.Sensor == "Eye Tracker"], read_gaze(source).samples
    np.testing.assert_allclose(clean.time_s, eyes["Recording timestamp [ms]"] / 1000)
    np.testing.assert_allclose(clean.y, eyes["Gaze point Y [DACS px]"] / 1080)
    # The tracker's own gaze directions are an independent measure of the angles.
    across = (
        eyes["Gaze direction left X [DACS norm]"] + eyes["Gaze direction right X [DACS norm]"]
    ) / 2
    own_deg = np.degrees(np.arcsin(across.to_numpy()))
    assert np.nanmedian(np.abs(own_deg - clean.azimuth_deg)) < 1  # the head moved by about 1 cm
    moves = pd.DataFrame({"own": own_deg, "ours": clean.azimuth_deg}).diff(30).query("abs(own) > 3")
    assert (moves.ours / moves.own).median() == pytest.approx(1, abs=0.03)
    for form in ({"suffixes": False}, {"unit": "μs", "suffixes": False, "decimal": ","}):
        pd.testing.assert_frame_equal(
            read_gaze(saved(rows, tmp_path / "a.tsv", **form)).samples, clean
        )
    with pytest.raises(InputError, match="no 'Gaze point X'"):
        read_gaze(data / "gaze/prolab-glasses-excerpt")


def test_thousands_separators_in_an_export_are_refused(tmp_path):
    rows = glasses_export().assign(
        **{"Recording media width": "1,920", "Recording media height": "1,080"}
    )
    with pytest.raises(InputError, match="thousands separators"):
        read_gaze(saved(rows, tmp_path / "a.tsv"))


def test_the_real_pupil_invisible_export(data):
    rows = pd.read_csv(data / "gaze/pupil-invisible/gaze.csv")
    gaze = read_gaze(data / "gaze/pupil-invisible")
    time_s = (rows["timestamp [ns]"] - 1685088812484000000) / 1e9
    np.testing.assert_allclose(gaze.samples.time_s, time_s, atol=1e-6)
    np.testing.assert_allclose(
        gaze.samples.x, rows["gaze x [px]"].where(rows["blink id"].isna()) / 1088
    )
    assert gaze.camera.size_px == (1088, 1080) and "rx7vp" not in repr(gaze)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_neon_export(tmp_path, sign):
    zero_ns = 1_750_000_000 * 10**9
    stamps = {"timestamp [ns]": zero_ns + (TIME_S * 1e9).astype(int)}
    files = {
        "gaze": {"gaze x [px]": 400, "gaze y [px]": 900, "worn": np.where(LOST, 0, 1.0)}
        | {"azimuth [deg]": AZIMUTH_DEG, "elevation [deg]": 0.0},
        "3d_eye_states": {"pupil diameter left [mm]": 3 + TIME_S, "pupil diameter right [mm]": 4},
        "imu": {"gyro x [deg/s]": 0, "gyro y [deg/s]": 0, "gyro z [deg/s]": -sign * HEAD_DEG_S},
        "world_timestamps": {},
    }
    for name, columns in files.items():
        pd.DataFrame(stamps | columns).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "events.csv").write_text("recording id,timestamp [ns],name,type\n")
    (tmp_path / "info.json").write_text(
        json.dumps({"start_time": zero_ns, "module_serial_number": "1"})
    )
    (tmp_path / "abc_0.0-2.0.mp4").touch()
    gaze = read_gaze(tmp_path)
    expected = np.where(LOST[:, None], np.nan, np.c_[[[0.25, 0.75]] * 200, 3 + TIME_S])
    np.testing.assert_allclose(gaze.samples[["x", "y", "pupil_left_mm"]], expected)
    assert gaze.segments[0].scene_zero_s == pytest.approx(0.01, abs=1e-6)
    assert gaze.segments[0].scene_video.name == "abc_0.0-2.0.mp4"
    assert len(gaze.gyroscope) == (200 if sign > 0 else 0)


def test_a_pupil_player_export(tmp_path):
    confidence = np.where(LOST, 0.2, 0.99)
    point = {"gaze_point_3d_x": 100, "gaze_point_3d_y": 0, "gaze_point_3d_z": 100}
    gaze = {"gaze_timestamp": 7000 + TIME_S, "confidence": confidence, "norm_pos_x": 0.8}
    pd.DataFrame(gaze | {"norm_pos_y": 0.25} | point).to_csv(
        tmp_path / "gaze_positions.csv", index=False
    )
    pupils = [
        pd.DataFrame({"pupil_timestamp": 7000 + TIME_S, "confidence": confidence} | columns)
        for columns in (
            {"eye_id": 0, "method": "2d c++"},
            {"eye_id": 0, "method": "pye3d", "diameter_3d": 4.0},
            {"eye_id": 1, "method": "pye3d", "diameter_3d": 3.0},
        )
    ]
    pd.concat(pupils).to_csv(tmp_path / "pupil_positions.csv", index=False)
    (tmp_path / "world_timestamps.csv").write_text("# timestamps [seconds],pts\n7000.0,0\n")
    samples = read_gaze(tmp_path).samples
    np.testing.assert_allclose(samples.loc[0], [0.01, 0.8, 0.75, 3, 4, 45, 0], atol=1e-9)
    assert samples[LOST].iloc[:, 1:].isna().all(axis=None) and samples[~LOST].notna().all(axis=None)


@pytest.mark.parametrize(
    "text",
    [
        "time_s,x,y,pupil_left_mm\n0,0.5,0.25,3\n0.02,,,\n0.04,0.75,0.5,4\n",
        "time_s,x,y,pupil_left\n0.04,0.75,0.5,4\n0,0.5,0.25,3\n0.02,0,0,0\n0,.5,.25,3\n0.06,0.",
        "Operation 1\nTime (ms);Gaze X;Gaze Y;Left pupil\n0;0,5;0,25;3\n20;NA;NA;-1\n40;0,75;0,5;4",
    ],
)
def test_plain_tables(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    expected = [(0, 0.5, 0.25, 3), (0.02, np.nan, np.nan, np.nan), (0.04, 0.75, 0.5, 4)]
    np.testing.assert_array_equal(read_gaze(tmp_path / "a.csv").samples.iloc[:, :4], expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,x,y\n0,0.5,0.5\n20,0.5,0.5\n", "name their unit"),
        ("time_s,x,y\n0,900,500\n0.02,901,500\n", "fractions of the image"),
        ("time_s,pupil_left\n0,1500\n0.02,1510\n", "no diameter in mm"),
        ("time_s,x,y\n0,0.5,0.5\n0.02,left,0.5\n", "row 3: 'x' is 'left'"),
        ("time_s,x,y\n" + "".join(f"1.75E+09,0.{n},0.5\n" for n in range(1, 9)), "rounded"),
        ("time_s,x,y\n", "no gaze samples"),
    ],
)
def test_plain_tables_that_would_be_misread_are_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_gaze(tmp_path / "a.csv")
