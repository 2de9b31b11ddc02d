"""Time EEG cleaning on simulated 64-channel, 500 Hz recordings, beside today's Python stack.

    python benchmarks/eeg.py [--minutes 8 90] [--no-peer]

The peer (the `peers` dependency group) runs on the first length only, and its time is scaled.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from timing import print_table, time_call, time_command

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.eeg import EegSettings
from intraop.io.eeg import read_eeg
from intraop.simulate.eeg import CAP_64, write_eeg
from intraop.workload import clean_eeg, eeg_measures


def simulate(path, minutes):
    """Blinks and a dead electrode. No cautery, since the peer has nothing that masks it."""
    blink_times_s = np.cumsum(np.random.default_rng(7).uniform(1, 6, 20 * minutes))
    return write_eeg(
        path,
        duration_s=60 * minutes,
        seed=7,
        channels=CAP_64,
        sfreq=500,
        blink_times_s=blink_times_s,
        dead_channel="CP2",
    )


def our_tar(path):
    return eeg_measures(clean_eeg(read_eeg(path)), Intervals.always(), EegSettings())[0].value


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=int, nargs="+", default=[8, 90])
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    rows, peer_s_per_minute = [], None
    with tempfile.TemporaryDirectory() as folder:
        for minutes in options.minutes:
            path = simulate(Path(folder) / "eeg.vhdr", minutes)
            tar, call = time_call(our_tar, path)
            command = time_command("eeg", path, "-o", Path(folder) / f"{minutes}.csv")
            row = {
                "Minutes": minutes,
                "Python call, s": call.wall_s,
                "`intraop eeg`, s": command.wall_s,
                "Its CPU, s": command.cpu_s,
                "Its peak, MB": command.peak_mb,
                "TAR": tar,
            }
            if not options.no_peer:
                if peer_s_per_minute is None:
                    from eeg_peer import peer_tar

                    row["Peer's TAR"], peer = time_call(peer_tar, read_eeg(path), 50)
                    peer_s_per_minute = peer.wall_s / minutes
                row["Peer, s (scaled)"] = peer_s_per_minute * minutes
                row["Call, times faster"] = peer_s_per_minute * minutes / call.wall_s
            rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
