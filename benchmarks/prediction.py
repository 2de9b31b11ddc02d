"""`intraop predict` and `intraop instruments` on 1080p video, against plain decoding.

    python benchmarks/prediction.py [--video FILE] [--seconds 20 200]

The video is simulated (25 frames a second, about 5 Mbit/s) unless you name one.
"""

import argparse
import tempfile
from pathlib import Path

import av
from timing import print_table, time_call, time_command

from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.study.instruments import predict_video

PART_S = 10


def simulated(folder, duration_s):
    """A folder of parts. Drawing and encoding are slow, so they are all the same part."""
    part = folder / "part.mp4"
    if not part.exists():
        write_video(part, simulate_laparoscope(PART_S, 50, (1920, 1080)).frames(), crf=23)
    parts = folder / f"{duration_s}s"
    parts.mkdir()
    for number in range(max(1, duration_s // PART_S)):
        (parts / f"{number}.mp4").hardlink_to(part)
    return parts


def decode(video):
    """The peer: every frame decoded by PyAV, and nothing done with it."""
    count = 0
    for file in sorted(video.iterdir()) if video.is_dir() else [video]:
        with av.open(file) as container:
            container.streams.video[0].thread_type = "AUTO"
            count += sum(1 for _ in container.decode(video=0))
    return count


def rows(video, output):
    frames, decoding = time_call(decode, video)
    costs = {
        "plain decoding": decoding,
        "`predict_video`, tips": time_call(predict_video, video)[1],
        "`intraop predict`, tips": time_command("predict", video, "-o", output),
        "`intraop predict`, axes over 5 s": time_command(
            "predict", video, "--method", "axes", "--averaging-s", 5, "-o", output
        ),
        "`intraop instruments`": time_command("instruments", video, "-o", output),
    }
    return [
        {
            "Work": name,
            "Frames": frames,
            "Frames a second": frames / cost.wall_s,
            "Times decoding": cost.wall_s / decoding.wall_s,
            "CPU ms a frame": 1000 * cost.cpu_s / frames,
            "Peak MB": cost.peak_mb,
        }
        for name, cost in costs.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--video", type=Path)
    parser.add_argument("--seconds", type=int, nargs="+", default=[20, 200])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        videos = (
            [options.video] if options.video else [simulated(folder, s) for s in options.seconds]
        )
        print_table([row for video in videos for row in rows(video, folder / "out.csv")])
