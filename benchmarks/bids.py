"""How fast a study is exported to BIDS, beside reading its recordings. All inputs are simulated.

python benchmarks/bids.py [--minutes 5 90]
"""

import argparse
import tempfile
from pathlib import Path

from reading import every_sample
from timing import print_table, time_call, time_command

import intraop
from intraop.io import read_eeg, read_gaze
from intraop.simulate import simulate_eyes, write_eeg, write_glasses3


def read(study):
    every_sample(read_eeg(study / "eeg.vhdr").raw)
    read_gaze(study / "glasses")


def measure(study, minutes):
    write_eeg(study / "eeg.vhdr", duration_s=60 * minutes, seed=0)
    write_glasses3(simulate_eyes(60 * minutes, 0).gaze, study / "glasses")
    (study / "sessions.csv").write_text("session,eeg,gaze\nop01,eeg.vhdr,glasses\n")
    (study / "decisions").mkdir()
    (study / "decisions" / "sync_points.csv").write_text(
        "session,stream,time_s,other_stream,other_time_s\nop01,gaze,3,eeg,10\n"
    )
    command = time_command("export-bids", study, "-o", study / "first")
    read(study)  # so that imports are not timed
    read_s = time_call(read, study)[1].cpu_s
    export_s = time_call(intraop.export_bids, study, study / "second")[1].cpu_s
    return {
        "Minutes": minutes,
        "`export_bids`, CPU s": export_s,
        "Reading alone, CPU s": read_s,
        "Export / reading": export_s / read_s,
        "`intraop export-bids`, s": command.wall_s,
        "its peak MB": command.peak_mb,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, nargs="+", default=[5, 90])
    rows = []
    for minutes in parser.parse_args().minutes:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(Path(scratch), minutes))
    print_table(rows)
