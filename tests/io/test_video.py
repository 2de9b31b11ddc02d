from fractions import Fraction

import av
import numpy as np
import pytest

from intraop.datamodel.errors import InputError
from intraop.datamodel.video import Frame
from intraop.io import video_file
from intraop.io.video import open_scene, open_video, video_files
from intraop.io.video_writer import write_video


def flat(level):
    return np.full((48, 64, 3), level, np.uint8)


def encode(path, images, *, codec="libx264", options=None, muxer=None, first=0):
    """Write 25 frames a second with PyAV alone, so that our reader is not tested by our writer."""
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=25, options=options or {"g": "10", "qmax": "5"})
        stream.height, stream.width = images[0].shape[:2]
        for number, image in enumerate(images, first):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def times(video, *span, **options):
    return [frame.time_s for frame in video.frames(*span, **options)]


def test_a_variable_rate_and_a_late_first_frame_keep_their_times(tmp_path):
    stamps_s = 0.197 + np.cumsum([0, 0.04, 0.0404, 0.04, 0.2, 0.033, 0.5, 0.04])
    write_video(tmp_path / "a.mp4", (Frame(time_s, flat(90)) for time_s in stamps_s))
    assert times(open_video(tmp_path / "a.mp4")) == pytest.approx(stamps_s - 0.197, abs=1e-4)
    assert times(open_scene(tmp_path / "a.mp4", 10)) == pytest.approx(stamps_s + 10, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.mpg", "mpeg2video"),
    ],
)
def test_any_span_of_any_container_gives_its_own_frames(tmp_path, name, codec):
    grain = np.random.default_rng(0).integers(-19, 20, (100, 144, 192, 1)).repeat(3, axis=3)
    images = [(30 + 2 * number + grain[number]).astype(np.uint8) for number in range(100)]
    video = open_video(encode(tmp_path / name, images, codec=codec))
    assert video.duration_s == pytest.approx(4)
    assert video.notes == ()
    assert times(video) == pytest.approx(np.arange(100) / 25)
    for first in (1, 10, 37, 95):
        frames = list(video.frames(first / 25, first / 25 + 0.12, grey=True, width_px=32))
        assert [frame.time_s * 25 for frame in frames] == pytest.approx(first + np.arange(3))
        assert frames[0].image.shape == (24, 32)
        assert frames[0].image.mean() == pytest.approx(30 + 2 * first, abs=2.1)


def test_parts_play_in_natural_order_with_one_offset_each(tmp_path):
    for name, level, count in [("op_10", 200, 5), ("op_2", 120, 10), ("OP_1", 40, 15)]:
        encode(tmp_path / f"{name}.mp4", [flat(level)] * count, first=count)
    (tmp_path / "._op_1.mp4").write_bytes(b"left by macOS")
    (tmp_path / "notes.txt").write_text("not a part")
    video = open_video(tmp_path)
    assert [file.stem for file in video_files(tmp_path)] == ["OP_1", "op_2", "op_10"]
    assert np.array(video.parts) == pytest.approx(np.array([[0, 0.6], [0.6, 1], [1, 1.2]]))
    assert times(video) == pytest.approx(np.arange(30) / 25)
    levels = [frame.image.mean() for frame in video.frames(0.56, 1.04)]
    assert levels == pytest.approx([40] + [120] * 10 + [200], abs=3)


def test_thinning_keeps_a_steady_rate(tmp_path):
    video = open_video(encode(tmp_path / "a.mp4", [flat(9)] * 50))
    assert times(video, max_rate_hz=5) == pytest.approx(np.arange(10) / 5)
    assert len(times(video, max_rate_hz=25)) == 50


@pytest.mark.parametrize("grey", [True, False])
@pytest.mark.parametrize(("order", "level"), [("tff", 200), ("bff", 50)])
def test_interlaced_frames_give_their_first_field(tmp_path, order, level, grey):
    combed = flat(50)
    combed[::2] = 200
    path = tmp_path / "a.mov"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"flags": "+ildct+ilme"})
        stream.width, stream.height = 64, 48
        graph = av.filter.Graph()
        source = graph.add_buffer(width=64, height=48, format="rgb24", time_base=Fraction(1, 25))
        graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink")).configure()
        for number in range(5):
            frame = av.VideoFrame.from_ndarray(combed, format="rgb24")
            frame.pts = number
            graph.push(frame)
            container.mux(stream.encode(graph.pull()))
        container.mux(stream.encode(None))
    video = open_video(path)
    image = next(video.frames(grey=grey)).image
    assert "interlaced" in video.notes[0]
    assert times(video) == pytest.approx(np.arange(5) / 25)
    assert np.abs(image[2:-2].astype(int) - level).max() < 20


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("name", ["1.mp4", "1.mkv"])
def test_a_damaged_tail_gives_the_frames_before_it(tmp_path, name, zeros):
    noise = np.random.default_rng(0).integers(0, 255, (100, 48, 64, 3), np.uint8)
    muxer = {"movflags": "faststart"} if name == "1.mp4" else None
    path = encode(tmp_path / name, list(noise), options={"g": "10", "bf": "0"}, muxer=muxer)
    whole = path.read_bytes()
    kept = whole[: len(whole) // 2]
    path.write_bytes(kept.ljust(len(whole), b"\0") if zeros else kept)
    encode(tmp_path / "2.mp4", [flat(9)] * 5)
    video = open_video(tmp_path)
    assert video.parts[0][1] == pytest.approx(2, abs=0.2)
    assert "Part 1 of the video is damaged" in video.notes[0]
    found_s = np.array(times(video))
    assert found_s[:45] == pytest.approx(np.arange(45) / 25)
    assert found_s[-5:] == pytest.approx(video.parts[1][0] + np.arange(5) / 25)


def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="holds no video"):
        open_video(tmp_path)
    with pytest.raises(InputError, match="no such video"):
        open_video(tmp_path / "gone.mp4")
    whole = encode(tmp_path / "1.mp4", [flat(9)] * 5).read_bytes()
    for content in (b"", b"text", whole[: len(whole) // 2]):
        (tmp_path / "2.mp4").write_bytes(content)
        with pytest.raises(InputError, match="no picture can be read"):
            open_video(tmp_path)
    encode(tmp_path / "2.mp4", [np.zeros((32, 32, 3), np.uint8)])
    with pytest.raises(InputError, match="differ in size"):
        open_video(tmp_path)
    encode(tmp_path / "01.mkv", [flat(9)])
    with pytest.raises(InputError, match="same name and number"):
        open_video(tmp_path)
    monkeypatch.setattr(video_file, "MAX_FRAME_PIXELS", 1000)
    with pytest.raises(InputError, match="over the limit"):
        open_video(tmp_path / "1.mp4")


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    def failing():
        yield from (Frame(number / 25, flat(9)) for number in range(3))
        raise RuntimeError

    (tmp_path / "a.mp4").write_bytes(b"earlier")
    with pytest.raises(RuntimeError):
        write_video(tmp_path / "a.mp4", failing())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_real_scene_video_starts_late_and_is_not_at_25_hz(data):
    scene = open_scene(data / "gaze/g3-scene/scenevideo.mp4")
    stamps_s = times(scene, width_px=64, grey=True)
    assert stamps_s[0] == pytest.approx(0.1972)
    assert len(stamps_s) == 130
    assert scene.rate_hz == pytest.approx(24.955, abs=0.002)
