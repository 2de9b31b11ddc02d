"""Whole studies through the command line, on simulated recordings.

    python benchmarks/study.py [operation] [rerun] [growth] [demo] [--seconds 90] [--keep DIR]

`operation` has every stream, with 1080p video. `rerun` is 24 such operations, unchanged.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from alignment import decode, render
from timing import print_table, time_call, time_command

import intraop
from intraop.gaze import analyse_gaze
from intraop.io import read_gaze
from intraop.simulate import simulate_eyes, write_eeg, write_glasses3
from intraop.simulate.eeg import CAP_64
from intraop.simulate.metrics import PHASES

SETTINGS = '[clocks]\nphases = "{}"\n'


def write_phases(path, start_s, end_s):
    edges_s = np.linspace(start_s, end_s, len(PHASES) + 1)
    table = {"phase": PHASES, "start_s": edges_s[:-1], "end_s": edges_s[1:]}
    pd.DataFrame(table).to_csv(path, index=False)


def write_eeg_beside(gaze, path, **cap):
    """An EEG that starts 5 s before the glasses and records their sync pulses and blinks."""
    pulses_s = 5 + gaze.sync_edges.query("level == 1")["time_s"]
    markers = pd.DataFrame({"time_s": pulses_s, "marker": "S  1"})
    duration_s = gaze.recorded.total_s + 10
    blinks_s = 5 + analyse_gaze(gaze).blinks.bounds_s.mean(axis=1)
    write_eeg(path, duration_s=duration_s, seed=0, markers=markers, blink_times_s=blinks_s, **cap)


def write_operation(folder, rendered, duration_s):
    """The assistant's recording is a copy of the surgeon's, which costs the same to align."""
    shutil.copytree(rendered, folder)
    shutil.copytree(folder / "glasses", folder / "assistant")
    write_eeg_beside(read_gaze(folder / "glasses"), folder / "eeg.vhdr", channels=CAP_64, sfreq=500)
    write_phases(folder / "phases.csv", 2, duration_s)


def write_sessions(study, count, clock, **files):
    rows = [
        {"session": f"op{n}", "pair": n // 2, "condition": ["control", "assisted"][n % 2]}
        | {"order": 1 + (n + n // 2) % 2, "surgeon": n // 2 % 5}
        | {column: f"op{n}/{name}" for column, name in files.items()}
        for n in range(count)
    ]
    pd.DataFrame(rows).to_csv(study / "sessions.csv", index=False)
    (study / "study.toml").write_text(SETTINGS.format(clock))


def row(work, cost, **more):
    return {"work": work, "wall (s)": cost.wall_s, "CPU (s)": cost.cpu_s, **more}


def command_row(work, *words, **more):
    cost = time_command(*words)
    return row(work, cost, **{"peak (MB)": cost.peak_mb}, **more)


def operation(study, rendered, duration_s, rerun):
    files = {"eeg": "eeg.vhdr", "gaze": "glasses", "assistant_gaze": "assistant"}
    files |= {"video": "laparoscope.mp4", "phases": "phases.csv"}
    write_operation(study / "op0", rendered, duration_s)
    write_sessions(study, 1, "video", **files)
    first = command_row(f"one operation of {duration_s} s: run", "run", study)
    yield first | {"share of its length": first["wall (s)"] / duration_s}
    _, cost = time_call(decode, *study.glob("op0/**/*.mp4"))
    yield row(
        "decoding its three videos", cost, **{"share of its length": cost.wall_s / duration_s}
    )
    if not rerun:
        return
    # Steps are keyed by content, so copies of the operation can take copies of its cache.
    for number in range(1, 24):
        shutil.copytree(study / "op0", study / f"op{number}")
        shutil.copytree(study / ".cache/sessions/op0", study / f".cache/sessions/op{number}")
    write_sessions(study, 24, "video", **files)
    time.sleep(2)  # a file's digest is trusted only once the file is this old
    yield command_row("24 operations: check", "check", study)
    yield command_row("24 operations: hashing, statistics and report", "run", study)
    yield command_row("24 operations: unchanged rerun", "run", study)
    _, cost = time_call(lambda: intraop.Study.load(study).run())
    yield row("the same from Python", cost)


def growth(study):
    gaze = simulate_eyes(120, 0).gaze
    write_glasses3(gaze, study / "op0/glasses")
    write_eeg_beside(gaze, study / "op0/eeg.vhdr")
    write_phases(study / "op0/phases.csv", 5, 125)
    for number in range(1, 240):
        shutil.copytree(study / "op0", study / f"op{number}")
    for count in (24, 240):
        shutil.rmtree(study / ".cache", ignore_errors=True)
        write_sessions(study, count, "eeg", eeg="eeg.vhdr", gaze="glasses", phases="phases.csv")
        yield command_row(f"{count} sessions of 2 min, EEG and gaze: run", "run", study)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["operation", "rerun", "growth", "demo"])
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the rendered video")
    arguments = parser.parse_args()
    parts, duration_s = arguments.parts, arguments.seconds
    rows = [min((command_row("--help", "--help") for _ in range(5)), key=lambda r: r["wall (s)"])]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if {"operation", "rerun"} & set(parts):
            rendered = render((arguments.keep or scratch) / f"speed{duration_s}", duration_s)
            rows += operation(scratch / "operations", rendered, duration_s, "rerun" in parts)
        if "growth" in parts:
            rows += growth(scratch / "growth")
        if "demo" in parts:
            rows.append(command_row("demo", "demo", scratch / "demo"))
    print_table(rows)


if __name__ == "__main__":
    main()
