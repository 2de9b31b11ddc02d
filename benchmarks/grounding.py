"""Accuracy of `intraop ground`.

    python benchmarks/grounding.py [--scenes N] [PICTURE ...]

Each picture, such as a real laparoscopic frame, is deformed in a known way under a drawn
instrument, without and with a second one that only retracts. Without pictures the tissue is drawn.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from timing import print_table

from intraop.datamodel.settings.grounding import GroundingSettings
from intraop.io.images import read_image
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="*", type=Path)
    parser.add_argument("--scenes", type=int, default=2, help="drawn scenes, without pictures")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(accuracy(Path(scratch), options.pictures or [None] * options.scenes))
