"""How well the detector finds instruments in real, public footage.

    INTRAOP_TEST_DATA=... python benchmarks/instruments_accuracy.py [--model FILE] [--held-out]

VID70 is scored only with --held-out. Make no choice on it, or it stops being held out.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from timing import print_table

from intraop.affordance.detector import InstrumentDetector
from intraop.io.images import image_files, read_image

DEVELOPMENT, HELD_OUT = ["VID68", "VID74"], ["VID70"]


def labelled_frames(folder, operation):
    """Each CholecT50 frame that has a box: the image, and boxes as left, top, right, bottom."""
    labels = json.loads((folder / "labels" / f"{operation}.json").read_text())["annotations"]
    for file in image_files(folder / "frames" / operation):
        # An instrument with two actions has its box twice, and -1 stands for no box.
        boxes = {tuple(row[3:7]) for row in labels.get(str(int(file.stem)), []) if row[5] > 0}
        if boxes:
            image = read_image(file)
            x, y, width, height = (np.array(sorted(boxes)) * (image.shape[1::-1] * 2)).T
            yield image, np.column_stack([x, y, x + width, y + height])


def tips_in_boxes(detector, frames):
    """A frame without a detection counts as a miss."""
    best, held, tips = [], [], []
    for image, boxes in frames:
        points = np.array([[found.x_px, found.y_px] for found in detector.detect(image)])
        points = points.reshape(-1, 1, 2)
        inside = ((points >= boxes[:, :2]) & (points <= boxes[:, 2:])).all(axis=2)
        best.append(inside[:1].any())
        held.extend(inside.any(axis=0))
        tips.append(len(points))
    return {
        "Frames": len(best),
        "Boxes": len(held),
        "Best tip in a box (%)": 100 * np.mean(best),
        "Boxes holding a tip (%)": 100 * np.mean(held),
        "Tips a frame": np.mean(tips),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--held-out", action="store_true")
    options = parser.parse_args()
    surgery = Path(os.environ["INTRAOP_TEST_DATA"]) / "surgery"
    detector = InstrumentDetector(options.model.read_bytes() if options.model else None)
    print_table(
        [
            {"Operation": name}
            | tips_in_boxes(detector, labelled_frames(surgery / "cholect50_val", name))
            for name in DEVELOPMENT + (HELD_OUT if options.held_out else [])
        ]
    )
