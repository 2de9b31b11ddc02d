import numpy as np
import pandas as pd
import pytest
from gaze_truth import follower, gaze_track
from hypothesis import given
from hypothesis import strategies as st

from intraop.datamodel import InputError, Intervals
from intraop.datamodel.settings.lag import LagSettings
from intraop.gaze import compare_tracks, lag_methods, recurrence_profile

ALL = {"all": Intervals.always()}


def on_the_grid(x, y):
    return pd.DataFrame({"time_s": np.arange(len(x)) / 50, "x_px": x, "y_px": y})


def summary(gaze, candidate, phases=ALL):
    return compare_tracks(gaze, {"c": candidate}, phases, None).summary.iloc[0]


@pytest.fixture(scope="module")
def gaze():
    return gaze_track(120, 0)


@pytest.mark.parametrize("case", ["eyemovement", "lund2d", "delayed2d"])
def test_profiles_equal_those_of_r(data, case):
    folder = data / "gaze/crqa-reference"
    series, expected = (pd.read_csv(folder / f"{case}_{p}.csv") for p in ("input", "expected"))
    if case == "eyemovement":
        tracks = on_the_grid(series.narrator, 0.0), on_the_grid(series.listener, 0.0)
        settings = LagSettings(radius_deg=0.001, max_lag_s=2)
    else:
        tracks = on_the_grid(series.x1, series.y1), on_the_grid(series.x2, series.y2)
        settings = LagSettings()
    profile = recurrence_profile(*tracks, px_per_deg=1, settings=settings)
    assert profile.lag_s.to_numpy() == pytest.approx(expected.lag / 50)
    assert profile.recurrence_rate.to_numpy() == pytest.approx(expected.rr, abs=1e-9)


@given(st.integers(0, 1000), st.lists(st.integers(0, 130), max_size=6, unique=True))
def test_gaps_and_segments_equal_a_plain_loop(seed, cuts):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 6, (2, 120, 2)).astype(float)
    points[rng.random((2, 120)) < 0.2] = np.nan
    scale = rng.choice([2.0, 10 / 3], 120)
    bounds = np.reshape(sorted(cuts)[: len(cuts) // 2 * 2], (-1, 2))
    hits, pairs = np.zeros((2, 51))
    for first, stop in bounds:
        for i in range(first, min(stop, 120)):
            for j in range(max(first, i - 25), min(stop, 120, i + 26)):
                distance = np.hypot(*(points[0, i] - points[1, j]))
                pairs[j - i + 25] += np.isfinite(distance)
                hits[j - i + 25] += distance <= 1.5 * scale[i]
    profile = recurrence_profile(
        on_the_grid(*points[0].T).assign(px_per_deg=scale),
        on_the_grid(*points[1].T).dropna() if seed % 2 else on_the_grid(*points[1].T),
        within=Intervals(bounds / 50),
        settings=LagSettings(max_lag_s=0.5),
    )
    assert profile.n_pairs.tolist() == pairs.tolist()
    np.testing.assert_allclose(profile.recurrence_rate, hits / np.where(pairs, pairs, np.nan))


@pytest.mark.parametrize("gaze_hz", [50, 49.91, 100, 99.82])
@pytest.mark.parametrize("rate_hz, start_s", [(25, 0), (25, 0.001), (29.97, 0), (50, 0.009)])
def test_no_rate_shifts_the_lag_or_combs_the_profile(gaze_hz, rate_hz, start_s):
    fine = gaze_track(100, 1, rate_hz=1000)
    gaze = follower(fine, 0, gaze_hz, noise_px=5).assign(px_per_deg=40.0)
    result = compare_tracks(gaze, {"c": follower(fine, -0.2, rate_hz, start_s)}, ALL, None)
    assert result.summary.corrected_lag_s[0] == pytest.approx(-0.2, abs=0.004)
    assert result.summary.peak_lag_s[0] == pytest.approx(-0.2, abs=0.021)
    assert np.abs(np.diff(result.profiles.n_pairs)).max() <= 2
    rates = result.profiles.recurrence_rate.to_numpy()
    assert abs(np.mean(rates[:-1:2] - rates[1::2])) < 0.001


def test_a_trailing_candidate_has_a_positive_lag_at_every_radius(gaze):
    result = compare_tracks(gaze, {"assistant": follower(gaze, 0.48, 50)}, ALL, None)
    assert result.radii.radius_deg.tolist() == [1, 1.5, 2, 3]
    assert result.radii.corrected_lag_s.to_numpy() == pytest.approx(0.48, abs=0.02)
    profile = result.profiles
    centroid_s = (profile.lag_s * profile.recurrence_rate).sum() / profile.recurrence_rate.sum()
    assert result.summary.centroid_lag_s[0] == pytest.approx(centroid_s)
    assert 0 < centroid_s < 0.4


def test_a_lag_is_found_on_a_slow_rhythmic_path():
    time_s = np.arange(3000) / 50
    gaze = on_the_grid(300 * np.cos(0.6 * time_s), 300 * np.sin(0.6 * time_s))
    found = summary(gaze.assign(px_per_deg=40.0), gaze.assign(time_s=time_s - 0.3))
    assert [found.peak_lag_s, found.corrected_lag_s] == pytest.approx([-0.3, -0.3], abs=0.011)


def test_unrelated_tracks_seldom_show_a_lag(gaze):
    lags = [summary(gaze, gaze_track(120, seed)).peak_lag_s for seed in range(1, 21)]
    assert np.isfinite(lags).sum() <= 1


@pytest.mark.parametrize(
    "make, reason",
    [
        (lambda gaze: gaze.assign(x_px=960.0, y_px=540.0), "does not move"),
        (lambda gaze: follower(gaze.assign(x_px=960.0, y_px=540.0), 0, 25, noise_px=1), "recurr"),
        (lambda gaze: follower(gaze, 3.1, 25), "check the clocks"),
        (lambda gaze: gaze[:300], "are needed"),
        (lambda gaze: gaze[:0], "are needed"),
        (lambda gaze: gaze.assign(status="off_screen"), "are needed"),
    ],
)
def test_what_is_no_finding_has_no_lag(gaze, make, reason):
    found = summary(gaze, make(gaze))
    assert found[["peak_lag_s", "corrected_lag_s"]].isna().all()
    assert np.isnan(found.centroid_lag_s) == (reason in ("does not move", "are needed"))
    assert reason in found.note


def test_distances_are_taken_on_matched_samples():
    late = np.arange(100) >= 40
    gaze = on_the_grid(np.full(100, 100.0), 50.0).assign(px_per_deg=10.0)
    candidates = {
        "tips": on_the_grid(np.where(late, 190.0, 110.0), 50.0),
        "assistant": on_the_grid(np.where(late, np.nan, 130.0), 50.0),
    }
    distances = compare_tracks(
        gaze, candidates, ALL | {"absent": Intervals()}, (600, 100)
    ).distances
    assert distances[:3].drop(columns="phase").to_numpy().tolist() == [
        ["tips", "assistant", 10, 30, 20, 40],
        ["tips", "centre", 90, 200, 110, 100],
        ["assistant", "centre", 30, 200, 170, 40],
    ]
    assert distances.candidate_px[3:].isna().all()


def test_the_scale_is_never_guessed(gaze):
    bare = gaze.drop(columns="px_per_deg")
    with pytest.raises(InputError, match="px_per_deg"):
        recurrence_profile(bare, gaze)
    stated = recurrence_profile(bare, gaze, settings=LagSettings(px_per_deg=40))
    assert stated.equals(recurrence_profile(gaze, gaze, settings=LagSettings(px_per_deg=5)))


def test_no_candidates_or_no_gaze_give_tables_with_their_columns(gaze):
    assert "lag_s" in compare_tracks(gaze, {}, ALL, (1920, 1080)).profiles
    assert summary(gaze[:0], gaze).valid_s == 0


def test_the_methods_text_follows_the_settings():
    assert "2°" in lag_methods(LagSettings(radius_deg=2))
