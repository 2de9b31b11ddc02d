"""Speed of SegFormer-B3 on a GPU at 512 x 512, one frame at a time. Needs the `train` extra.

Speed does not depend on the weights, so they are random and nothing is downloaded.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from timing import print_table, time_call

from intraop.training.hotspot_live import LiveSegformer
from intraop.training.hotspot_network import Segformer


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
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA device.")
    with tempfile.TemporaryDirectory() as scratch:
        print_table(on_gpu(Path(scratch)))
