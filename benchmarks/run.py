"""Time every command and its Python call on a small and a large input, beside a peer.

    python benchmarks/run.py [PART ...] [--keep DIR]

Needs every extra and the `peers` dependency group, 30 GB of temporary space and a quiet machine.
Inputs are simulated. With INTRAOP_TEST_DATA, the public operating room is aligned too.
"""

import argparse
import pkgutil
import tempfile
from pathlib import Path

from timing import print_table

PARTS = {
    "eeg": "eeg:rows",
    "gaze": "gaze:rows",
    "reading": "reading:rows",
    "alignment": "video:alignment_rows",
    "prediction": "video:prediction_rows",
    "statistics": "statistics:rows",
    "survey": "survey:rows",
    "training": "training:rows",
    "study": "study:rows",
    "operation": "study:operation_rows",
    "growth": "study:growth_rows",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the drawn videos for reuse")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as kept:
        for part in options.parts or PARTS:
            print(f"## {part}\n", flush=True)
            rows = pkgutil.resolve_name(f"speed.{PARTS[part]}")
            with tempfile.TemporaryDirectory() as scratch:
                print_table(rows(Path(scratch), options.keep or Path(kept)))


if __name__ == "__main__":
    main()
