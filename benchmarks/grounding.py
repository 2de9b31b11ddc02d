"""Accuracy and speed of `intraop ground`.

    python benchmarks/grounding.py [--scenes N] [--long-s SECONDS] [PICTURE ...]

Each picture, such as a real laparoscopic frame, is deformed in a known way under a drawn
instrument, without and with a second one that only retracts. Without pictures the tissue is drawn.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from timing import print_table, time_call, time_command

from intraop.datamodel.settings.grounding import GroundingSettings
from intraop.io.images import read_image
from intraop.io.video import open_video
from intraop.simulate.dissection import SimulatedDissection
from intraop.study.grounding import ground_video

MOTIONS = ("diffeomorphic", "homography", "similarity")


def median_error_px(labels, scene):
    both = labels.hotspots.round({"time_s": 3}).merge(
        scene.hotspot.round({"time_s": 3}), on="time_s"
    )
    return float(np.hypot(both.x_px_x - both.x_px_y, both.y_px_x - both.y_px_y).median())


def middle(picture):
    """The part of a frame that is clear of the black border."""
    height, width = picture.shape[:2]
    return picture[height // 10 : -height // 10, width // 5 : -width // 5]


def accuracy(folder, pictures):
    for number, picture in enumerate(pictures):
        tissue = picture and middle(read_image(picture))
        scene = SimulatedDissection(15, number, tissue=tissue, cue=False, retractor=number % 2 == 1)
        video, masks = folder / f"{number}.mp4", folder / f"masks{number}"
        scene.write(video, masks)
        row = {"Tissue": picture.stem if picture else "drawn", "Retractor": number % 2 == 1}
        for motion in MOTIONS:
            settings = GroundingSettings(motion=motion)
            labels = ground_video(video, folder / "labels", settings, masks=masks, preview=False)
            row[f"{motion}, px"] = median_error_px(labels, scene)
        labels = ground_video(video, folder / "labels", preview=False)
        yield row | {"with the detector, px": median_error_px(labels, scene)}


def speed(folder, durations_s):
    for duration_s in durations_s:
        video, masks = folder / f"{duration_s}s.mp4", folder / f"masks{duration_s}s"
        SimulatedDissection(duration_s, 99).write(video, masks)
        decoding = time_call(lambda video=video: sum(1 for _ in open_video(video).frames()))[1]
        out = folder / f"labels{duration_s}s"
        costs = {
            "intraop ground": time_command("ground", video, "-o", out / "a"),
            "intraop ground --masks": time_command(
                "ground", video, "--masks", masks, "-o", out / "b"
            ),
            "ground_video, no preview": time_call(ground_video, video, out / "c", preview=False)[1],
        }
        for name, cost in costs.items():
            yield {
                "Work, 854 x 480": name,
                "Video, s": duration_s,
                "Wall, s": cost.wall_s,
                "Times real time": duration_s / cost.wall_s,
                "CPU over decoding": cost.cpu_s / decoding.cpu_s,
                "Peak, MB": cost.peak_mb,
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="*", type=Path)
    parser.add_argument("--scenes", type=int, default=2, help="drawn scenes, without pictures")
    parser.add_argument("--long-s", type=int, default=75, help="0 leaves out the timing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if pictures := options.pictures or [None] * options.scenes:
            print_table(list(accuracy(Path(scratch), pictures)))
        if options.long_s:
            print_table(list(speed(Path(scratch), (15, options.long_s))))
