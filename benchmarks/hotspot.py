"""Speed of hotspot prediction. It needs the `train` extra to make a model.

    python benchmarks/hotspot.py        # the default network, on the CPU
    python benchmarks/hotspot.py --gpu  # SegFormer-B3 at 512 x 512, one frame at a time

Speed does not depend on the weights, so they are random and nothing is downloaded.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from timing import print_table, time_call, time_command

from intraop.affordance.hotspot import MODEL_FORMAT, HotspotPredictor
from intraop.datamodel.settings.hotspot import HotspotTraining
from intraop.datamodel.video import Frame
from intraop.io.video import open_video
from intraop.io.video_writer import write_video
from intraop.simulate.dissection import SimulatedDissection
from intraop.training.encoder import Encoder
from intraop.training.export import export_onnx
from intraop.training.hotspot_live import LiveSegformer
from intraop.training.hotspot_network import LightNetwork, Segformer


def on_cpu(folder):
    image = torch.zeros((1, *HotspotTraining().input_px[::-1], 3), dtype=torch.uint8)
    about = {"intraop.model": "hotspot", "intraop.format": str(MODEL_FORMAT)}
    model = export_onnx(LightNetwork(Encoder()), {"image": image}, ["heatmap"], about)
    (folder / "model.onnx").write_bytes(model)
    for size_px, duration_s in (((854, 480), 10), ((1920, 1080), 40)):
        path, count = folder / f"{duration_s}.mp4", 25 * duration_s
        frames = SimulatedDissection(duration_s, 1).frames()
        write_video(path, (Frame(f.time_s, cv2.resize(f.image, size_px)) for f in frames), crf=24)
        video, words = open_video(path), ("--model", folder / "model.onnx", "-o", folder / "t.csv")
        costs = {
            "decoding to RGB": time_call(sum, (1 for _ in video.frames()))[1],
            "HotspotPredictor.predict": time_call(HotspotPredictor(model).predict, video)[1],
            "intraop predict --model": time_command("predict", path, *words),
        }
        for name, cost in costs.items():
            yield {
                "Work": name,
                "Video": f"{size_px[1]}p, {duration_s} s",
                "Frames a second": count / cost.wall_s,
                "CPU ms a frame": 1000 * cost.cpu_s / count,
                "CPU over decoding": cost.cpu_s / costs["decoding to RGB"].cpu_s,
            }


def on_gpu(folder):
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    b3 = SegformerConfig(
        hidden_sizes=[64, 128, 320, 512], depths=[3, 4, 18, 3], decoder_hidden_size=768
    )
    b3.num_labels = 1
    SegformerForSemanticSegmentation(b3).save_pretrained(folder)
    plain = Segformer(str(folder)).eval().requires_grad_(False).cuda()
    image = np.random.default_rng(0).integers(256, size=(512, 512, 3), dtype=np.uint8)
    ways = {
        "plain PyTorch": lambda image: plain(torch.from_numpy(image[None]).cuda()).cpu(),
        "LiveSegformer": LiveSegformer(folder).locate,
    }
    for name, locate in ways.items():
        for count in (20, 500):  # the first round warms up
            cost = time_call(list, map(locate, [image] * count))[1]
        yield {
            "Way": name,
            "GPU": torch.cuda.get_device_name(),
            "Frames a second": count / cost.wall_s,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    gpu = parser.parse_args().gpu
    if gpu and not torch.cuda.is_available():
        sys.exit("--gpu needs a CUDA device.")
    with tempfile.TemporaryDirectory() as scratch:
        print_table(list((on_gpu if gpu else on_cpu)(Path(scratch))))
