import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.affordance.grounding import Warp, fit_diffeomorphism, fit_ransac
from intraop.vision.tracking import Field, grid_shape, sample

SIZE_PX = (427, 240)
GRID = np.mgrid[0.3:427:7, 0.3:240:7].reshape(2, -1).T


def deformed(points):
    """A pan, zoom and roll, and a local pull of 14 pixels."""
    z = points @ [1, 1j]
    z = (
        1.1 * np.exp(0.08j) * z
        + 9
        - 20j
        + (12 + 7j) * np.exp(-0.5 * (abs(z - 200 - 110j) / 45) ** 2)
    )
    return np.column_stack([z.real, z.imag])


def errors_px(warp, points):
    return np.hypot(*(warp.forward(points) - deformed(points)).T)


def assert_invertible(warp):
    corner = warp.forward(GRID)
    across, down = (warp.forward(GRID + step) - corner for step in 1e-7 * np.eye(2))
    assert (across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]).min() > 0
    assert np.hypot(*(warp.backward(corner) - GRID).T).max() < 0.25  # 0.5 px at 854 wide


@pytest.mark.parametrize("homography", [False, True])
def test_a_local_pull_is_recovered_under_an_instrument_despite_stray_tracks(homography):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, SIZE_PX, (500, 2))
    points = points[(points[:, 0] < 195) | (abs(points[:, 1] - 110) > 14)]
    query = deformed(points) + rng.normal(0, 0.2, points.shape)
    query[::15] += rng.normal(0, 15, query[::15].shape)
    warp = fit_diffeomorphism(points, query, SIZE_PX, homography=homography)
    tip = np.array([[200.0, 110.0]])
    assert np.median(errors_px(warp, GRID)) < 0.3
    assert errors_px(warp, tip) < 1.5
    assert errors_px(fit_ransac(points, query, SIZE_PX, homography=homography), tip) > 10
    assert_invertible(warp)


@given(st.integers(0, 1000), st.floats(1, 40))
def test_tracks_that_cross_each_other_still_give_an_invertible_map(seed, scatter_px):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, SIZE_PX, (80, 2))
    query = points + rng.normal(0, scatter_px, points.shape)
    assert_invertible(fit_diffeomorphism(points, query, SIZE_PX, homography=seed % 2 == 0))


def test_a_field_that_would_fold_the_picture_does_not_once_integrated():
    x = np.indices(grid_shape(SIZE_PX, 10))[1] * 10.0
    push = 45 * np.sin(x / 30)  # a slope of -1.5
    assert_invertible(Warp(np.eye(3), Field(np.dstack([push, 0 * push]).astype("f4"), 10)))


def test_a_mirror_is_no_baseline():
    assert fit_ransac(GRID, GRID * [-1, 1], SIZE_PX, homography=True) is None


def test_more_points_than_opencv_takes_at_once():
    points = np.random.default_rng(0).uniform(0, 9, (70_000, 2))
    ramp = np.tile(np.arange(10, dtype="f4"), (10, 1))
    np.testing.assert_allclose(sample(ramp, points), points[:, 0], atol=0.02)
