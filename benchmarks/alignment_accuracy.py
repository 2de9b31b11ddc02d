"""Accuracy of `intraop align` on rendered rooms with known gaze.

    python benchmarks/alignment_accuracy.py [--keep DIR] [NAME ...]

A NAME picks the scenes whose names contain it; `30 minutes` runs only when named. Scenes that show
real footage need INTRAOP_TEST_DATA. With --keep, rendered scenes are reused by later runs.
"""

import argparse
import os
import tempfile
from dataclasses import dataclass, field, replace
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table

from intraop.datamodel.errors import NoMatchError
from intraop.datamodel.intervals import Intervals
from intraop.io.video import open_video, video_files
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.simulate.mapping_score import score_mapping
from intraop.simulate.recorder import FaultyVideo, write_parts
from intraop.simulate.room import Room, Screen, one_monitor, two_monitors
from intraop.simulate.wearer import Behaviour, Glasses, fixating, simulate_wearer
from intraop.study.align_files import align_files

DATA = Path(os.environ.get("INTRAOP_TEST_DATA", "no-data"))
STILLS = DATA / "operating-room/laparoscope.mp4"
CLIP = DATA / "surgery/cholec80_video01/video01_first10s.mp4"
FULL_HD = Glasses(scene_width_px=1920, offset_s=6.31, exposure_s=0.01)
BUSY = Behaviour(
    monitors=[(12, 2), (17, 1), (23, 2)],
    away=Intervals([(20, 23)]),
    occluded=Intervals([(8.5, 11)]),
    blurred=Intervals([(14.2, 14.8)]),
)
ALONE = replace(BUSY, monitors=[])


@dataclass(frozen=True)
class Scene:
    room: Room
    behaviour: Behaviour = BUSY
    glasses: Glasses = FULL_HD
    duration_s: float = 22.0
    footage: Path | None = None
    """Real footage for the monitors, in place of a drawn video."""
    video_px: tuple[int, int] = (640, 360)
    rate_hz: float = 25.0
    parts_s: tuple = ((0, 30),)
    faults: dict = field(default_factory=dict)


SCENES = {
    "one monitor, 1 m": Scene(one_monitor(1.0), ALONE),
    "one monitor, 2.5 m": Scene(one_monitor(2.5), ALONE),
    "identical pair, 1 m, stills": Scene(two_monitors(1.0), footage=STILLS),
    "identical pair, 2.5 m, stills": Scene(two_monitors(2.5), footage=STILLS),
    "crop 120 ms late, Glasses 2, gaze 60 ms late": Scene(
        two_monitors(1.8, 1.5, 0.12), glasses=replace(FULL_HD, model=2, gaze_to_scene_s=0.06)
    ),
    "real clip, 2 m": Scene(
        one_monitor(2.0), Behaviour(), replace(FULL_HD, offset_s=0.71), 9.0, footage=CLIP
    ),
    "letterbox, white bezel, smoke, dark, 30 Hz": Scene(
        Room((Screen(aspect=5 / 4, bezel_grey=220, turn_deg=25),), clutter=150, light=0.25),
        ALONE,
        rate_hz=30,
        faults={"smoke": Intervals([(12, 16)]), "dark": Intervals([(24.5, 25.5)])},
    ),
    "bare walls, 50 Hz": Scene(replace(two_monitors(1.5), clutter=0), rate_hz=50),
    "crop alone, 2x, stills": Scene(Room((Screen(magnification=2.0),)), ALONE, footage=STILLS),
    "monitors 100° apart": Scene(Room((Screen(-50), Screen(50, 1.8)))),
    "30 minutes": Scene(
        two_monitors(1.1, 1.5, 0.1),
        Behaviour(
            monitors=[(40 * n, 1 + n % 2) for n in range(46)],
            away=Intervals([(t, t + 2 + t % 11) for t in range(50, 1800, 73)]),
            occluded=Intervals([(t, t + 3) for t in range(30, 1800, 190)]),
        ),
        Glasses(2, 480, offset_s=41.237, drift_ppm=100, pauses=Intervals([(700, 733.3)])),
        1800.0,
        video_px=(384, 216),
        parts_s=((0, 500), (500, 1200), (1217.4, 1860)),
    ),
    "poor camera, restless head, stills": Scene(
        replace(two_monitors(2.0, 1.4, 0.07), light=0.12),
        replace(BUSY, head_deg=4.0),
        replace(FULL_HD, exposure_s=0.03, gain=1.7, grain=6, rolling_s=0.025),
        footage=STILLS,
    ),
    "three monitors, a switch every 2 s, stills": Scene(
        Room((Screen(-35, 1.6), Screen(0, 2.0), Screen(30, 1.4, magnification=1.7, latency_s=0.2))),
        Behaviour([(23 + 2 * n, 1 + (n + n // 4) % 3) for n in range(9)], head_deg=3.0),
        replace(FULL_HD, scene_width_px=1280, offset_s=22.77, exposure_s=0.02, rolling_s=0.02),
        18.0,
        footage=STILLS,
    ),
}


def render(scene, folder, seed):
    """The recording, the video and the truth, made only if the folder does not hold them."""
    video_path = scene.footage or folder / "video"
    if not (folder / "truth.csv").exists():
        drawn = simulate_laparoscope(scene.parts_s[-1][1], seed, scene.video_px, scene.rate_hz)
        spans_s = list(pairwise(np.unique(scene.parts_s)))
        if not scene.footage:
            write_parts(video_path, FaultyVideo(drawn, **scene.faults), spans_s)
        video = open_video(video_path)
        scale = np.array(video.size_px) / drawn.size_px
        track = fixating(drawn.target * [1, *scale], seed)
        _, truth = simulate_wearer(
            folder / "glasses",
            video,
            track,
            scene.duration_s,
            seed,
            room=scene.room,
            glasses=replace(scene.glasses, noise_deg=0.0),
            behaviour=scene.behaviour,
        )
        if not scene.footage:
            for file, span_s in zip(video_files(video_path), spans_s, strict=True):
                if span_s not in scene.parts_s:  # on the monitors, but not recorded
                    file.unlink()
                    truth.loc[truth["time_s"].between(*span_s), "status"] = "unmapped"
        truth.to_csv(folder / "truth.csv", index=False)
    return folder / "glasses", video_path, pd.read_csv(folder / "truth.csv")


def measure(name, recording, video, truth):
    try:
        found = align_files(recording, video)
    except NoMatchError:
        return {"scene": name, "mapped": "no match"}
    return {
        "scene": name,
        **score_mapping(found.track, truth),
        "error_ms": 1000 * max(segment.error_s for segment in found.clock.segments),
        "gaze_delay_ms": 1000 * found.gaze_to_scene.estimated_s,
        "latency_ms": 1000 * found.monitors["latency_s"].max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()

    def wanted(name):
        return (
            any(part in name for part in arguments.names)
            if arguments.names
            else name != "30 minutes"
        )

    rows, drawn = [], []
    if STILLS.exists() and wanted("operating-room"):
        truth = pd.read_csv(STILLS.parent / "truth.csv")
        rows.append(measure("operating-room", STILLS.parent / "glasses", STILLS, truth))
    with tempfile.TemporaryDirectory() as scratch:
        for seed, (name, scene) in enumerate(SCENES.items()):
            if wanted(name) and (scene.footage is None or scene.footage.exists()):
                folder = Path(arguments.keep or scratch) / f"scene{seed}"
                rendered = render(scene, folder, seed)
                rows.append(measure(name, *rendered))
                drawn += [] if scene.footage else [rendered]
        print_table(rows)
        wrong = [
            measure("", recording, video, truth)
            for (recording, _, truth), (_, video, _) in permutations(drawn, 2)
        ]
    refused = sum(row["mapped"] == "no match" for row in wrong)
    if wrong:
        print(f"Refused {refused} of {len(wrong)} pairings of one scene with another's video.")


if __name__ == "__main__":
    main()
