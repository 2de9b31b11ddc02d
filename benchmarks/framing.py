"""Auto-framing at 1080p: speed beside plain re-encoding, and steadiness on a noisy target."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table, time_call, time_command

from intraop.affordance.framing import Framer
from intraop.datamodel.video import Frame
from intraop.io.video import open_video
from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.study.framing import frame_video

SIZE_PX = (1920, 1080)
RATE_HZ = 25


def steadiness():
    """Random reachable targets with 25 px of noise, for 30 s each, starting from the full view."""
    rng = np.random.default_rng(7)
    for zoom, with_tips in (("centred", False), ("close", True)):
        settled_s, errors_px, moves_px, corners_px = [], [], [], []
        for target_px in rng.uniform(0.3, 0.7, (20, 2)) * SIZE_PX:
            framer = Framer(SIZE_PX)
            points = enumerate(rng.normal(target_px, 25, (30 * RATE_HZ, 2)))
            crops = np.array(
                [framer.update(n / RATE_HZ, p, p if with_tips else ()) for n, p in points]
            )
            centres_px = crops[:, :2] + crops[:, 2:] / 2
            error_px = np.hypot(*(centres_px - target_px).T)
            settled_s.append((np.flatnonzero(error_px > 60).max(initial=-1) + 1) / RATE_HZ)
            errors_px.append(error_px[5 * RATE_HZ :])
            moves_px.append(np.hypot(*np.diff(centres_px[5 * RATE_HZ :], axis=0).T))
            corners_px.append(np.hypot(*np.diff(crops[5 * RATE_HZ :, :2], axis=0).T))
        yield {
            "zoom": zoom,
            "within 60 px by (s)": max(settled_s),
            "largest error after 5 s (px)": np.max(errors_px),
            "centre, mean move (px/frame)": np.mean(moves_px),
            "centre, largest": np.max(moves_px),
            "corner, largest": np.max(corners_px),
        }


def speed(folder):
    laparoscope = simulate_laparoscope(4, seed=3, size_px=SIZE_PX)
    images = [frame.image for frame in laparoscope.frames()]
    images += images[::-1]
    for duration_s in (4, 40):
        video, output, targets = folder / "in.mp4", folder / "out.mp4", folder / "targets.csv"
        times_s = np.arange(duration_s * RATE_HZ) / RATE_HZ
        write_video(video, (Frame(t, images[n % len(images)]) for n, t in enumerate(times_s)))
        track = pd.DataFrame({"time_s": times_s, "x_px": 960 + 300 * np.sin(times_s), "y_px": 450})
        track.to_csv(targets, index=False)
        frames = open_video(video).frames()
        _, peer = time_call(write_video, folder / "copy.mp4", frames, preset="superfast")
        crops, call = time_call(frame_video, video, output, track)
        assert len(crops) == len(times_s)
        costs = {
            "decode and encode only": peer,
            "frame_video with targets": call,
            "intraop frame": time_command("frame", video, "-o", output),
            "intraop frame --side-by-side": time_command(
                "frame", video, "--side-by-side", "-o", output
            ),
        }
        for work, cost in costs.items():
            ratios = {"x real time": duration_s / cost.wall_s, "x peer": cost.wall_s / peer.wall_s}
            yield {"work": work, "video_s": duration_s, **vars(cost), **ratios}


if __name__ == "__main__":
    print_table(list(steadiness()))
    with tempfile.TemporaryDirectory() as scratch:
        print_table(list(speed(Path(scratch))))
