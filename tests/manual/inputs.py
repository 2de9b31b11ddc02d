"""For each page of the manual, the files that its examples name."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import intraop
from intraop.io.anchor_labels import write_grasp_scenes
from intraop.io.video_writer import write_video
from intraop.simulate import simulate_eyes, write_demo, write_eeg, write_glasses3
from intraop.simulate.anchors import simulate_grasps
from intraop.simulate.dissection import SimulatedDissection
from intraop.simulate.filmed_session import write_filmed_session
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.simulate.metrics import simulate_metrics

INPUTS = {}


def pages(*names):
    return lambda function: INPUTS.update(dict.fromkeys(names, function))


def write_recordings(folder, eeg="eeg.vhdr", duration_s=300):
    eyes = simulate_eyes(duration_s, 1)
    write_glasses3(eyes.gaze, folder / "glasses")
    blinks_s = 5 + eyes.blinks.bounds_s.mean(axis=1)
    write_eeg(folder / eeg, duration_s=duration_s + 10, seed=1, blink_times_s=blinks_s)
    (folder / "phases.csv").write_text("phase,start_s,end_s\nCalot,10,50\nClip,50,100\n")
    return eyes.gaze


def write_operation(path, seed, duration_s=30, masks=None):
    scene = SimulatedDissection(duration_s, seed, (428, 240), 10)
    scene.write(path, masks)
    return scene


@pages("README", "study", "clocks", "gaze")
def cards(folder):
    write_recordings(folder / "op01")
    shutil.copytree(folder / "op01", folder / "cards/op01", ignore=shutil.ignore_patterns("*.csv"))


@pages("alignment")
def filmed(folder):
    row = write_filmed_session(folder, 0)
    (folder / row["gaze"]).rename(folder / "glasses")
    (folder / row["video"]).rename(folder / "laparoscope.mp4")


@pages("anchors")
def grasps(folder):
    scenes = simulate_grasps(120, seed=0)
    write_grasp_scenes(scenes, folder / "labels")
    cv2.imwrite(str(folder / "still.png"), cv2.resize(scenes[0].image[..., ::-1], (768, 576)))
    scene = write_operation(folder / "scope.mp4", 1, 10)
    scene.gaze().to_csv(folder / "gaze.csv", index=False)
    scene.hotspot.to_csv(folder / "hotspot.csv", index=False)


@pages("annotations")
def examples(folder):
    (folder / "examples").symlink_to(Path(__file__).parents[2] / "examples")


@pages("bids", "eeg")
def one_session(folder):
    write_recordings(folder / "my-study", "op07.vhdr")
    shutil.copytree(folder / "my-study", folder, dirs_exist_ok=True)
    (folder / "my-study/sessions.csv").write_text("session,eeg,gaze\nop07,op07.vhdr,glasses\n")


@pages("cluster")
def many_sessions(folder):
    names = [f"op{number:02d}" for number in range(1, 25)]
    for seed, name in enumerate(names):
        write_glasses3(simulate_eyes(60, seed).gaze, folder / "my-study" / name)
    design = {"pair": np.arange(24) // 2, "condition": ["control", "assisted"] * 12}
    sessions = pd.DataFrame({"session": names, "gaze": names} | design)
    sessions.to_csv(folder / "my-study/sessions.csv", index=False)


@pages("framing", "instruments", "lags")
def video(folder):
    scene = write_operation(folder / "scope.mp4", 1)
    scene.gaze().assign(px_per_deg=13).to_csv(folder / "gaze.csv", index=False)
    scene.hotspot.to_csv(folder / "candidate.csv", index=False)
    if folder.name == "framing":
        shutil.copy(folder.parent / "hotspot/hotspot.onnx", folder)


@pages("grounding")
def masked_video(folder):
    write_operation(folder / "op07.mp4", 7, masks=folder / "masks/op07")
    (folder / "op07.csv").write_text("phase,start_s,end_s\nCalot,0,15\nClip,15,30\n")


@pages("hotspot")
def videos(folder):
    for seed in range(4, 8):
        write_operation(folder / f"videos/op{seed:02d}.mp4", seed)
    for seed, name in enumerate(["new", "op07", "clips/001", "clips/002"], 20):
        write_operation(folder / f"{name}.mp4", seed, 10 if "clips" in name else 30)
    (folder / "laparoscope_motion_label.txt").write_text("Clip\tLabel\n001\t1\n002\t4\n")


@pages("python")
def demo(folder):
    write_demo(folder / "demo", pairs=4, filmed=1)


@pages("questionnaires")
def answers(folder):
    page = (Path(__file__).parents[2] / "docs/questionnaires.md").read_text("utf-8")
    for name, block in zip(["surg_tlx", "utility"], page.split("```csv\n")[1:], strict=True):
        (folder / f"{name}.csv").write_text(block.split("```")[0])


@pages("recordings")
def exports(folder):
    samples = write_recordings(folder / "op07", "op07.vhdr", 60).samples
    samples[["time_s", "x", "y"]].to_csv(folder / "table.csv", index=False)
    export = {
        "Recording name": "Recording 16",
        "Recording timestamp [ms]": (samples.time_s * 1e3).round().astype(int),
        "Sensor": "Eye Tracker",
        "Gaze point X [MCS px]": (samples.x * 1920).round(),
        "Gaze point Y [MCS px]": (samples.y * 1080).round(),
        "Pupil diameter left [mm]": samples.pupil_left_mm,
    }
    pd.DataFrame(export).to_csv(folder / "export.tsv", sep="\t", index=False)


@pages("statistics")
def metrics(folder):
    simulate_metrics(12, metrics=["tar"]).to_csv(folder / "metrics.csv", index=False)
    write_demo(folder / "study", pairs=4, filmed=0)
    intraop.Study.load(folder / "study").run()


@pages("survey")
def tracks(folder):
    for seed in (41, 42):
        operation = simulate_laparoscope(100, seed, (320, 180), 5)
        write_video(folder / f"op{seed}.mp4", operation.frames())
        operation.target.to_csv(folder / f"op{seed}_hotspot.csv", index=False)
        right = operation.tips.query("instrument == 2")
        right.to_csv(folder / f"op{seed}_tips.csv", index=False)
    rows = "".join(f"op{n}.mp4,op{n}_hotspot.csv,op{n}_tips.csv\n" for n in (41, 42))
    (folder / "videos.csv").write_text(f"video,hotspot,tips\n{rows}")
