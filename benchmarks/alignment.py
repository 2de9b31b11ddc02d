"""Speed of alignment at 1080p, beside SIFT on every frame and plain decoding of both videos.

    python benchmarks/alignment.py [--seconds N] [--keep DIR]

Rendering takes about two CPU seconds for each second of recording; --keep reuses it. SIFT is
timed on a few frames and scaled. With INTRAOP_TEST_DATA, the public operating room is timed too.
"""

import argparse
import os
import tempfile
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from timing import print_table, time_call, time_command

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.video import Frame
from intraop.io.video import open_video
from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.simulate.room import two_monitors
from intraop.simulate.wearer import Behaviour, Glasses, fixating, simulate_wearer
from intraop.study.align_files import align_files

SIFT_FRAMES = 8


def render(folder, duration_s):
    """Two monitors, one with a moving crop, and a tenth of the time spent looking away."""
    if not (folder / "glasses/scenevideo.mp4").exists():
        drawn = simulate_laparoscope(duration_s + 2, 11, (1920, 1080))
        frames = (
            Frame(frame.time_s, cv2.resize(frame.image, drawn.size_px))
            for frame in drawn.frames(width_px=640)
        )
        write_video(folder / "laparoscope.mp4", frames, crf=21, preset="superfast")
        starts_s = range(20, int(duration_s), 30)
        simulate_wearer(
            folder / "glasses",
            open_video(folder / "laparoscope.mp4"),
            fixating(drawn.target, 11),
            duration_s,
            11,
            room=two_monitors(1.6, 1.5, 0.1),
            glasses=Glasses(scene_width_px=1920, offset_s=1.234, drift_ppm=50),
            behaviour=Behaviour(
                monitors=[(time_s - 8, 2 - n % 2) for n, time_s in enumerate(starts_s)],
                away=Intervals([(time_s, time_s + 3) for time_s in starts_s]),
            ),
        )
    return folder


def decode(*paths):
    for path in paths:
        with av.open(str(path)) as container:
            container.streams.video[0].thread_type = "AUTO"
            for _ in container.decode(video=0):
                pass


def sift_each(pairs):
    """The usual method: keypoints in both frames, a ratio test and a homography."""
    sift, matcher = cv2.SIFT.create(), cv2.BFMatcher()
    for pair in pairs:
        (seen, seen_as), (shown, shown_as) = (sift.detectAndCompute(f.image, None) for f in pair)
        nearest = matcher.knnMatch(shown_as, seen_as, k=2)
        good = [best for best, second in nearest if best.distance < 0.75 * second.distance]
        if len(good) >= 4:
            source = np.float32([shown[match.queryIdx].pt for match in good])
            cv2.findHomography(source, np.float32([seen[m.trainIdx].pt for m in good]), cv2.RANSAC)


def measure(name, folder, scratch):
    recording, video = folder / "glasses", folder / "laparoscope.mp4"
    scene = open_video(recording / "scenevideo.mp4")
    found, call = time_call(align_files, recording, video)
    command = time_command("align", recording, video, "-o", scratch / "track.csv")
    _, decoding = time_call(decode, recording / "scenevideo.mp4", video)
    frames = [
        scene.frames(grey=True, max_rate_hz=1),
        open_video(video).frames(found.clock.segments[0].offset_s, grey=True, max_rate_hz=1),
    ]
    _, sift = time_call(sift_each, list(islice(zip(*frames, strict=False), SIFT_FRAMES)))
    scale = scene.duration_s * scene.rate_hz / SIFT_FRAMES
    return {
        "input": f"{name}, {scene.duration_s:.0f} s",
        "call (s)": call.wall_s,
        "command (s)": command.wall_s,
        "peak (MB)": command.peak_mb,
        "times real time": scene.duration_s / call.wall_s,
        "times faster than SIFT": scale * sift.wall_s / call.wall_s,
        "times decoding": call.wall_s / decoding.wall_s,
        "by CPU: than SIFT": scale * sift.cpu_s / call.cpu_s,
        "by CPU: decoding": call.cpu_s / decoding.cpu_s,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    public = Path(os.environ.get("INTRAOP_TEST_DATA", "no-data")) / "operating-room"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        rows = [measure("operating-room", public, scratch)] if public.exists() else []
        folder = (arguments.keep or scratch) / f"speed{arguments.seconds}"
        rows.append(measure("simulated", render(folder, arguments.seconds), scratch))
    print_table(rows)


if __name__ == "__main__":
    main()
