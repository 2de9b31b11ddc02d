import shutil
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest

from intraop.survey import Survey, build_survey


def write_recording(path, duration_s=8):
    """Dark on the left and bright on the right, with sound and a patient's name."""
    image = np.tile(np.linspace(0, 255, 160).astype(np.uint8)[:, None], (90, 1, 3))
    with av.open(str(path), "w") as container:
        container.metadata["title"] = "Jane Roe"
        video, audio = container.add_stream("libx264", 10), container.add_stream("aac", 8000)
        video.width, video.height = 160, 90
        for _ in range(10 * duration_s):
            container.mux(video.encode(av.VideoFrame.from_ndarray(image)))
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        sound.sample_rate, sound.pts, sound.time_base = 8000, 0, Fraction(1, 8000)
        container.mux([*audio.encode(sound), *audio.encode(None), *video.encode(None)])


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """`hotspot` looks left, so its clips are the darker; `tips` looks right."""
    folder = tmp_path_factory.mktemp("videos")
    write_recording(folder / "operation.mp4")
    for method, x_px in (("hotspot", 30), ("tips", 130)):
        track = pd.DataFrame({"time_s": np.arange(80) / 10, "x_px": x_px, "y_px": 45})
        track.to_csv(folder / f"{method}.csv", index=False)
    (folder / "videos.csv").write_text(
        "video,start_s,hotspot,tips\noperation.mp4,00:00:02,hotspot.csv,tips.csv\n"
    )
    return folder / "videos.csv"


@pytest.fixture(scope="session")
def built(videos, tmp_path_factory):
    """Two versions of four pairs."""
    folder = tmp_path_factory.mktemp("built") / "survey"
    build_survey(videos, folder, clip_s=1, clips_per_video=4, versions=2, seed=0)
    return folder


@pytest.fixture
def survey(built, tmp_path):
    return Survey(shutil.copytree(built, tmp_path / "survey"))


@pytest.fixture
def start_server(survey):
    """Starts `intraop survey serve` on a free loopback port; gives the process and its address."""
    pytest.importorskip("flask")
    pytest.importorskip("waitress")
    processes = []

    def start():
        command = [sys.executable, "-c", "from intraop.cli.app import main; main()"]
        command += ["survey", "serve", str(survey.database.parent), "--port", "0"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        address = processes[-1].stdout.readline().split()[2]
        assert address.startswith("http://127.0.0.1:")
        return processes[-1], address

    yield start
    for process in processes:
        process.kill()
        process.communicate()
