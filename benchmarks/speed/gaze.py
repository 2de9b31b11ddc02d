"""The gaze measures, the lag profile and the clock between EEG and glasses."""

import gzip
import json
import sys
from pathlib import Path

import numpy as np

from intraop.affordance import gazing_point_accuracy
from intraop.datamodel import Intervals
from intraop.datamodel.settings.lag import LagSettings
from intraop.gaze import analyse_gaze, compare_tracks, gaze_measures
from intraop.io import read_gaze, read_track
from intraop.simulate import simulate_eyes, write_glasses3
from speed.row import Peer, measure, row, seconds

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from gaze_truth import follower, gaze_track
from two_clocks import operation


def rows(scratch, kept):
    for part in (glasses, tracks, clocks):
        for minutes in (5, 90, 900):
            yield from part(scratch, minutes)


def parse_lines(folder):
    """`json.loads` on each line of a Glasses 3 or Glasses 2 recording, keeping nothing."""
    for path in [*folder.glob("*data.gz"), *folder.glob("segments/*/livedata.json.gz")]:
        with gzip.open(path, "rt") as lines:
            for line in lines:
                json.loads(line)


def glasses(folder, minutes):
    write_glasses3(simulate_eyes(60 * minutes, seed=11).gaze, folder)
    given, peer = f"Glasses 3, {minutes} min", Peer.timed("`json.loads`", parse_lines, folder)
    yield measure("gaze", given, folder, call=lambda _: read_gaze(folder), output=".csv", peer=peer)
    all_s = seconds(lambda: gaze_measures(analyse_gaze(read_gaze(folder))))
    yield row("Read, fixations, IPA, entropy", given, all_s, peer=peer)


def lag_loop(gaze, candidate):
    """Plain NumPy over the lags, on tracks that are already on the grid."""
    for lag in range(-150, 151):
        first, stop = max(0, -lag), len(gaze) - max(0, lag)
        distance = np.hypot(*(gaze[first:stop] - candidate[first + lag : stop + lag]).T)
        np.sum(distance <= 60) / np.isfinite(distance).sum()


def tracks(folder, minutes):
    gaze = gaze_track(60 * minutes, seed=12)
    candidate = follower(gaze, -0.2, 25)
    gridded = [follower(track, 0, 50)[["x_px", "y_px"]].to_numpy() for track in (gaze, candidate)]
    peer = Peer.timed("NumPy loop", lag_loop, *(t[: min(map(len, gridded))] for t in gridded))
    paths = [folder / name for name in ("gaze.csv", "candidate.csv", "truth.csv")]
    for track, path in zip((gaze, candidate, gaze[::100].dropna()), paths, strict=True):
        track.to_csv(path, index=False, float_format="%.4f")

    def lag(_):
        seen, other = map(read_track, paths[:2])
        settings = LagSettings(other_radii_deg=())
        compare_tracks(seen, {"other": other}, {"all": Intervals.always()}, None, settings)

    yield measure("lag", f"{minutes} min", *paths[:2], call=lag, output=".csv", peer=peer)
    yield measure(
        *("evaluate gazing-point", f"{minutes} min", *paths[1:]),
        call=lambda _: gazing_point_accuracy({"1": tuple(map(read_track, paths[1:]))}),
        output=".csv",
    )


def clocks(folder, minutes):
    for method, options in (("blinks", {}), ("pulses", {"edges": "both"})):
        sync_s = seconds(operation(13, 60 * minutes, **options).sync)
        yield row(f"EEG to glasses, by {method}", f"{minutes} min", sync_s)
