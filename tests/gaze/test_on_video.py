import io

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import mahalanobis

from intraop.datamodel import Intervals
from intraop.gaze import (
    analyse_gaze,
    centre_bias,
    gaze_measures,
    mapped_fixations,
    pooled_centre_bias,
    video_measures,
)
from intraop.report.centre_bias_figure import centre_bias_figure
from intraop.simulate.eyes import simulate_eyes

SIZE = (1920, 1080)


@pytest.fixture(scope="module")
def session():
    """The video fills the scene image; monitor 2 is watched for the first 50 s of 200."""
    gaze = simulate_eyes(200, 0).gaze
    seen = gaze.samples
    mapped = pd.DataFrame(
        {
            "time_s": seen.time_s + 1000,
            "x_px": seen.x * SIZE[0],
            "y_px": seen.y * SIZE[1],
            "recording_time_s": seen.time_s,
            "status": np.where(seen.x.isna(), "lost", "on_screen"),
            "monitor": np.where(seen.time_s < 50, 2.0, 1.0),
        }
    )
    return analyse_gaze(gaze), mapped


def points(values):
    return pd.DataFrame(values, columns=["x_px", "y_px"])


def test_video_entropy_is_scene_entropy_when_the_pictures_coincide(session):
    analysis, mapped = session
    sge, gte, dwell = video_measures(analysis, mapped, SIZE, assistive_monitor=2)
    assert [sge.value, gte.value] == pytest.approx([m.value for m in gaze_measures(analysis)[1:3]])
    assert dwell.value == pytest.approx(0.25, abs=0.01)
    assert len(video_measures(analysis, mapped, SIZE)) == 2


def test_dwell_counts_only_fixations_on_a_monitor_within_the_phase(session):
    analysis, mapped = session
    away = mapped.recording_time_s.between(50, 75)
    mapped = mapped.assign(status=mapped.status.mask(away, "unmapped"))
    phase = Intervals([(25, 100)])
    dwell = video_measures(analysis, mapped, SIZE, phase, assistive_monitor=2)[2]
    assert dwell.value == pytest.approx(0.5, abs=0.02)
    assert "was not mapped" in dwell.note
    fixations = mapped_fixations(analysis, mapped)
    assert fixations.x_px[fixations.start_s.between(51, 74)].isna().all()


def test_nothing_mapped_is_missing_and_not_zero(session):
    analysis, mapped = session
    for track in (mapped.assign(status="off_screen"), mapped[:0]):
        measures = video_measures(analysis, track, SIZE, assistive_monitor=2)
        assert [np.isnan(m.value) and "mapped" in m.note for m in measures] == [True] * 3


def test_centre_bias_equals_scipy_and_pools_exactly():
    cloud = np.random.default_rng(0).multivariate_normal([1000, 500], [[3e4, 5e3], [5e3, 1e4]], 900)
    bias = centre_bias(points([*cloud, (np.nan, np.nan), (-5, 10)]), SIZE)
    expected = mahalanobis(cloud.mean(axis=0), [960, 540], np.linalg.inv(np.cov(cloud.T)))
    assert bias.n_points == 900 and bias.mahalanobis == pytest.approx(expected)
    pooled = pooled_centre_bias([centre_bias(points(p), SIZE) for p in np.split(cloud, [0, 200])])
    assert pooled.mahalanobis == pytest.approx(expected)
    assert np.array_equal(pooled.heat_map, bias.heat_map)


def test_even_gaze_has_density_one_at_every_radius():
    even = np.mgrid[1:1920:2, 1:1080:2].reshape(2, -1).T
    assert centre_bias(points(even), SIZE).radial.density.to_numpy() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("count, words", [(0, "too few"), (50, "Mahalanobis")])
def test_the_figure_is_drawn_with_or_without_points(count, words):
    cloud = np.random.default_rng(0).normal(500, 100, (count, 2))
    figure = centre_bias_figure(centre_bias(points(cloud), SIZE), "$a$")
    figure.savefig(io.BytesIO(), format="svg")
    assert words in figure.axes[0].get_title(loc="left")
