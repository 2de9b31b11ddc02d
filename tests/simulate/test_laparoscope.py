import numpy as np
import pytest

from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.simulate.training_scenes import TrainingScenes


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def test_frames_follow_the_frame_source_protocol():
    video = simulate_laparoscope(4, seed=1, size_px=(320, 180))
    frames = list(video.frames(1, 2, width_px=160, grey=True, max_rate_hz=5))
    assert [frame.time_s for frame in frames] == pytest.approx([1, 1.2, 1.4, 1.6, 1.8])
    assert frames[0].image.shape == (90, 160)
    assert np.array_equal(next(video.frames(2)).image, video.image_at(2))
    assert len(video.target) == 100
    assert len(video.tips) == 200


def test_a_seed_fixes_the_scene_whatever_its_length_and_nothing_repeats():
    short, long, other = (
        simulate_laparoscope(duration_s, seed, (160, 90))
        for duration_s, seed in ((5, 1), (600, 1), (5, 2))
    )
    assert difference(short.image_at(3), long.image_at(3)) < 0.01
    assert difference(short.image_at(3), other.image_at(3)) > 10
    start = long.image_at(0)
    assert min(difference(start, long.image_at(time_s)) for time_s in range(5, 600, 5)) > 5


def test_training_scenes_label_what_they_draw():
    scenes, rng = TrainingScenes((256, 192), stock=4, seed=0), np.random.default_rng(0)
    drawn = [scenes.draw(rng) for _ in range(60)]
    assert {len(angles) for _, _, angles in drawn} >= {1, 2, 3}
    for image, instances, angles in drawn:
        assert image.shape == (192, 256, 3)
        assert instances.max() <= len(angles)
