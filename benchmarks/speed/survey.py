"""The preference survey's commands."""

import os
import subprocess
import time
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import psutil
from timing import COMMAND, Cost

from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.survey import build_survey, create_app, preferences, read_votes
from speed.row import measure, row, seconds


def rows(scratch, kept):
    operation, videos = simulate_laparoscope(30, seed=1), scratch / "videos.csv"
    write_video(scratch / "video.mp4", operation.frames())
    operation.target.to_csv(scratch / "tips.csv", index=False)
    for count in (1, 4):
        videos.write_text("video,tips\n" + "video.mp4,tips.csv\n" * count)
        yield measure(
            *("survey build", f"{count} × 30 s, 540p", videos, "--versions", 1),
            call=lambda output: build_survey(videos, output, versions=1),
            output="",
        )
    folder = scratch / "survey"
    videos.write_text("video,tips\nvideo.mp4,tips.csv\n")
    survey = build_survey(videos, folder, versions=1)
    for people in (30, 1000):
        given = f"{people} people"
        words = folder, "--add", people
        yield measure("survey invite", given, *words, call=lambda n=people: survey.invite(n))
        yield _serving(folder, survey.invite(people))
        yield _results(scratch / "votes.csv", people)


def _serving(folder, tokens):
    """From starting the server until everyone has had their first page."""
    start_s, browser = time.perf_counter(), build_opener(ProxyHandler({}))
    words = [COMMAND, "survey", "serve", folder, "--port", "0"]
    unbuffered = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=unbuffered) as server:
        try:
            address = server.stdout.readline().split()[2]
            for token in tokens:
                with browser.open(f"{address}/s/{token}/") as page:
                    page.read()
            process = psutil.Process(server.pid)
            cpu_s, held_mb = sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6
            cost = Cost(time.perf_counter() - start_s, cpu_s, held_mb)
        finally:
            server.terminate()
    client = create_app(folder).test_client()
    call_s = seconds(lambda: [client.get(f"/s/{token}/") for token in tokens])
    return row("`survey serve`", f"{len(tokens)} pages", call_s, cost)


def _results(path, people):
    votes = pd.MultiIndex.from_product(
        [range(people), ["a", "b"], ["accuracy", "stability", "zoom"], range(10)],
        names=["respondent", "comparison", "question", "clip"],
    ).to_frame(index=False)
    votes["preferred"] = np.random.default_rng(0).integers(2, size=len(votes))
    votes.to_csv(path, index=False)
    return measure(
        *("survey results", f"{people} people", path),
        call=lambda _: preferences(read_votes(path)),
        output=".csv",
    )
