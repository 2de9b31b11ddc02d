"""EEG cleaning against truth, on the public recordings in INTRAOP_TEST_DATA.

python benchmarks/eeg_accuracy.py [--draws 10] [--peer]
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.eeg import EegSettings
from intraop.io.eeg import read_eeg
from intraop.simulate.eeg_artefacts import add_artefacts
from intraop.workload import clean_eeg, eeg_measures

DEFAULT, PLAIN = EegSettings(), EegSettings(clean=False)
ALWAYS = Intervals.always()


def metrics(cleaned, within=ALWAYS):
    return np.array([measure.value for measure in eeg_measures(cleaned, within, DEFAULT)])


def percent(values):
    """The median and the largest change."""
    sizes = 100 * np.abs(values)
    return f"{np.median(sizes):.1f}, {sizes.max():.1f}"


def eegmat(folder):
    """These were cleaned by their authors, so cleaning should leave them nearly alone."""
    errors, changes, n_bad = [], [], 0
    for row in pd.read_csv(folder / "reference_values.csv").itertuples():
        eeg = read_eeg(folder / f"Subject{row.subject:02}_{1 if row.cond == 'rest' else 2}.edf")
        plain, cleaned = metrics(clean_eeg(eeg, PLAIN)), clean_eeg(eeg)
        errors.append(plain / [row.TAR, row.EI, row.OA] - 1)
        changes.append(metrics(cleaned) / plain - 1)
        n_bad += len(cleaned.quality.bad_channels)
    print_table(
        [
            {"EEGMAT (median, largest; %)": name}
            | dict(zip(("TAR", "EI", "OA"), map(percent, np.transpose(values)), strict=True))
            for name, values in (
                ("Not cleaned, from reference", errors),
                ("Cleaning's change", changes),
            )
        ]
    )
    print(f"Bad channels in {len(errors)} recordings: {n_bad}\n")


def artefacts(path, n_draws, with_peer):
    eeg = read_eeg(path)
    cleaned = clean_eeg(eeg)
    tar, plain_tar = metrics(cleaned)[0], metrics(clean_eeg(eeg, PLAIN))[0]
    changes = []
    for seed in range(n_draws):
        dead = str(np.random.default_rng([seed, int(path.stem[-2:])]).choice(eeg.raw.ch_names))
        spoiled = add_artefacts(eeg, seed=seed, dead_channel=dead)
        again = clean_eeg(spoiled)
        changes.append(
            (
                metrics(clean_eeg(spoiled, PLAIN))[0] / plain_tar - 1,
                metrics(again)[0] / tar - 1,
                metrics(again)[0] / metrics(cleaned, again.valid)[0] - 1,
            )
        )
    names = ("Not cleaned", "Cleaned", "Cleaned, over the same time")
    row = {"TAR's change (median, largest; %)": path.stem}
    row |= dict(zip(names, map(percent, np.transpose(changes)), strict=True))
    row |= {"Draws under 8%": int((np.abs(changes)[:, 1] < 0.08).sum()), "TAR as recorded": tar}
    if with_peer:
        from eeg_peer import peer_tar

        row["Peer's"] = peer_tar(eeg, 60)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_args()
    data = Path(os.environ["INTRAOP_TEST_DATA"]) / "eeg"
    eegmat(data / "eegmat")
    paths = sorted((data / "eegmmidb").glob("*.edf"))
    print_table([artefacts(path, options.draws, options.peer) for path in paths])


if __name__ == "__main__":
    main()
