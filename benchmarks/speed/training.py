"""Labelling, training, and the trained models' commands. Training takes a few steps only."""

import json

import cv2
import numpy as np

from intraop.affordance import GraspModel, GraspPredictor, score_models, spread_table
from intraop.datamodel.settings.hotspot import HotspotTraining
from intraop.io import open_video, read_track
from intraop.io.anchor_labels import read_grasp_scenes, write_grasp_scenes
from intraop.io.labels import read_labels
from intraop.io.models import read_model
from intraop.simulate.anchors import simulate_grasps
from intraop.simulate.dissection import SimulatedDissection
from intraop.study.camera_motion import evaluate_camera_motion
from intraop.study.grounding import ground_video
from intraop.study.instruments import predict_video
from intraop.training.anchors import train_anchors
from intraop.training.hotspot import train_hotspot
from intraop.training.instruments import train_instruments
from speed.row import Peer, measure
from speed.video import decode

_STEPS = (4, 40)


def rows(scratch, kept):
    videos = {}
    for duration_s in (15, 90):
        scene, video = SimulatedDissection(duration_s, 99), scratch / f"{duration_s}.mp4"
        scene.write(video)
        scene.hotspot.to_csv(video.with_suffix(".csv"), index=False)
        videos[f"{duration_s} s, 480p"] = video
    yield from _hotspots(scratch, videos)
    yield from _anchors(scratch, videos)
    write_outlines(scratch / "outlines")
    for steps in _STEPS:
        yield measure(
            *("train instruments", f"{steps} steps", scratch / "outlines", "--steps", steps),
            call=lambda _, n=steps: train_instruments(read_labels(scratch / "outlines"), steps=n),
            output=".onnx",
        )


def _hotspots(scratch, videos):
    labels, model, other = scratch / "labels", scratch / "hotspot.onnx", scratch / "other.mp4"
    SimulatedDissection(30, 1).write(other)
    ground_video(other, labels, preview=False)
    train_hotspot([labels], model, HotspotTraining(steps=2))
    for steps in _STEPS:
        yield measure(
            *("train hotspot", f"{steps} steps", labels, "--steps", steps),
            call=lambda output, n=steps: train_hotspot([labels], output, HotspotTraining(steps=n)),
            output=".onnx",
        )
    for given, video in videos.items():
        peer = Peer.timed("decoding", decode, video)
        yield measure(
            *("ground", given, video),
            call=lambda output, video=video: ground_video(video, output),
            output="",
            peer=peer,
        )
        for command, call in (
            ("predict", predict_video),
            ("evaluate camera-motion", evaluate_camera_motion),
        ):
            yield measure(
                *(command, f"{given}, hotspot model", video, "--model", model),
                call=lambda _, call=call, video=video: call(video, model=model),
                output=".csv",
                peer=peer,
            )


def _anchors(scratch, videos):
    labels, model = scratch / "grasps", scratch / "grasp.onnx"
    write_grasp_scenes(simulate_grasps(90, seed=0), labels)
    model.write_bytes(train_anchors(read_grasp_scenes(labels), steps=2)["radial"])
    for steps in _STEPS:
        yield measure(
            *("train anchors", f"{steps} steps", labels, "--steps", steps),
            call=lambda _, n=steps: train_anchors(read_grasp_scenes(labels), steps=n),
            output=".onnx",
        )
    for count in (90, 900):
        given, unseen = f"{count} pictures", scratch / f"unseen{count}"
        write_grasp_scenes(simulate_grasps(count, seed=2), unseen)
        yield measure(
            *("evaluate anchor-spread", given, unseen),
            call=lambda _, folder=unseen: spread_table(read_grasp_scenes(folder)),
            output=".csv",
        )
        yield measure(
            *("evaluate anchors", given, unseen, "--model", model),
            call=lambda _, folder=unseen: score_models(
                read_grasp_scenes(folder), [read_model(model, GraspModel)]
            ),
            output=".csv",
        )

    def grasp(video):
        track = read_track(video.with_suffix(".csv"))
        GraspPredictor(read_model(model, GraspModel), track).predict(open_video(video))

    for given, video in videos.items():
        yield measure(
            *("grasp", given, video, "--model", model, "--dissection", video.with_suffix(".csv")),
            call=lambda _, video=video: grasp(video),
            output=".csv",
            peer=Peer.timed("decoding", decode, video),
        )


def write_outlines(folder):
    """Labelme files of drawn instruments, in a subfolder for each operation."""
    for seed in range(4):
        scene = SimulatedDissection(15, seed)
        (folder / f"op{seed}").mkdir(parents=True)
        for number in range(100, 340, 24):
            (image, mask), path = scene.draw(number), folder / f"op{seed}" / f"{number}.png"
            cv2.imwrite(str(path), image[..., ::-1])
            shapes = [
                {
                    "label": "tool",
                    "shape_type": "polygon",
                    "points": outline[:, 0].tolist(),
                    "group_id": tool,
                }
                for tool in (1, 2)
                for outline in cv2.findContours(
                    np.uint8(mask == tool), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
                )[0]
                if len(outline) > 2
            ]
            size = {"imageWidth": image.shape[1], "imageHeight": image.shape[0]}
            path.with_suffix(".json").write_text(
                json.dumps({"imagePath": path.name, "shapes": shapes} | size)
            )
