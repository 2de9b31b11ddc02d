"""Speed of the gaze measures, the lag profile and the EEG-to-glasses clock, on simulated input.

python benchmarks/gaze.py [--minutes 5 90]
"""

import argparse
import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import print_table, time_call, time_command

from intraop.datamodel import Intervals
from intraop.gaze import analyse_gaze, compare_tracks, gaze_measures, recurrence_profile
from intraop.io.gaze import read_gaze
from intraop.simulate.eyes import simulate_eyes
from intraop.simulate.glasses import write_glasses3

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from gaze_truth import follower, gaze_track
from two_clocks import operation


def best_s(function, *args, repeats=2):
    return min(time_call(function, *args)[1].wall_s for _ in range(repeats))


def parse_lines(folder):
    """The peer: `json.loads` on each line of the files that the analysis reads, keeping nothing."""
    for name in ("gazedata.gz", "imudata.gz", "eventdata.gz"):
        with gzip.open(folder / name, "rt") as lines:
            for line in lines:
                json.loads(line)


def glasses(minutes, folder):
    write_glasses3(simulate_eyes(60 * minutes, seed=11).gaze, folder)
    gaze = read_gaze(folder)
    read_s = best_s(read_gaze, folder)
    analyse_s = best_s(lambda: gaze_measures(analyse_gaze(gaze)))
    peer_s = best_s(parse_lines, folder)
    return {
        "Glasses 3, 100 Hz (min)": minutes,
        "read (s)": read_s,
        "fixations, IPA, entropy (s)": analyse_s,
        "json.loads only (s)": peer_s,
        "ours / peer": (read_s + analyse_s) / peer_s,
    }


def lag_loop(gaze, candidate):
    """The peer: plain NumPy over the lags, on tracks that are already on the grid."""
    for lag in range(-150, 151):
        first, stop = max(0, -lag), len(gaze) - max(0, lag)
        distance = np.hypot(*(gaze[first:stop] - candidate[first + lag : stop + lag]).T)
        np.sum(distance <= 60) / np.isfinite(distance).sum()


def lags(minutes, folder):
    gaze = gaze_track(60 * minutes, seed=12)
    candidate = follower(gaze, -0.2, 25)
    profile_s = best_s(recurrence_profile, gaze, candidate)
    phases = {"all": Intervals.always()}
    gridded = [follower(track, 0, 50)[["x_px", "y_px"]].to_numpy() for track in (gaze, candidate)]
    peer_s = best_s(lag_loop, *(track[: min(map(len, gridded))] for track in gridded), repeats=1)
    paths = [folder / name for name in ("gaze.csv", "candidate.csv")]
    for track, path in zip((gaze, candidate), paths, strict=True):
        track.to_csv(path, index=False, float_format="%.4f")
    command = time_command("lag", *paths, "-o", folder / "profile.csv")
    return {
        "tracks (min)": minutes,
        "profile (s)": profile_s,
        "NumPy loop (s)": peer_s,
        "ours / peer": profile_s / peer_s,
        "four radii, chance, distances (s)": best_s(
            compare_tracks, gaze, {"tips": candidate}, phases, (1920, 1080)
        ),
        "intraop lag (s)": command.wall_s,
        "its peak (MB)": command.peak_mb,
    }


def clocks(minutes, folder):
    return {
        "EEG to glasses (min)": minutes,
        "blinks (s)": best_s(operation(13, 60 * minutes).sync),
        "pulses, checked by blinks (s)": best_s(operation(13, 60 * minutes, edges="both").sync),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, nargs="+", default=[5, 90])
    lengths = parser.parse_args().minutes
    for benchmark in (glasses, lags, clocks):
        with tempfile.TemporaryDirectory() as scratch:
            print_table([benchmark(minutes, Path(scratch)) for minutes in lengths])
