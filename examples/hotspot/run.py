"""From unlabelled video to an auto-framed one: ground, train, predict, lag, frame.

    python examples/hotspot/run.py FOLDER [--tiny]

The operations are simulated. A green glow marks each site before the instrument arrives, and the
simulated surgeon looks there 0.3 s after it appears. Neither the glow's place nor gaze is given
to any step before `lag`. This needs the `train` extra, and fetches a 10 MB encoder on first use.
"""

import argparse
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.lag import LagSettings
from intraop.gaze.lags import compare_tracks
from intraop.io.tables import write_csv
from intraop.io.tracks import read_track
from intraop.simulate.dissection import SimulatedDissection


@dataclass(frozen=True)
class Scale:
    training_operations: int
    unseen_operations: int
    duration_s: float
    size_px: tuple[int, int]
    rate_hz: float
    steps: int
    input_px: tuple[int, int]


FULL = Scale(8, 2, 45, (640, 360), 25, 400, (384, 224))
TINY = Scale(4, 1, 30, (428, 240), 6, 150, (224, 128))
COMMAND = shutil.which("intraop", path=sysconfig.get_path("scripts")) or "intraop"
VIEW_DEG = 32
"""The width of the picture as the surgeon sees it."""


def intraop(*words):
    print("$ intraop", *words, flush=True)
    subprocess.run([COMMAND, *map(str, words)], check=True)


def simulate(folder, seed, scale, manoeuvre_s=15.0):
    scene = SimulatedDissection(
        scale.duration_s,
        seed,
        scale.size_px,
        scale.rate_hz,
        manoeuvre_s=manoeuvre_s,
        retractor=seed % 2 == 1,
    )
    video = folder / f"op{seed}.mp4"
    scene.write(video)
    return scene, video


def compare_with_gaze(folder, seed, scale, model):
    """The distances and lags of the three predictors on an operation that is new to the model."""
    # A lag shows only where the target changes, so these operations change site more often.
    scene, video = simulate(folder, seed, scale, manoeuvre_s=7.5)
    gaze, px_per_deg = folder / f"op{seed}-gaze.csv", scale.size_px[0] / VIEW_DEG
    write_csv(scene.gaze(), gaze)
    tracks = {}
    for name in ("hotspot", "tips", "centre"):
        track, lags = (folder / f"op{seed}-{name}{end}.csv" for end in ("", "-lags"))
        choice = ("--model", model) if name == "hotspot" else ("--method", name)
        intraop("predict", video, *choice, "-o", track)
        intraop("lag", gaze, track, "--px-per-deg", px_per_deg, "-o", lags)
        tracks[name] = read_track(track)
    settings = LagSettings(px_per_deg=px_per_deg)
    lags = compare_tracks(scene.gaze(), tracks, {"all": Intervals.always()}, None, settings).summary
    seen = scene.gaze()[["x_px", "y_px"]].to_numpy()
    apart = pd.DataFrame(
        {name: np.hypot(*(t[["x_px", "y_px"]].to_numpy() - seen).T) for name, t in tracks.items()}
    )
    table = lags.set_index("candidate")[["peak_lag_s", "centroid_lag_s"]].assign(
        operation=video.stem,
        distance_px=apart.dropna().median(),
        arrival_s={name: arrival_s(track, scene, 2 * px_per_deg) for name, track in tracks.items()},
    )
    return table.reset_index()


def arrival_s(track, scene, near_px):
    """The median time from a site's appearing until the track is near it; infinite for never."""
    near = np.hypot(track.x_px - scene.hotspot.x_px, track.y_px - scene.hotspot.y_px) < near_px
    manoeuvre, into_s = np.divmod(scene.times_s, scene.manoeuvre_s)
    return (
        pd.Series(np.where(near, into_s, np.inf)).groupby(manoeuvre).min().quantile(0.5, "higher")
    )


def main(folder, scale):
    for seed in range(1, scale.training_operations + 1):
        _, video = simulate(folder, seed, scale)
        intraop("ground", video, "-o", folder / "labels" / video.stem)
    model = folder / "hotspot.onnx"
    options = ("--steps", scale.steps, "--size-px", *scale.input_px)
    intraop("train", "hotspot", folder / "labels", "-o", model, *options)
    unseen = range(101, 101 + scale.unseen_operations)
    results = pd.concat([compare_with_gaze(folder, seed, scale, model) for seed in unseen])
    targets, framed = folder / "op101-hotspot.csv", folder / "op101-framed.mp4"
    intraop("frame", folder / "op101.mp4", "--targets", targets, "--side-by-side", "-o", framed)
    write_csv(results, folder / "results.csv")
    print(results.round(2).to_string(index=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tiny", action="store_true", help="a quick run, as a test")
    arguments = parser.parse_args()
    main(arguments.folder, TINY if arguments.tiny else FULL)
