"""The hotspot networks' training loop, which can be interrupted and taken up again."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

from intraop.datamodel.progress import Progress
from intraop.io.atomic import replacing
from intraop.training.hotspot_network import LightNetwork, Segformer, heatmap_loss
from intraop.training.optimise import Scaled

SAVE_EVERY_S = 60.0

Batches = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray, np.ndarray]]


def fit(
    network: LightNetwork | Segformer,
    batches: Batches,
    steps: int,
    seed: int,
    checkpoint: Path,
    progress: Progress,
) -> None:
    """Train in place, on a GPU if there is one, going on from `checkpoint` if that exists.

    Each step draws its randomness from the seed and its own number, so an interrupted run ends
    with the same weights as an unbroken one.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # Without the hardware's own bfloat16 instructions it is slower than float32.
    halved = (
        torch.cuda.is_bf16_supported(including_emulation=False)
        if device.type == "cuda"
        else torch.cpu._is_avx512_bf16_supported()
    )
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    rates = _learning_rates(network)
    groups = [{"params": list(part.parameters()), "lr": rate} for part, rate in rates]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01)
    first = 0
    if checkpoint.is_file():
        saved = torch.load(checkpoint, device, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["steps"]
    saved_s = time.monotonic()
    for step in range(first, steps):
        progress("Training", step / steps)
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(2**63)))
        share = min((step + 1) / min(100, 1 + steps // 10), 1.0, 1.5 * (1 - step / steps))
        for group, (_, rate) in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = share * rate
        images, centres, precisions = (torch.from_numpy(a).to(device) for a in batches(rng))
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            logarithm = network(images)
        optimiser.zero_grad()
        heatmap_loss(logarithm, centres, precisions).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0, error_if_nonfinite=True)
        optimiser.step()
        if time.monotonic() - saved_s >= SAVE_EVERY_S:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as partial:
                torch.save(state | {"steps": step + 1}, partial)
            saved_s = time.monotonic()
    for layer in list(network.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def _learning_rates(network: LightNetwork | Segformer) -> list[tuple[nn.Module, float]]:
    """The parts that learn. The light encoder's first and depthwise layers stay as they are."""
    if isinstance(network, Segformer):
        return [(network.model.segformer, 6e-5), (network.model.decode_head, 6e-4)]
    network.encoder.requires_grad_(False)
    layers = nn.ModuleList(
        layer
        for layer in network.encoder.stages[1:].modules()
        if isinstance(layer, nn.Conv2d) and layer.groups == 1
    )
    for layer in layers.requires_grad_(True):
        parametrize.register_parametrization(layer, "weight", Scaled(layer.get_parameter("weight")))
    return [(layers, 2e-3), (nn.ModuleList([network.projections, network.head]), 4e-3)]
