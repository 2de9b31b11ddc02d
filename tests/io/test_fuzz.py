"""Damaged files give data or a clear refusal. INTRAOP_FUZZ_ROUNDS lengthens the search."""

import gzip
import os
import random
import re

import numpy as np
import pytest
import recording_files as files

from intraop.datamodel.errors import InputError
from intraop.io.discover import draft_sessions
from intraop.io.eeg import eeg_files, read_eeg
from intraop.io.events import read_events
from intraop.io.gaze import check_gaze, gaze_files, read_gaze
from intraop.io.phases import read_phases
from intraop.io.tracks import read_track

ROUNDS = int(os.environ.get("INTRAOP_FUZZ_ROUNDS", "30"))
WORDS = b'-1 0 1e308 1e999 nan 99999999999999999999 null [] {} " 12:30 , ; \xff \0 = \t \n'.split(
    b" "
)


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(min(len(content), rng.choice([400, 2500, 10**9])) + 1)
        number = re.compile(rb"[0-9.]+").search(content, at)
        start, end = number.span() if number else (at, at)
        word = rng.choice(WORDS)
        content = rng.choice(
            [
                content[:at],
                content[:at] + content[at + rng.randrange(40) :],
                content[:at] + word + content[at:],
                content[:at] + rng.randbytes(2) + content[at + 2 :],
                content[:at] + content[max(at - 80, 0) :],
                content[:start] + word + content[end:],
                content[:start] + word.ljust(end - start)[: end - start] + content[end:],
            ]
        )
    return content


def use_eeg(path):
    eeg_files(path)
    eeg = read_eeg(path, accept_truncated=True)
    assert eeg.raw.get_data().shape[1] >= eeg.runs[-1].stop
    assert np.isfinite(eeg.valid.bounds_s).all() and np.isfinite(eeg.markers.time_s).all()


def use_gaze(path):
    gaze_files(path)
    check_gaze(path)
    gaze = read_gaze(path)
    assert (np.diff(gaze.samples.time_s) > 0).all() and not np.isinf(gaze.samples).any(axis=None)
    assert np.isfinite(gaze.recorded.bounds_s).all()


def use_phases(path):
    rows = read_phases(path).rows
    assert (rows.end_s > rows.start_s).all() and np.isfinite(rows.end_s).all()


def text(name, content):
    return lambda folder: (folder / name).write_text(content, encoding="utf-8") and folder / name


def xdf(folder):
    stamps_s, data = np.arange(100) / 50, files.eeg_uv(100).T
    labels = [{"label": name} for name in files.LABELS]
    return files.write_xdf(
        folder / "a.xdf",
        files.xdf_stream(
            "Gaze", stamps_s[:9], [[0.5, 0.5]] * 9, channels=[{"label": "x"}, {"label": "y"}]
        ),
        files.xdf_stream(
            "EEG", stamps_s, data, rate_hz=50, channels=labels, offsets=[(0, 1), (2, 1)]
        ),
        files.xdf_stream("Markers", [1.0], ["go"]),
    )


def glasses3(folder):
    calibration = {"resolution": [1920, 1080], "focal-length": [900, 900]}
    calibration |= {"principal-point": [960, 540], "radial-distortion": [0.1, 0, 0]}
    scene = {"camera-calibration": calibration | {"tangential-distortion": [0, 0]}}
    (folder / "eventdata.gz").write_text('{"type":"syncport","timestamp":1,"data":{"value":1}}')
    (folder / "imudata.gz").write_text('{"timestamp":1,"data":{"gyroscope":[1,2,3]}}')
    times = {"created": "2025-06-03T09:30:01Z", "duration": 3, "timezone": "UTC"}
    return files.write_glasses3(folder, files.glasses3_lines(20), scenecamera=scene, **times)


MARKERS = [f"New Segment,,{n}01,1,0,20250603093{n}00000000" for n in (0, 3)] + ["Stimulus,S1,9,1,0"]
CASES = {
    "brainvision": (
        use_eeg,
        lambda f: files.write_brainvision(f / "a.vhdr", files.eeg_uv(), markers=MARKERS),
    ),
    "edf": (
        use_eeg,
        lambda f: files.write_edf(
            f / "a.edf", files.eeg_uv(40), starts_s=[0, 1, 5, 6], per_record=10
        ),
    ),
    "xdf eeg": (use_eeg, xdf),
    "xdf gaze": (use_gaze, xdf),
    "glasses 3": (use_gaze, glasses3),
    "glasses 2": (
        use_gaze,
        lambda f: files.write_glasses2_segment(files.write_glasses2_segment(f, 1, 0), 2, 9e6),
    ),
    "pro lab": (
        use_gaze,
        text(
            "a.tsv",
            "Recording timestamp\tSensor\tGaze point X [MCS px]\tGaze point Y\t"
            "Pupil diameter left\n"
            + "".join(f"{n}0\tEye Tracker\t90{n}\t500\t3,5\n" for n in range(9)),
        ),
    ),
    "pupil labs": (
        use_gaze,
        text(
            "gaze.csv",
            "timestamp [ns],gaze x [px],gaze y [px],azimuth [deg]\n"
            + "".join(f"17500000000{n}0000000,80{n},500,1.5\n" for n in range(9)),
        ),
    ),
    "plain": (use_gaze, text("a.csv", "time_s,x,y\n0,0.5,0.5\n0.02,,\n0.04,0.6,0.4\n")),
    "phases": (use_phases, text("a.csv", "Op\nPhase;Start;End\na;0;00:01:01\nb;61;70,5\n")),
    "frames": (use_phases, text("a.txt", "Frame\tPhase\n0\ta\n25\ta\n50\tb\n75\tb\n")),
    "boris table": (
        use_phases,
        text("a.csv", "Time offset (s),1\nTime,Behavior,Status\n1,a,START\n5,a,STOP\n"),
    ),
    "boris": (
        use_phases,
        text(
            "a.boris",
            '{"behaviors_conf":{"0":{"code":"a","type":"State event"}},'
            '"observations":{"o":{"time offset":0,"events":[[1,"","a"],[9,"","a"]]}}}',
        ),
    ),
    "elan": (
        use_phases,
        text(
            "a.eaf",
            '<D><HEADER><MEDIA_DESCRIPTOR TIME_ORIGIN="5"/></HEADER><TIME_SLOT TIME_SLOT_ID="a" '
            'TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="b" TIME_VALUE="900"/><TIER><ANNOTATION>'
            '<ALIGNABLE_ANNOTATION TIME_SLOT_REF1="a" TIME_SLOT_REF2="b"><ANNOTATION_VALUE>x'
            "</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER></D>",
        ),
    ),
    "events": (read_events, text("a.csv", "time_s,event\n1.5,go\n00:01:01,stop\n")),
    "track": (read_track, text("a.csv", "time_s,x_px,y_px,px_per_deg\n0,5,6,40\n0.04,7,8,40\n")),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CASES)
def test_damaged_files_give_data_or_a_clear_refusal(tmp_path, name):
    use, write = CASES[name]
    path = write(tmp_path)
    use(path)
    rng = random.Random(name)
    targets = sorted(file for file in tmp_path.rglob("*") if file.is_file())
    refusals = 0
    for turn in range(ROUNDS):
        target = rng.choice(targets)
        sound = target.read_bytes()
        unpack = sound.startswith(b"\x1f\x8b") and turn % 4
        target.write_bytes(mutated(gzip.decompress(sound) if unpack else sound, rng))
        draft_sessions(tmp_path, tmp_path)
        try:
            use(path)
        except InputError as error:
            assert error.path and str(tmp_path) not in error.reason
            refusals += 1
        target.write_bytes(sound)
    assert refusals < ROUNDS
