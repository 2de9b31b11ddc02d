import cv2
import numpy as np

from intraop.affordance.fingerprint import fingerprint, same_recording
from intraop.datamodel.video import Frame
from intraop.io.video import open_video
from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope


def copy_of(frames, path, start_s=0.0):
    write_video(path, (Frame(f.time_s - start_s, f.image) for f in frames), crf=32)
    return fingerprint(open_video(path))


def test_a_scaled_and_re_encoded_excerpt_is_recognised_either_way(tmp_path):
    video = simulate_laparoscope(150, 1, (320, 180), 2)
    excerpt = copy_of(video.frames(93.5, 118, width_px=256), tmp_path / "a.mp4", 93.5)
    whole = fingerprint(video)
    assert same_recording(whole, excerpt)
    assert same_recording(excerpt, whole)
    assert not same_recording(whole, fingerprint(simulate_laparoscope(30, 2, (320, 180), 2)))


def test_a_shared_title_or_black_screen_joins_no_operations(tmp_path):
    title = simulate_laparoscope(1, 9, (160, 90)).image_at(0)
    prints = []
    for seed in (1, 2):
        frames = [
            Frame(f.time_s, title if f.time_s < 10 else f.image * (f.time_s > 20))
            for f in simulate_laparoscope(30, seed, (160, 90), 2).frames()
        ]
        prints.append(copy_of(frames, tmp_path / f"{seed}.mp4"))
    assert not same_recording(*prints)


def test_real_operations_are_told_apart_and_a_copy_is_not(data, tmp_path):
    video = open_video(data / "surgery/cholec80_video01/video01_first10s.mp4")
    own = copy_of(video.frames(width_px=320), tmp_path / "whole.mp4")
    brighter = (
        Frame(f.time_s, cv2.convertScaleAbs(f.image, alpha=1.1))
        for f in video.frames(3, 8, width_px=426, max_rate_hz=12.5)
    )
    assert same_recording(own, copy_of(brighter, tmp_path / "a.mp4", 3))
    clips = sorted((data / "surgery/cholect50_val/clips_1fps").glob("*.mp4"))
    others = [fingerprint(open_video(clips[number])) for number in (0, 2, 5)]
    prints = [own, *others]
    same = [[same_recording(a, b) for a in prints] for b in prints]
    np.testing.assert_array_equal(same, np.eye(4))


def test_two_sessions_on_one_phantom_under_a_fixed_camera_differ(tmp_path):
    phantom = simulate_laparoscope(1, 9, (320, 180)).image_at(0)

    def session(seed):
        tips = simulate_laparoscope(20, seed, (320, 180), 5).target.to_numpy()
        for time_s, *tip in tips:
            end = np.rint(tip).astype(int).tolist()
            yield Frame(time_s, cv2.line(phantom.copy(), (340, 150), end, (40, 40, 40), 10))

    first, second = (copy_of(session(seed), tmp_path / f"{seed}.mp4") for seed in (1, 2))
    assert not same_recording(first, second)
    again = open_video(tmp_path / "1.mp4").frames(4, width_px=256)
    assert same_recording(first, copy_of(again, tmp_path / "again.mp4", 4))
