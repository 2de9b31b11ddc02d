import pandas as pd
import pytest
from gaze_truth import follower, gaze_track
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel import InputError


@pytest.fixture
def lag(tmp_path):
    def run(gaze, candidate, *options, output="profile.csv"):
        paths = [tmp_path / name for name in ("gaze.csv", "candidate.csv", output)]
        gaze.to_csv(paths[0], index=False)
        candidate.to_csv(paths[1], index=False)
        words = ["lag", *map(str, paths[:2]), "-o", str(paths[2]), *options]
        return CliRunner().invoke(app, words, catch_exceptions=False).output, pd.read_csv(paths[2])

    return run


@pytest.fixture(scope="module")
def gaze():
    return gaze_track(30, 0)


def test_it_writes_the_profile_and_prints_the_lag(lag, gaze):
    printed, profile = lag(gaze, follower(gaze, -0.2, 25, noise_px=5))
    assert list(profile) == ["lag_s", "recurrence_rate", "n_pairs"] and len(profile) == 301
    assert "-0.20 s (the candidate leads gaze)" in printed


def test_the_option_overrides_the_column(lag, gaze):
    printed, profile = lag(gaze, follower(gaze, -0.2, 25), "--px-per-deg", "5000")
    assert (profile.recurrence_rate == 1).all() and "No peak lag" in printed


def test_mistakes_are_named(lag, gaze):
    with pytest.raises(InputError, match="--px-per-deg"):
        lag(gaze.drop(columns="px_per_deg"), gaze)
    with pytest.raises(InputError, match="--radius-deg is -1"):
        lag(gaze, gaze, "--radius-deg", "-1")
    with pytest.raises(InputError, match="one clock"):
        lag(gaze, gaze.assign(time_s=gaze.time_s + 1000))
    with pytest.raises(InputError, match="replace an input"):
        lag(gaze, gaze, output="gaze.csv")
