"""The training loop, for networks of plain convolutions."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from intraop.datamodel.progress import Progress, no_progress


class Scaled(nn.Module):
    """Holds each filter at unit size, so that a learning rate is a share of the filter's size.

    Filters with batch norm folded in differ in size by orders of magnitude.
    """

    size: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        size = weight.detach().square().mean((1, 2, 3), keepdim=True).sqrt()
        self.register_buffer("size", size.clamp(min=1e-4))

    def forward(self, unit: Tensor) -> Tensor:
        return unit * self.size

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight / self.size


def optimise(
    network: nn.Module,
    rates: Mapping[nn.Module, float],
    next_loss: Callable[[], Tensor],
    steps: int,
    progress: Progress = no_progress,
) -> None:
    """Train the parts named in `rates` with Adam: a warm-up, a plateau, then a linear decay.

    Depthwise filters stay as they are: on a CPU their gradients cost more than all else together.
    """
    network.requires_grad_(False)
    layers = {
        layer: rate
        for part, rate in rates.items()
        for layer in part.modules()
        if isinstance(layer, nn.Conv2d) and layer.groups == 1
    }
    groups: dict[float, list[Tensor]] = {}
    for layer, rate in layers.items():
        layer.requires_grad_(True)
        parametrize.register_parametrization(layer, "weight", Scaled(layer.weight))
        for name, parameter in layer.named_parameters():
            groups.setdefault(0.3 * rate if name == "bias" else rate, []).append(parameter)
    optimiser = torch.optim.Adam(
        [{"params": group, "lr": rate} for rate, group in groups.items()],
        betas=(0.9, 0.98),
        fused=True,
    )
    warm_up = min(100, 1 + steps // 10)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, 1.0, 2.5 * (1 - step / steps))
    )
    for step in range(steps):
        progress("Training", step / steps)
        optimiser.zero_grad()
        next_loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0, error_if_nonfinite=True)
        optimiser.step()
        schedule.step()
    for layer in layers:
        parametrize.remove_parametrizations(layer, "weight")
