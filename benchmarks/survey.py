"""The preference survey: how often its intervals cover the truth, and its commands' speed."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table, time_call, time_command

from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.stats.proportions import binomial
from intraop.survey import build_survey, preferences, read_votes
from intraop.survey.results import clustered_interval


def coverage(runs=1000):
    """Ten votes each. Respondents' own shares follow a beta distribution, or are all alike."""
    rng = np.random.default_rng(1)
    for people, share, correlation in [
        (28, 0.5, 0),
        (28, 0.5, 0.3),
        (28, 0.77, 0.3),
        (8, 0.5, 0.3),
    ]:
        shares = np.full((runs, people), share)
        if correlation:
            weight = 1 / correlation - 1
            shares = rng.beta(weight * shares, weight * (1 - shares))
        ours = by_vote = 0
        for counts in rng.binomial(10, shares):
            low, high = clustered_interval(counts, np.full(people, 10))
            plain = binomial(counts.sum(), 10 * people)
            ours += low <= share <= high
            by_vote += plain.ci_low <= share <= plain.ci_high
        design = {"respondents": people, "share": share, "correlation": correlation}
        yield design | {"ours (%)": 100 * ours / runs, "by vote (%)": 100 * by_vote / runs}


def speed(folder):
    operation = simulate_laparoscope(30, seed=1)
    write_video(folder / "video.mp4", operation.frames())
    operation.target.to_csv(folder / "tips.csv", index=False)
    for count in (1, 4):
        videos = folder / "videos.csv"
        videos.write_text("video,tips\n" + "video.mp4,tips.csv\n" * count)
        _, call = time_call(build_survey, videos, folder / f"call{count}", versions=1)
        command = time_command(
            "survey", "build", videos, "--versions", 1, "-o", folder / f"{count}"
        )
        for how, cost in (("call", call), ("command", command)):
            yield {"work": f"build {count} pairs of 30 s, 960 x 540", "how": how, **vars(cost)}
    for people in (30, 3000):
        votes = pd.MultiIndex.from_product(
            [range(people), ["a", "b"], ["accuracy", "stability", "zoom"], range(10)],
            names=["respondent", "comparison", "question", "clip"],
        ).to_frame(index=False)
        votes["preferred"] = np.random.default_rng(0).integers(2, size=len(votes))
        votes.to_csv(folder / "votes.csv", index=False)
        _, call = time_call(lambda: preferences(read_votes(folder / "votes.csv")))
        command = time_command("survey", "results", folder / "votes.csv", "-o", folder / "out.csv")
        for how, cost in (("call", call), ("command", command)):
            yield {"work": f"results of {people} respondents", "how": how, **vars(cost)}


if __name__ == "__main__":
    print_table(list(coverage()))
    with tempfile.TemporaryDirectory() as scratch:
        print_table(list(speed(Path(scratch))))
