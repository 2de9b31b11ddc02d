"""One simulated operation with every stream, at any length.

Drawing costs several seconds for each second, so five minutes are drawn. A longer operation
repeats the last four, by copying the videos' packets. Its first minute occurs only once, which is
what lets alignment find its place.
"""

from dataclasses import replace
from itertools import count, takewhile

import av
import cv2
import joblib
import numpy as np
import pandas as pd

from intraop.datamodel.gaze import GazeSegment
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.video import Frame
from intraop.gaze import analyse_gaze
from intraop.io import open_video, read_gaze
from intraop.io.video_writer import write_video
from intraop.simulate import write_eeg, write_glasses3
from intraop.simulate.eeg import CAP_64
from intraop.simulate.eyes import sync_pulses
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.simulate.metrics import PHASES
from intraop.simulate.room import two_monitors
from intraop.simulate.wearer import Behaviour, Glasses, fixating, simulate_wearer

FILES = {
    "eeg": "eeg.vhdr",
    "gaze": "gaze",
    "assistant_gaze": "assistant_gaze",
    "video": "laparoscope.mp4",
    "phases": "phases.csv",
}
GLASSES = {
    "gaze": Glasses(scene_width_px=1920, offset_s=1.234, drift_ppm=50),
    "assistant_gaze": Glasses(scene_width_px=1920, offset_s=1.871, drift_ppm=-30),
}
BEHIND_TIPS_S = {"gaze": 0.2, "assistant_gaze": 0.68}
DRAWN_S = 300
_UNIQUE_S = 60
_SEED = 23


def operation(kept, duration_s):
    """The folder of its recordings, which is made unless an earlier run left it in `kept`."""
    folder = kept / f"operation-{duration_s}s"
    if not (folder / FILES["phases"]).exists():
        drawn = kept / "drawn"
        if not (drawn / "done").exists():
            _draw(drawn)
        _set_length(drawn, folder, duration_s)
        gaze = read_gaze(folder / "gaze")
        write_eeg_beside(gaze, folder / FILES["eeg"], channels=CAP_64, sfreq=500)
        write_phases(folder / FILES["phases"], 2, duration_s)
    return folder


def write_phases(path, start_s, end_s):
    edges_s = np.linspace(start_s, end_s, len(PHASES) + 1)
    table = {"phase": PHASES, "start_s": edges_s[:-1], "end_s": edges_s[1:]}
    pd.DataFrame(table).to_csv(path, index=False)


def write_eeg_beside(gaze, path, **cap):
    """An EEG that starts 5 s before the glasses and records their sync pulses and blinks."""
    pulses_s = 5 + gaze.sync_edges.query("level == 1")["time_s"]
    markers = pd.DataFrame({"time_s": pulses_s, "marker": "S  1"})
    duration_s = gaze.recorded.total_s + 10
    blinks_s = 5 + analyse_gaze(gaze).blinks.bounds_s.mean(axis=1)
    write_eeg(path, duration_s=duration_s, seed=0, markers=markers, blink_times_s=blinks_s, **cap)


def _draw(folder):
    drawn = simulate_laparoscope(DRAWN_S + 2, _SEED, (1920, 1080))
    frames = drawn.frames(width_px=640)
    enlarged = (Frame(frame.time_s, cv2.resize(frame.image, drawn.size_px)) for frame in frames)
    write_video(folder / FILES["video"], enlarged, crf=20, preset="superfast")
    joblib.Parallel(2)(joblib.delayed(_film)(folder, wearer, drawn.target) for wearer in GLASSES)
    (folder / "done").touch()


def _film(folder, wearer, target):
    """Two monitors, one with a moving crop, and a tenth of the time spent looking away."""
    number = list(GLASSES).index(wearer)
    starts_s = range(20 + 4 * number, DRAWN_S, 30)
    simulate_wearer(
        folder / wearer,
        open_video(folder / FILES["video"]),
        fixating(target.assign(time_s=target["time_s"] + BEHIND_TIPS_S[wearer]), _SEED + number),
        DRAWN_S,
        _SEED + number,
        room=two_monitors(1.6, 1.5, 0.1),
        glasses=GLASSES[wearer],
        behaviour=Behaviour(
            monitors=[(time_s - 8, 2 - n % 2) for n, time_s in enumerate(starts_s)],
            away=Intervals([(time_s, time_s + 3) for time_s in starts_s]),
        ),
    )


def _set_length(drawn, folder, duration_s):
    folder.mkdir(exist_ok=True)
    _copy(drawn / FILES["video"], folder / FILES["video"], _cuts(duration_s + 2, Glasses()))
    for wearer, glasses in GLASSES.items():
        gaze, cuts = read_gaze(drawn / wearer), _cuts(duration_s, glasses)
        cut = replace(
            gaze,
            samples=_rows(gaze.samples, cuts),
            gyroscope=_rows(gaze.gyroscope, cuts),
            sync_edges=sync_pulses(Intervals([(0, duration_s)])),
            segments=(GazeSegment(0, duration_s, None, 0),),
        )
        _copy(gaze.segments[0].scene_video, write_glasses3(cut, folder / wearer), cuts)


def _cuts(duration_s, glasses):
    """(from, to, shift) in the device's time. All devices are cut at the same moments."""
    rate, offset_s = glasses.clock.rate, glasses.offset_s
    from_s, to_s = (_UNIQUE_S - offset_s) / rate, (DRAWN_S - offset_s) / rate
    shifts_s = (number * (to_s - from_s) for number in count())
    return [
        (from_s if shift_s else 0, min(to_s, duration_s - shift_s), shift_s)
        for shift_s in takewhile(lambda s: not s or from_s + s < duration_s, shifts_s)
    ]


def _rows(table, cuts):
    time_s = table["time_s"]
    return pd.concat(
        table.assign(time_s=time_s + shift_s)[time_s.between(from_s, to_s, inclusive="left")]
        for from_s, to_s, shift_s in cuts
    ).reset_index(drop=True)


def _copy(source, target, cuts):
    """Each cut starts at its first key frame, so a seam can lose a few frames."""
    with av.open(target, "w") as output:
        with av.open(source) as video:
            stream = output.add_stream_from_template(video.streams.video[0])
        for from_s, to_s, shift_s in cuts:
            with av.open(source) as video:
                started = False
                for packet in filter(lambda packet: packet.size, video.demux()):
                    time_s = packet.pts * packet.time_base
                    started = started or (packet.is_keyframe and time_s >= from_s)
                    if started and time_s < to_s:
                        packet.pts = packet.dts = round((time_s + shift_s) / packet.time_base)
                        packet.stream = stream
                        output.mux(packet)
