"""How well the detector finds instruments in real, public footage.

    INTRAOP_TEST_DATA=... python benchmarks/instruments_accuracy.py [--model FILE] [--held-out]
        [--sam2]

VID70 is scored only with --held-out. Make no choice on it, or it stops being held out.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from timing import print_table

from intraop.affordance import InstrumentDetector, detect_instruments, mask_accuracy, tips_track
from intraop.io.images import image_files, read_image
from intraop.io.labels import read_labels
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.vision.circle import find_picture_area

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


def masks_overlap(detector, folder, refine=None):
    def scored():
        for labelled in read_labels(folder / "polygons"):
            area = find_picture_area(labelled.image)
            found = detector.detect(labelled.image, area)
            yield refine(labelled.image, found, area) if refine else found, labelled.labels

    return {"Masks": "with SAM2" if refine else "detector"} | mask_accuracy(scored())


def simulated_tips(detector, seeds=range(100, 110)):
    """The `tips` target against the truth: its error, and the shift in time that fits best."""
    errors_px, shifts_ms, shifts_s = [], [], np.arange(-0.1, 0.1, 0.002)
    for seed in seeds:
        video = simulate_laparoscope(20, seed)
        ours = tips_track(detect_instruments(video, detector))
        true = (video.target.x_px + 1j * video.target.y_px).to_numpy()
        points = (ours.x_px + 1j * ours.y_px).to_numpy()
        errors_px.extend(np.abs(points - true))
        misses = points - np.interp(video.times_s + shifts_s[:, None], video.times_s, true)
        spread = np.nanmean(np.abs(misses - np.nanmean(misses, axis=1, keepdims=True)), axis=1)
        shifts_ms.append(1000 * abs(shifts_s[spread.argmin()]))
    return {
        "Simulated frames (960 x 540)": len(errors_px),
        "With a target (%)": 100 * np.isfinite(errors_px).mean(),
        "Median error (px)": np.nanmedian(errors_px),
        "95th percentile (px)": np.nanpercentile(errors_px, 95),
        "Largest time shift (ms)": max(shifts_ms),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--sam2", action="store_true", help="needs the train extra")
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
    refiners = [None]
    if options.sam2:
        from intraop.training.sam2 import Sam2Refiner

        refiners.append(Sam2Refiner())
    outlined = surgery / "cholecinstanceseg_vid03"
    print_table([masks_overlap(detector, outlined, refine) for refine in refiners])
    print_table([simulated_tips(detector)])
