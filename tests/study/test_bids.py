import gzip
import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import mne
import numpy as np
import pandas as pd
import pytest
from recording_files import LABELS, eeg_uv, write_brainvision, write_edf
from small_study import edit_sessions, intraop

from intraop import InputError, Intervals, Study, check_study, export_bids, init_study
from intraop.io import read_eeg, read_gaze
from intraop.simulate import simulate_eyes, write_eeg, write_glasses2, write_glasses3

SECRETS = ["Zebulon", "Quist", "20250603", "2025-06-03", "17489", "theatre9"]
EPOCH_S = 1_748_943_000
FILES = {
    "sessions.csv": """\
session,pair,condition,order,surgeon,assistant,eeg,gaze,assistant_gaze,phases,events,phases_clock,remark
drift,1,control,1,Zebulon,Quist,theatre9/a.vhdr,theatre9/a,theatre9/helper,phases.csv,events.csv,gaze,2025-06-03
=paused,1,assisted,2,Zebulon,,theatre9/b.vhdr,theatre9/b,,phases.csv,events.csv,video,
eeg only,2,control,1,Quist,,theatre9/c.vhdr,,,markers,,,
gaze/only,2,assisted,2,,,,theatre9/d,,phases.csv,,gaze,
epoch,,,,,,,theatre9/e.csv,,,epoch.csv,,
""",
    "study.toml": """\
seed = 5
[design]
primary = [{ metric = "tar", phase = "Calot" }]
[clocks]
events = "gaze"
[events]
instructions = ["Quist*"]
[phases]
tier = "Zebulon"
aliases = { Calot = ["triangle"], "=late" = ["Quist's part"] }
[eeg]
line_hz = 50
bands.theta = [4, 7]
[gaze]
saccade_deg_s = 35
[surg_tlx]
scale = [0, 20]
[utility]
scale = [1, 5]
""",
    "phases.csv": "phase,start_s,end_s\ntriangle,5,40\nQuist's part,45,85\n",
    "events.csv": "time_s,event\n12.5,Quist left\n20,Zebulon arrives\n70,Quist zoom\n",
    "epoch.csv": f"time_s,event\n{EPOCH_S + 9},Quist left\n",
    "surg_tlx.csv": "session,mental,physical,temporal,complexity,stress,distractions,by\n"
    "drift,3,4,5,6,7,8,Zebulon\n",
    "utility.csv": "session,phase,rating\n=paused,triangle,4\n=paused,Quist's part,\n",
    "decisions/channels.csv": "session,channel,action,why\ndrift,F4,bad,Zebulon said so\n",
    "decisions/sync_points.csv": """\
session,stream,time_s,other_stream,other_time_s
drift,gaze,3,eeg,10
drift,gaze,83,eeg,90.02
drift,assistant_gaze,3,gaze,4.5
=paused,gaze,3,video,2
=paused,gaze,70,video,69.3
=paused,eeg,10,video,3
=paused,eeg,90,video,88
""",
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Zebulon")
    own = folder / "theatre9"
    names = ["Calot start", "Zebulon 2025-06-03", "S  7", "20250603", "Calot end"]
    markers = pd.DataFrame({"time_s": [5, 6, 7, 8, 50], "marker": names})
    for seed, name in enumerate("abc"):
        write_eeg(own / f"{name}.vhdr", duration_s=100, seed=seed, markers=markers)
    (own / "b.vmrk").write_text(
        "[Marker Infos]\nMk1=New Segment,,1,1,0,20250603093000000000\n"
        "Mk2=New Segment,,7501,1,0,20250603093034567000\nMk3=Stimulus,S  7,10001,1,0\n"
        "Mk4=New Segment,,15001,1,0\n"
    )
    for seed, name in enumerate(["a", "helper", "d"]):
        write_glasses3(simulate_eyes(90, seed).gaze, own / name)
    write_glasses2(simulate_eyes(90, 4, pauses=Intervals([(50, 53)])).gaze, own / "b")
    samples = simulate_eyes(30, 5).gaze.samples
    samples.assign(time_s=samples.time_s + EPOCH_S).to_csv(own / "e.csv", index=False)
    (folder / "decisions").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    Study.load(folder)["drift"].overrule_component(2, "remove")
    return folder


@pytest.fixture(scope="module")
def exported(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export_bids(original, folder)
    return folder


def validate(folder):
    """The official validator's errors. It is given no network."""
    if not find_spec("bids_validator_deno"):
        pytest.skip("bids-validator-deno is not installed")
    from bids_validator_deno import __path__ as places
    from deno import find_deno_bin

    rights = ["--allow-read", "--allow-env", "--deny-net", "--no-prompt"]
    rights += ["--allow-sys=osRelease"] * (sys.platform == "win32")
    script = [f"{places[0]}/bids-validator.js", folder, "--json", "--max-rows", "-1"]
    done = subprocess.run([find_deno_bin(), "run", *rights, *script], capture_output=True)
    assert done.stdout, done.stderr
    return [
        one for one in json.loads(done.stdout)["issues"]["issues"] if one["severity"] == "error"
    ]


def test_the_validator_passes_it(exported):
    assert validate(exported) == []


def test_a_round_trip_gives_the_same_metrics(original, exported, tmp_path):
    init_study(tmp_path, exported)
    assert not check_study(tmp_path).problems
    before, after = Study.load(original).metrics(), Study.load(tmp_path).metrics()
    pd.testing.assert_frame_equal(before, after, rtol=1e-7)
    measured = before.dropna(subset="value").groupby("session").metric.agg(set)
    assert {"tar", "ipa", "instructions", "surg_tlx_mental"} <= measured["drift"]
    assert {"tar", "ipa", "instructions", "utility"} <= measured["=paused"]
    assert "tar" in measured["eeg only"]
    assert "ipa" in measured["gaze/only"] & measured["epoch"]


def test_recordings_come_back_sample_for_sample(original, exported):
    before = read_eeg(original / "theatre9/b.vhdr")
    after = read_eeg(next(exported.rglob("*paused*.vhdr")))
    assert np.array_equal(before.raw.get_data(), after.raw.get_data())
    assert (after.runs, after.reference) == (before.runs, "FCz")
    assert after.markers.to_numpy().tolist() == [[pytest.approx(44.567), "S  7"]]
    before = read_gaze(original / "theatre9/b")
    after = read_gaze(next(exported.rglob("*paused*eye1_physio.tsv.gz")))
    assert list(after.recorded) == list(before.recorded)
    for name in ("samples", "gyroscope", "sync_edges"):
        assert len(getattr(before, name))
        pd.testing.assert_frame_equal(getattr(before, name), getattr(after, name), rtol=1e-14)


def test_other_programs_find_the_right_times(original, exported):
    folder = exported / "sub-01/ses-drift/eeg"
    raw = mne.io.read_raw_brainvision(next(folder.glob("*.vhdr")), verbose="error")
    assert np.allclose(
        raw.get_data(), read_eeg(original / "theatre9/a.vhdr").raw.get_data(), 1e-9, 0
    )
    about = json.loads(next(folder.glob("*eye1_physio.json")).read_text())
    rows = pd.read_csv(next(folder.glob("*eye1_physio.tsv.gz")), sep="\t", names=about["Columns"])
    onset_s = about["StartTime"] + rows.index / about["SamplingFrequency"]
    assert np.abs(onset_s - (10 + (rows.timestamp - 3) * 80.02 / 80)).max() < 0.001
    # The video's 5 to 40 s are the EEG's 12 to 47 s, less its pause of 4.567 s.
    events = pd.read_csv(next(exported.rglob("eeg/*paused*events.tsv")), sep="\t")
    calot = events.query("trial_type == 'Calot'")
    assert (calot.onset.min(), calot.duration.sum()) == pytest.approx((12, 35 - 4.567))
    assert events.query("kind == 'pause'").onset.tolist() == [30, 60]


def test_nothing_personal_is_exported(original, exported):
    files = [path for path in exported.rglob("*") if path.is_file()]
    kinds = {".json", ".tsv", ".gz", ".csv", ".toml", ".vhdr", ".vmrk", ".eeg", ""}
    assert {path.suffix for path in files} == kinds
    for path in files:
        content = path.read_bytes()
        if path.suffix == ".gz":
            assert content[3:8] == bytes(5)  # no name and no date
            assert float(gzip.decompress(content).split(b"\t")[0]) < 100
            continue
        text = f"{path.relative_to(exported)} {content.decode('latin-1')}".lower()
        assert not [word for word in [*SECRETS, str(original.parent)] if word.lower() in text], path


def test_a_new_sync_point_overrules_the_exported_clock(exported, tmp_path):
    init_study(tmp_path, exported)
    (tmp_path / "decisions/sync_points.csv").write_text(
        "session,stream,time_s,other_stream,other_time_s\n"
        "drift,gaze,3,eeg,12\ndrift,gaze,83,eeg,92\n"
    )
    assert list(Study.load(tmp_path)["drift"].phases("eeg")["Calot"]) == [pytest.approx((14, 49))]


def test_the_standard_files_alone_give_the_phases(original, exported, tmp_path):
    shutil.copytree(exported, tmp_path / "data", ignore=shutil.ignore_patterns("code"))
    init_study(tmp_path)
    study = Study.load(tmp_path)
    for name, theirs in [("drift", "sub-01_ses-drift"), ("gaze/only", "sub-03_ses-gazeonly")]:
        before, after = Study.load(original)[name], study[f"{theirs}_task-surgery"]
        assert (after.row.pair, after.row.condition) == (before.row.pair, before.row.condition)
        found, true = after.phases("gaze")["Calot"], before.phases("gaze")["Calot"]
        assert found.bounds_s == pytest.approx(true.bounds_s, abs=1e-3)


def test_the_folder_is_new_and_appears_whole_or_not_at_all(folder, tmp_path):
    for target, cause in [
        (folder, "exists already"),
        (folder / "op0/glasses/bids", "among recordings"),
        (folder / "op0/bids", "among recordings"),
        (folder / "results/bids", "write there"),
    ]:
        with pytest.raises(InputError, match=cause):
            export_bids(folder, target)
    (folder / "events.csv").write_text(f"time_s,event\n{EPOCH_S},instruction\n")
    edit_sessions(folder, "op0", events="events.csv")
    with pytest.raises(InputError, match="may hold a date"):
        export_bids(folder, tmp_path / "bids")
    edit_sessions(folder, "op0", events="")
    edit_sessions(folder, "op1", eeg="gone.vhdr")
    done = intraop("export-bids", folder, "-o", tmp_path / "bids")
    assert done.returncode == 1
    assert "session 'op1' cannot be exported" in done.stderr
    assert list(tmp_path.iterdir()) == [folder]


def test_init_replaces_nothing(exported, tmp_path):
    (tmp_path / "study.toml").write_text("seed = 1")
    with pytest.raises(InputError, match="Move it away"):
        init_study(tmp_path, exported)
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


def test_a_fif_files_pauses_positions_and_bad_channels_come_back(tmp_path, monkeypatch):
    monkeypatch.setattr("intraop.io.bids.eeg_writer._BLOCK_VALUES", 900)
    names = [f"E{number}" for number in range(6)]
    raw = mne.io.RawArray(eeg_uv() * 1e-6, mne.create_info(names, 300, "eeg"), verbose="error")
    places = dict(zip(names, np.random.default_rng(0).normal(0, 0.05, (6, 3)), strict=True))
    raw.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"), verbose="error")
    raw.info["bads"] = ["E2"]
    marks = ["BAD_ACQ_SKIP", "EDGE boundary"]
    raw.set_annotations(mne.Annotations([1, 2], [0.5, 0], marks))
    raw.save(tmp_path / "a_raw.fif", verbose="error")
    (tmp_path / "sessions.csv").write_text("session,eeg\na,a_raw.fif\n")
    export_bids(tmp_path, tmp_path / "bids")
    eeg = read_eeg(tmp_path / "bids")
    assert list(eeg.valid) == [(0, 1), pytest.approx((1.5, 1000 / 300))]
    assert eeg.pieces == ((0, 2), pytest.approx((2, 1000 / 300)))
    assert np.allclose(eeg.raw.get_data() * 1e6, np.delete(eeg_uv(), np.s_[300:450], axis=1))
    info = eeg.raw.info
    assert (info["bads"], info["sfreq"]) == (["E2"], 300)
    assert np.allclose([one["loc"][:3] for one in info["chs"]], list(places.values()))
    assert validate(tmp_path / "bids") == []


def test_an_ordinary_data_set(tmp_path):
    root = tmp_path / "data"
    stems = [root / f"sub-{n}/eeg/sub-{n}_task-sum" for n in (1, 2, 3)]
    write_brainvision(stems[0].with_name(f"{stems[0].name}_eeg.vhdr"), eeg_uv(5000))
    events = [
        "1\t8\trest\n3\t0.2\ttone\n4\t3\tBAD_move\n10\t9\tsums\n12\tn/a\tpress\n",
        "1\t8\trest\n5\t9\tsums\n",
        "1\t0\ttone\n",
    ]
    for stem, rows in zip(stems, events, strict=True):
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_name(f"{stem.name}_events.tsv").write_text(f"onset\tduration\ttrial_type\n{rows}")
    for stem in stems[1:]:
        write_edf(stem.with_name(f"{stem.name}_eeg.edf"), eeg_uv(5000))
    write_brainvision(root / "derivatives/sub-1/eeg/sub-1_task-sum_eeg.vhdr", eeg_uv())
    (root / "dataset_description.json").write_text("{}")
    (root / "task-sum_eeg.json").write_text('{"EEGReference": "FCz"}')
    (root / "sub-2/sub-2_eeg.json").write_text('{"EEGReference": "according to the maker"}')
    kinds = ["EOG\tgood", "EEG\tbad", *["EEG\tgood"] * 4]
    listed = "".join(f"{name}\t{kind}\n" for name, kind in zip(LABELS, kinds, strict=True))
    (root / "task-sum_channels.tsv").write_text(f"name\ttype\tstatus\n{listed}")

    sessions = init_study(tmp_path / "study", root)
    assert (sessions.phases != "").tolist() == [True, False, False]
    assert "overlaps" in sessions.remark[1]
    phases = Study.load(tmp_path / "study")["sub-1_task-sum"].phases("eeg")
    assert {name: list(times) for name, times in phases.items()} == {
        "rest": [(1, 9)],
        "sums": [(10, 19)],
    }
    first, second = map(read_eeg, sessions.eeg[:2])
    assert (first.reference, second.reference) == ("FCz", None)
    assert (second.raw.ch_names, second.raw.info["bads"]) == (LABELS[1:], ["Fz"])


def test_a_screen_trackers_file_for_each_eye(tmp_path):
    screen = {"ScreenResolution": [1000, 500], "ScreenOrigin": ["top", "left"]}
    screen |= {"ScreenSize": [0.5, 0.25], "ScreenDistance": 0.125}
    (tmp_path / "sub-1_task-a_events.json").write_text(json.dumps({"StimulusPresentation": screen}))
    for number, (eye, x_px, unit) in enumerate([("left", 740, "mm"), ("right", 760, "a.u.")], 1):
        stem = tmp_path / f"sub-1_task-a_recording-eye{number}_physio"
        about = {"PhysioType": "eyetrack", "RecordedEye": eye, "StartTime": -2}
        about |= {"Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"]}
        about |= {"timestamp": {"Units": "ms"}, "x_coordinate": {"Units": "pixel"}}
        about |= {"pupil_size": {"Units": unit}, "SamplingFrequency": 100}
        stem.with_suffix(".json").write_text(json.dumps(about))
        rows = "".join(f"{7000 + 10 * n}\t{x_px}\t250\t4\n" for n in range(50))
        stem.with_suffix(".tsv.gz").write_bytes(gzip.compress(rows.encode()))
    gaze = read_gaze(stem.with_suffix(".tsv.gz"))
    expected = [0.49, 0.75, 0.5, 4, np.nan, 45, 0]
    assert gaze.samples.iloc[-1].tolist() == pytest.approx(expected, nan_ok=True)
    assert "not in mm" in gaze.notes[0]


def test_real_recordings_give_the_same_metrics(data, tmp_path):
    rows = [
        ("edf", data / "eeg/eegmat/Subject01_2.edf", ""),
        ("eeglab", data / "eeg/eeglab-sample/eeglab_data.set", ""),
        *((name, "", data / "gaze" / name) for name in ("g2-native", "g3-streams")),
        ("pupil", "", data / "gaze/pupil-invisible"),
    ]
    table = pd.DataFrame(rows, columns=["session", "eeg", "gaze"])
    table.to_csv(tmp_path / "sessions.csv", index=False)
    export_bids(tmp_path, tmp_path / "bids")
    init_study(tmp_path / "again", tmp_path / "bids")
    before, after = Study.load(tmp_path).metrics(), Study.load(tmp_path / "again").metrics()
    assert before.groupby("session").value.count().min() >= 1
    pd.testing.assert_frame_equal(before, after, rtol=1e-7)
    assert validate(tmp_path / "bids") == []
