import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.affordance.framing import Crop, Framer, follow
from intraop.datamodel.errors import InputError
from intraop.datamodel.video import Frame

SIZE = (1920, 1080)
FULL = (0, 0, *SIZE)


def crops(targets, tips=None, rate_hz=25, size=SIZE):
    framer = Framer(size)
    tips = [()] * len(targets) if tips is None else tips
    steps = enumerate(zip(targets, tips, strict=True))
    return np.array([framer.update(n / rate_hz, target, tip) for n, (target, tip) in steps])


def centres(found):
    return found[:, :2] + found[:, 2:] / 2


point = st.none() | st.tuples(st.floats(-500, 2500), st.floats(-500, 1500) | st.just(np.nan))


@given(st.lists(st.tuples(st.floats(0, 3), point, point), max_size=40))
def test_the_crop_keeps_its_shape_and_stays_inside(steps):
    framer, time_s = Framer(SIZE), 0.0
    for step_s, target, tip in steps:
        time_s += step_s
        left, top, width, height = framer.update(time_s, target, [tip] if tip else [])
        assert width / height == pytest.approx(16 / 9)
        assert 0.6 * 1920 <= width <= 1920
        assert min(left, top) >= 0
        assert left + width <= 1920 + 1e-9 and top + height <= 1080 + 1e-9


@pytest.mark.parametrize("working", [False, True])
@pytest.mark.parametrize("size", [SIZE, (854, 480)])
@pytest.mark.parametrize("share", [(0.5, 0.5), (0.32, 0.66), (0.6, 0.45)])
def test_it_settles_on_a_noisy_target_and_stays_steady(share, size, working):
    target = np.multiply(share, size)
    noisy = target + np.random.default_rng(0).normal(0, 25, (750, 2))
    found = centres(crops(noisy, noisy if working else None, size=size))
    assert np.hypot(*(found[75:] - target).T).max() < 60
    assert np.hypot(*np.diff(found[100:], axis=0).T).max() < 1.5


def test_a_step_is_followed_within_three_seconds_without_overshoot():
    found = centres(crops([(600, 540)] * 150 + [(1320, 540)] * 150))
    assert found[149, 0] == pytest.approx(600, abs=1)
    assert abs(found[225, 0] - 1320) < 60
    assert found[:, 0].max() <= 1320


def test_the_frame_rate_does_not_change_the_motion():
    slow, fast = crops([(700, 400)] * 51), crops([(700, 400)] * 101, rate_hz=50)
    np.testing.assert_allclose(slow, fast[::2], atol=1e-6)


def test_stray_targets_and_short_losses_move_nothing():
    targets = [(700, 400)] * 300
    targets[200:203] = [(1800, 1000)] * 3
    targets[240:260] = [None] * 20
    assert np.ptp(crops(targets)[190:], axis=0).max() < 0.01


def test_without_a_target_the_view_is_full():
    assert (crops([None, (np.nan, np.nan), (-5, 300), (2000, 300)]) == FULL).all()
    np.testing.assert_allclose(crops([(700, 400)] * 100 + [None] * 150)[-1], FULL, atol=1)


def test_zoom_follows_the_instrument():
    time_s = np.arange(125) / 25
    working = np.column_stack([960 + 30 * np.sin(5 * time_s), np.full(125, 540)])
    travelling = np.column_stack([960 + 450 * np.sin(2 * time_s), np.full(125, 540)])
    retractor = [200, 100]
    tips = [[retractor, tip] for tip in [*working, *travelling, *working, *working]] + [()] * 125
    scale = crops([(960, 540)] * len(tips), tips)[:, 2] / 1920
    np.testing.assert_allclose(scale[[25, 124, 249, 499, 624]], [1, 0.6, 1, 0.6, 1], atol=0.01)


def test_a_target_midway_between_two_still_tips_is_not_taken_for_travel():
    tips = np.random.default_rng(0).normal([(700, 540), (1220, 540)], 5, (200, 2, 2))
    assert crops([(960, 540)] * 200, tips)[125:, 2].max() < 0.61 * 1920


def test_it_does_not_zoom_a_still_instrument_out_of_view():
    assert (crops([(960, 540)] * 150, [(1800, 540)] * 150) == FULL).all()


def test_time_may_not_run_backwards():
    framer = Framer(SIZE)
    framer.update(1.0, None)
    with pytest.raises(InputError, match="must rise"):
        framer.update(0.5, None)


def followed(time_s, x_px):
    track = pd.DataFrame({"time_s": time_s, "x_px": x_px, "y_px": 540.0})
    frames = (Frame(n / 25, np.empty(0)) for n in range(400))
    return np.array([crop for _, crop in follow(frames, SIZE, track)])


def test_later_targets_do_not_change_earlier_crops():
    time_s = np.arange(16.0)
    stays, moves = followed(time_s, 700.0), followed(time_s, np.where(time_s < 8, 700, 1300))
    assert (stays[:200] == moves[:200]).all()
    assert centres(moves)[-1, 0] > 1250


def test_a_track_does_not_outlast_its_rows():
    found = followed(np.arange(100, 200) / 25, 700.0)
    assert (found[:100] == FULL).all()
    assert found[199, 2] < 1500
    np.testing.assert_allclose(found[-1], FULL, atol=0.1)


def test_the_picture_shows_the_crop():
    image = np.dstack(np.meshgrid(np.arange(200.0), np.arange(100.0))).astype(np.float32) + 0.5
    shown = Crop(30.25, 10, 120, 60).apply(image)
    np.testing.assert_allclose(shown.mean(axis=(0, 1)), [90.25, 40], atol=0.03)
    np.testing.assert_allclose(shown[0, 0], [30.55, 10.3], atol=0.03)
    assert (Crop(0, 0, 200, 100).apply(image) == image).all()
