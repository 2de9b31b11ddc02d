"""The instrument detector's network, what it is taught to output, and its loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from intraop.affordance.detector import CELL_PX, MASK_PIXEL_PX
from intraop.affordance.geometry import tip_of
from intraop.datamodel.progress import Progress, no_progress
from intraop.training.encoder import CHANNELS, Encoder
from intraop.training.optimise import optimise

_WIDTH = 64
_FINE_WIDTH = 48
_SUBCELLS = CELL_PX // MASK_PIXEL_PX
_OFFSET_UNIT_CELLS = 4.0


@dataclass(frozen=True)
class Example:
    """A picture at the network's size."""

    image: np.ndarray
    instances: np.ndarray
    """Each pixel's instrument, counted from 1; 0 is none."""
    angles_rad: Sequence[float]
    """The way that each instrument points."""


class _Merge(nn.Module):
    """One level of the decoder: the coarser level joined to this one's features."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse, self.fine = nn.Conv2d(coarse, width, 1), nn.Conv2d(fine, width, 1)
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        x = (functional.interpolate(self.coarse(coarse), scale_factor=2.0) + self.fine(fine)).relu()
        x = x + self.first(x).relu()
        return x + self.second(x).relu()


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Conv2d(CHANNELS[3], CHANNELS[3], 3, padding=1)
        self.detail = nn.Conv2d(CHANNELS[0], 24, 2, 2)
        self.middle = _Merge(CHANNELS[3], CHANNELS[2], _WIDTH)
        self.fine = _Merge(_WIDTH, CHANNELS[1] + 24, _FINE_WIDTH)
        self.head = nn.Conv2d(_FINE_WIDTH, 5 + _SUBCELLS**2, 1)
        with torch.no_grad():
            self.head.weight *= 0.5
            self.head.get_parameter("bias").copy_(
                torch.tensor([-4, 0, 0, 0, 0] + [-2] * _SUBCELLS**2)
            )

    def forward(self, features: list[Tensor]) -> Tensor:
        # The encoder's features are several times larger than a new layer expects.
        at_4, at_8, at_16, at_32 = (0.25 * level for level in features)
        x = self.middle(at_32 + self.context(at_32).relu(), at_16)
        return self.head(self.fine(x, torch.cat([at_8, self.detail(at_4)], dim=1)))


class InstrumentNetwork(nn.Module):
    """Its outputs are those that `intraop.affordance.detector` describes, as logits."""

    def __init__(self, encoder: Encoder | None = None) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder or Encoder(), Decoder()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        out = self.decoder(self.encoder(images)).float()
        mask = functional.pixel_shuffle(out[:, 5:], _SUBCELLS)
        return mask, out[:, :1], _OFFSET_UNIT_CELLS * out[:, 1:3], out[:, 3:5]


def _targets(example: Example) -> tuple[np.ndarray, np.ndarray]:
    """The mask, and per cell: nearness to a tip, offset to it, direction, and two loss weights."""
    height, width = example.instances.shape
    rows, columns = height // CELL_PX, width // CELL_PX
    covered = (example.instances > 0).astype(np.float32)
    mask = cv2.resize(covered, None, fx=1 / MASK_PIXEL_PX, fy=1 / MASK_PIXEL_PX)
    cells = np.zeros((7, rows, columns), np.float32)
    centres = np.indices((rows, columns), dtype=np.float32)[::-1] + 0.5
    claim = np.full((rows, columns), 0.3, np.float32)
    for number, angle in enumerate(example.angles_rad, 1):
        own = (example.instances == number).astype(np.uint8)
        points = cv2.findNonZero(own)
        if points is None or len(points) < 20:
            continue
        direction = np.array([np.cos(angle), np.sin(angle)])
        tip = tip_of(points.reshape(-1, 2) + 0.5, direction, 1.0, height) / CELL_PX
        offset = tip[:, None, None] - centres
        distance = np.hypot(*offset)
        nearness = np.exp(-0.5 * (distance / 1.2) ** 2)
        share = cv2.resize(own * 255, (columns, rows), interpolation=cv2.INTER_AREA) / 255
        strength = np.maximum(share, 1.5 * nearness)
        mine = strength > claim
        claim[mine] = strength[mine]
        cells[0] = np.maximum(cells[0], nearness)
        cells[1:3, mine] = offset[:, mine]
        cells[3:5, mine] = direction[:, None]
        # Offsets must be exact near the tip; further off they only tell instruments apart.
        cells[5, mine] = 1 / (1 + distance[mine])
        cells[6, mine] = 1 / np.sqrt(max(mine.sum(), 1))
    return mask[None], cells


def _loss(outputs: tuple[Tensor, ...], mask: Tensor, cells: Tensor) -> Tensor:
    mask_logit, tip_logit, offset, direction = outputs
    entropy = functional.binary_cross_entropy_with_logits
    found = mask_logit.sigmoid()
    dice = (2 * (found * mask).sum() + 1) / ((found + mask).sum() + 1)

    def weighted_error(ours: Tensor, true: Tensor, weight: Tensor) -> Tensor:
        return ((ours - true).abs() * weight).sum() / (weight.sum() + 1)

    return (
        5 * entropy(mask_logit, mask)
        + (1 - dice)
        + 30 * entropy(tip_logit, cells[:, :1])
        + 0.2 * weighted_error(offset, cells[:, 1:3], cells[:, 5:6])
        + 0.5 * weighted_error(direction, cells[:, 3:5], cells[:, 6:7])
    )


def train_network(
    network: InstrumentNetwork,
    next_example: Callable[[], Example],
    *,
    steps: int,
    batch_size: int,
    rate: float,
    progress: Progress = no_progress,
) -> None:
    """Train in place, on a GPU if there is one. The first layers stay as they are."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # Without the processor's own bfloat16 instructions it is slower than float32.
    halved = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def next_loss() -> Tensor:
        examples = [next_example() for _ in range(batch_size)]
        masks, cells = zip(*map(_targets, examples), strict=True)
        images, mask, cell = (
            torch.from_numpy(np.stack(arrays)).to(device)
            for arrays in ([example.image for example in examples], masks, cells)
        )
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            outputs = network(images)
        return _loss(outputs, mask, cell)

    rates = {network.decoder: rate, network.encoder.stages[1:]: 0.3 * rate}
    optimise(network, rates, next_loss, steps, progress)
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
