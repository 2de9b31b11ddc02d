"""Train the instrument detector that ships with intraop, on drawn scenes alone.

    python scripts/train_instrument_detector.py intraop/affordance/models/instruments.onnx

It needs the `train` extra, and downloads the backbone's weights (10 MB) once. The model card,
intraop/affordance/models/instruments.md, says what it takes and what to expect.
"""

import argparse
import io
from pathlib import Path

import numpy as np
import onnx
import torch

from intraop.affordance.detector import INPUT_SIZE_PX, MODEL_FORMAT, OUTPUTS
from intraop.cli.console import progress_bar
from intraop.simulate.training_scenes import TrainingScenes
from intraop.training.encoder import BACKBONE, pretrained_encoder
from intraop.training.instrument_network import Example, InstrumentNetwork, train_network

BATCH_SIZE = 16


def train(steps, stock, seed, progress):
    torch.manual_seed(seed)
    network = InstrumentNetwork(pretrained_encoder())
    progress("Painting tissue and instruments", 0)
    scenes = TrainingScenes(INPUT_SIZE_PX, stock, seed)
    rng = np.random.default_rng([seed, 1])
    train_network(
        network,
        lambda: Example(*scenes.draw(rng)),
        steps=steps,
        batch_size=BATCH_SIZE,
        rate=0.015,
        progress=progress,
    )
    return network


def export(network, scenes):
    """The model file. Its weights keep torch's names, by which fine-tuning finds them."""
    file = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, *INPUT_SIZE_PX[::-1], 3, dtype=torch.uint8),),
        file,
        input_names=["image"],
        output_names=OUTPUTS,
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(file.getvalue())
    about = {
        "intraop.model": "instruments",
        "intraop.format": str(MODEL_FORMAT),
        "intraop.trained_on": f"{scenes} drawn scenes, over {BACKBONE} (ImageNet-1k, Apache-2.0)",
    }
    onnx.helper.set_model_props(model, about)
    return model.SerializeToString()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--stock", type=int, default=1_500, help="tissues and instruments painted")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with progress_bar() as progress:
        network = train(options.steps, options.stock, options.seed, progress)
    options.output.write_bytes(export(network, options.steps * BATCH_SIZE))
