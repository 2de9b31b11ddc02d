"""Rest against mental arithmetic in PhysioNet's EEGMAT, as an intraop study.

    python examples/eegmat/run.py eegmat-study                  # downloads about 180 MB
    python examples/eegmat/run.py eegmat-study --data FOLDER    # SubjectNN_1.edf, SubjectNN_2.edf

The data are by Zyma and others (2019), doi:10.13026/C2JQ1P, under the ODC-By 1.0 licence.
"""

import argparse
import hashlib
import re
import sys
from pathlib import Path
from urllib.request import urlopen

import pandas as pd

import intraop
from intraop import InputError
from intraop.io.atomic import replacing

SOURCE = "https://physionet.org/files/eegmat/1.0.0"
RECORDING = re.compile(r"Subject(\d\d)_([12])\.edf")
CONDITIONS = {"1": "rest", "2": "arithmetic"}


def download(folder, source=SOURCE):
    """Fetch the recordings that the folder lacks, and check them against the published sums."""
    with urlopen(f"{source}/SHA256SUMS.txt", timeout=60) as response:
        sums = [line.split() for line in response.read().decode().splitlines() if line.strip()]
    for expected, name in sums:
        if not RECORDING.fullmatch(name) or (folder / name).exists():
            continue
        print(f"Downloading {name}", flush=True)
        with urlopen(f"{source}/{name}", timeout=60) as response:
            content = response.read()
        if hashlib.sha256(content).hexdigest() != expected:
            raise InputError("the download is damaged. Run the script again.", name)
        with replacing(folder / name) as partial:
            partial.write_bytes(content)


def write_study(study, data, clean):
    """One pair for each person, with one session in each condition."""
    rows = [
        {
            "session": f"s{match[1]}-{CONDITIONS[match[2]]}",
            "pair": f"s{match[1]}",
            "condition": CONDITIONS[match[2]],
            "eeg": path.resolve(),
        }
        for path in sorted(data.glob("*.edf"))
        if (match := RECORDING.fullmatch(path.name))
    ]
    if not rows:
        raise InputError("there is no file like Subject00_1.edf in this folder.", data)
    settings = f'[design]\nreference = "rest"\n\n[eeg]\nclean = {str(clean).lower()}\n'
    sessions = study / "sessions.csv"
    if sessions.exists() and ",arithmetic," not in sessions.read_text(errors="replace"):
        raise InputError("this folder holds another study. Choose a new one.", study)
    study.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(sessions, index=False)
    (study / "study.toml").write_text(settings)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path, help="the study folder to write")
    parser.add_argument("--data", type=Path, help="a folder that already holds the recordings")
    parser.add_argument("--no-clean", action="store_true", help="band-pass and re-reference only")
    options = parser.parse_args()
    data = options.data or options.study / "recordings"
    try:
        if not options.data:
            download(data)
        write_study(options.study, data, not options.no_clean)
        results = intraop.Study.load(options.study).run()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    table = results.tables["comparisons"]
    print(table[["metric", "n_pairs", "difference", "dz", "p"]].to_string(index=False))
    print(f"The report is {options.study / 'results' / 'report.html'}")
    if results.problems:
        sys.exit("\n".join(f"Failed: {problem}" for problem in results.problems))


if __name__ == "__main__":
    main()
