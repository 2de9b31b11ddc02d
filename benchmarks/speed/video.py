"""The commands that read 1080p video, beside plain decoding."""

import os
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from intraop.io import open_video
from intraop.io.video_writer import write_video
from intraop.study.align_files import align_files
from intraop.study.framing import frame_video
from intraop.study.instruments import find_instruments, predict_video
from speed.operation import FILES, GLASSES, operation
from speed.row import Peer, measure, row, seconds

_SIFT_FRAMES = 16


def decode(*paths):
    for path in paths:
        with av.open(str(path)) as container:
            container.streams.video[0].thread_type = "AUTO"
            for _ in container.decode(video=0):
                pass


def sift_each(pairs):
    """The usual method: keypoints in both frames, a ratio test and a homography."""
    sift, matcher = cv2.SIFT.create(), cv2.BFMatcher()
    for pair in pairs:
        (seen, seen_as), (shown, shown_as) = (sift.detectAndCompute(f.image, None) for f in pair)
        nearest = matcher.knnMatch(shown_as, seen_as, k=2)
        good = [best for best, second in nearest if best.distance < 0.75 * second.distance]
        if len(good) >= 4:
            source = np.float32([shown[match.queryIdx].pt for match in good])
            cv2.findHomography(source, np.float32([seen[m.trainIdx].pt for m in good]), cv2.RANSAC)


def alignment_rows(scratch, kept):
    public = Path(os.environ.get("INTRAOP_TEST_DATA", "no-data")) / "operating-room"
    if public.exists():
        yield from _aligned("public room, ", public / "glasses", public / "laparoscope.mp4", 0)
    for duration_s in (60, 600):
        folder = operation(kept, duration_s)
        yield from _aligned("", folder / "gaze", folder / FILES["video"], GLASSES["gaze"].offset_s)


def _aligned(name, recording, video, offset_s):
    scene = open_video(recording / "scenevideo.mp4")
    aligned = measure(
        *("align", f"{name}{scene.duration_s:.0f} s", recording, video),
        call=lambda _: align_files(recording, video),
        output=".csv",
        peer=Peer.timed("decoding", decode, recording / "scenevideo.mp4", video),
    )
    yield aligned
    frames = [
        scene.frames(grey=True, max_rate_hz=1),
        open_video(video).frames(offset_s, grey=True, max_rate_hz=1),
    ]
    sift_s = seconds(sift_each, list(islice(zip(*frames, strict=False), _SIFT_FRAMES)))
    sift = Peer("SIFT, scaled", sift_s * scene.duration_s * scene.rate_hz / _SIFT_FRAMES)
    yield row("The same", aligned["Input"], aligned["Call, s"], peer=sift)


def prediction_rows(scratch, kept):
    for duration_s in (18, 198):
        video = operation(kept, duration_s) / FILES["video"]
        given, decoding = _frames(video), Peer.timed("decoding", decode, video)
        for command, call in (("predict", predict_video), ("instruments", find_instruments)):
            yield measure(
                *(command, given, video),
                call=lambda _, call=call, video=video: call(video),
                output=".csv",
                peer=decoding,
            )
    for duration_s in (4, 58):
        video = operation(kept, duration_s) / FILES["video"]
        yield measure(
            *("frame", _frames(video), video),
            call=lambda output, video=video: frame_video(video, output),
            output=".mp4",
            peer=Peer.timed("re-encoding", _encode_again, video, scratch / "copy.mp4"),
        )


def _frames(path):
    video = open_video(path)
    return f"{video.duration_s * video.rate_hz:,.0f} frames"


def _encode_again(video, output):
    write_video(output, open_video(video).frames(), preset="superfast")
