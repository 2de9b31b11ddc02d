"""The commands that work on a study."""

import hashlib
import os
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from timing import time_command

import intraop
from intraop.io import read_eeg, read_gaze
from intraop.simulate import simulate_eyes, write_demo, write_glasses3
from speed.operation import FILES, operation, write_eeg_beside, write_phases
from speed.reading import every_sample
from speed.row import Peer, measure, row

_END_BYTES = 16_000_000
_NO_VIDEO = {column: FILES[column] for column in ("eeg", "gaze", "phases")}


def rows(scratch, kept):
    quickest = min((time_command("--help") for _ in range(5)), key=lambda cost: cost.wall_s)
    yield row("`--help`", "", command=quickest)

    def demo():
        write_demo(scratch / "called")
        intraop.Study.load(scratch / "called").run()

    yield measure("demo", "19 sessions", scratch / "demo", call=demo)
    for minutes in (5, 90):
        yield from _one_session(scratch / f"{minutes}", minutes)
    yield _first_run(_operations(scratch / "short", operation(kept, 60)), "1 operation, 60 s")


def _one_session(study, minutes):
    _write_session(study / "op0", 60 * minutes)
    _write_tables(study, 1, "eeg", _NO_VIDEO)
    given = f"EEG and gaze, {minutes} min"

    def read():
        every_sample(read_eeg(study / "op0" / FILES["eeg"]).raw)
        read_gaze(study / "op0" / FILES["gaze"])

    yield measure(
        *("export-bids", given, study),
        call=lambda output: intraop.export_bids(study, output),
        output="",
        peer=Peer.timed("reading them", read),
    )
    session = intraop.Study.load(study)["op0"]
    session.overrule_component(1, "keep")  # the slow case: after a decision, EEG is cleaned again
    yield measure(
        *("component", given, study, "op0", 1, "keep"),
        call=lambda: session.overrule_component(1, "keep"),
    )


def operation_rows(scratch, kept):
    """A whole operation, then a study of 24 of them."""
    study = _operations(scratch / "study", operation(kept, 5400))
    cost, length = time_command("run", study), Peer("its length", 5400)
    yield row("`run`", "1 operation, 90 min", command=cost, peer=length, note=_found(study))
    yield from _whole_study(study)


def _whole_study(study):
    """24 copies would take 220 GB, so large files are hollow, and pass for the original.

    A rerun that read one would find another checksum, and fail.
    """
    _multiply(study, 24, _hollow_copy)
    _multiply(study / ".cache/sessions", 24, os.link)
    _write_tables(study, 24, "video", FILES)
    time.sleep(2)  # a file's checksum is trusted only once the file is this old
    given, file_digest = "24 operations, 90 min", hashlib.file_digest
    yield from _before_a_run(study, given)

    @cache
    def checksum(*name):
        with Path(study, "op0", *name).open("rb") as file:
            return file_digest(file, "sha256")

    def of_original(file, _):
        return checksum(*Path(file.name).relative_to(study.resolve()).parts[1:])

    with patch("hashlib.file_digest", of_original):
        intraop.Study.load(study.resolve()).run(jobs=1)
    yield _rerun(study, given)


def _hollow_copy(source, target):
    """Only the ends are copied, which is all that `init` and `check` read."""
    with Path(source).open("rb") as whole, Path(target).open("wb") as hollow:
        for start in (0, max(0, Path(source).stat().st_size - _END_BYTES)):
            whole.seek(start)
            hollow.seek(start)
            hollow.write(whole.read(_END_BYTES))


def growth_rows(scratch, kept):
    for count in (24, 240):
        study, given = scratch / f"{count}", f"{count} sessions, 2 min"
        _write_session(study / "op0", 120)
        _multiply(study, count)
        _write_tables(study, count, "eeg", _NO_VIDEO)
        time.sleep(2)
        yield from _before_a_run(study, given)
        yield _first_run(study, given) if count < 100 else measure("run", given, study)
        yield _rerun(study, given)
    _write_session(scratch / "long/op0", 54_000)
    _write_tables(scratch / "long", 1, "eeg", _NO_VIDEO)
    yield measure("run", "EEG and gaze, 900 min", scratch / "long")


def _before_a_run(study, given):
    def new():
        return Path(tempfile.mkdtemp(dir=study.parent))

    words = new(), "--recordings", study
    yield measure("init", given, *words, call=lambda: intraop.init_study(new(), study))
    yield measure("check", given, study, call=lambda: intraop.check_study(study))


def _first_run(study, given):
    def afresh():
        shutil.rmtree(study / ".cache")
        intraop.Study.load(study).run()

    return measure("run", given, study, call=afresh)


def _rerun(study, given):
    return measure(
        "run", f"{given}, unchanged", study, call=lambda: intraop.Study.load(study).run()
    )


def _found(study):
    """What the run found, to hold against what was planted."""
    quality, sync, lags = (
        pd.read_csv(study / "results" / f"{name}.csv")
        for name in ("quality", "sync", "lag_summary")
    )
    clock = sync.set_index("stream").loc["gaze"]
    peaks = lags.groupby("candidate")["peak_lag_s"].median().dropna().round(2).to_dict()
    return (
        f"on screen {quality['on_screen_share'].dropna().round(3).tolist()}; "
        f"clock {clock.offset_s:.3f} s, {clock.drift_ppm:.1f} ppm; peak lags {peaks}"
    )


def _operations(study, recordings):
    shutil.copytree(recordings, study / "op0")
    _write_tables(study, 1, "video", FILES)
    return study


def _write_session(folder, duration_s):
    gaze = simulate_eyes(duration_s, 0).gaze
    write_glasses3(gaze, folder / FILES["gaze"])
    write_eeg_beside(gaze, folder / FILES["eeg"])
    write_phases(folder / FILES["phases"], 5, duration_s + 5)


def _multiply(folder, count, copy=shutil.copy):
    for number in range(1, count):
        shutil.copytree(folder / "op0", folder / f"op{number}", copy_function=copy)


def _write_tables(study, count, clock, files):
    sessions = [
        {"session": f"op{n}", "pair": n // 2, "condition": ["control", "assisted"][n % 2]}
        | {"order": 1 + (n + n // 2) % 2, "surgeon": n // 2 % 5}
        | {column: f"op{n}/{name}" for column, name in files.items()}
        for n in range(count)
    ]
    pd.DataFrame(sessions).to_csv(study / "sessions.csv", index=False)
    (study / "study.toml").write_text(f'[clocks]\nphases = "{clock}"\n')
