from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intraop.datamodel import Frame
from intraop.io import open_video, video_file, write_video
from intraop.io.shared_decoding import run_together


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Two parts of 20 s, at 10 frames a second."""
    folder, rng = tmp_path_factory.mktemp("parts"), np.random.default_rng(0)
    for part in (1, 2):
        images = rng.integers(0, 255, (200, 32, 48, 3), dtype=np.uint8)
        write_video(folder / f"{part}.mp4", (Frame(n / 10, x) for n, x in enumerate(images)))
    return open_video(folder)


def read(video, start_s, end_s, count=None, grey=False):
    frames = islice(video.frames(start_s, end_s, grey=grey), count)
    return [(frame.time_s, frame.image.tobytes()) for frame in frames]


def together(video, jobs):
    run_together([file.path for file in video.files], jobs)


reads = st.tuples(st.floats(0, 39), st.floats(0, 41), st.none() | st.integers(0, 99), st.booleans())


@settings(max_examples=40)
@given(st.lists(st.lists(reads, max_size=3), min_size=2, max_size=4))
def test_jobs_get_the_frames_that_they_would_get_alone(video, plans):
    found = [[] for _ in plans]
    together(
        video,
        [
            lambda own=own, plan=plan: own.extend(read(video, *each) for each in plan)
            for own, plan in zip(found, plans, strict=True)
        ],
    )
    assert found == [[read(video, *each) for each in plan] for plan in plans]


def test_each_frame_is_decoded_once(video, monkeypatch):
    counts, decoded = Counter(), video_file._decoded

    def counted(container, stream):
        for frame in decoded(container, stream):
            counts[container.name, frame.pts] += 1
            yield frame

    monkeypatch.setattr(video_file, "_decoded", counted)
    together(video, [lambda start_s=start_s: read(video, start_s, 40) for start_s in (0, 7, 23)])
    assert (len(counts), set(counts.values())) == (400, {1})


def test_a_job_that_fails_holds_up_no_other(video):
    def failing():
        frames = video.frames()
        next(frames)
        raise KeyError("planted")

    found = []
    with pytest.raises(KeyError, match="planted"):
        together(video, [failing, lambda: found.extend(read(video, 0, 40))])
    assert len(found) == 400
