"""A small paired study whose EEG and glasses start 7 s apart."""

import subprocess
import sys

import pandas as pd

from intraop.simulate import simulate_eyes, write_eeg, write_glasses3

GLASSES_START_S = 7.0
SETTINGS = '[clocks]\nphases = "eeg"\nevents = "eeg"\n[eeg]\nclean = false\n'


def write_session(folder, name, seed, eeg_s=100, gaze_s=90, theta_gain=1.0):
    write_eeg(folder / name / "eeg.vhdr", duration_s=eeg_s, seed=seed, theta_gain=theta_gain)
    write_glasses3(simulate_eyes(gaze_s, seed).gaze, folder / name / "glasses")
    return {"session": name, "eeg": f"{name}/eeg.vhdr", "gaze": f"{name}/glasses"}


def write_study(folder, pairs=3):
    rows = [
        write_session(folder, f"op{number}", number, theta_gain=0.5 if number % 2 else 1.0)
        | {"pair": number // 2, "condition": ["control", "assisted"][number % 2]}
        | {"phases": "phases.csv"}
        for number in range(2 * pairs)
    ]
    pd.DataFrame(rows).to_csv(folder / "sessions.csv", index=False)
    (folder / "phases.csv").write_text("phase,start_s,end_s\nearly,10,50\nlate,55,95\n")
    (folder / "study.toml").write_text(SETTINGS)
    (folder / "decisions").mkdir()
    points = "".join(f"{row['session']},gaze,3,eeg,{3 + GLASSES_START_S}\n" for row in rows)
    header = "session,stream,time_s,other_stream,other_time_s\n"
    (folder / "decisions" / "sync_points.csv").write_text(header + points)


def edit_sessions(folder, session=None, **cells):
    """Set cells in one session's row, or in all."""
    table = pd.read_csv(folder / "sessions.csv", dtype=object)
    for column, value in cells.items():
        table.loc[table["session"] == session if session else table.index, column] = value
    table.to_csv(folder / "sessions.csv", index=False)


def command(*words):
    return [sys.executable, "-c", "from intraop.cli.app import main; main()", *map(str, words)]


def intraop(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, check=False, **options)
