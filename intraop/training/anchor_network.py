"""The grasp network in its three variants, and its losses.

Positions are in cells of the output grid, from the picture's top left corner.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from intraop.training.encoder import CHANNELS, Encoder

INPUT_PX = 160
CELL_PX = 16
GRID = INPUT_PX // CELL_PX
_WIDTH = 64
_TEMPERATURE = 0.2


@dataclass(frozen=True)
class Truth:
    """What a batch should give."""

    grasp: Tensor
    origin: Tensor
    vectors: Tensor
    """Batch x 3 x 2."""
    case: Tensor
    """From 0."""
    cells: Tensor
    """Batch x k: the cells that the contrastive loss compares."""
    regions: Tensor
    """Their regions."""


@dataclass(frozen=True)
class _AnchorCells:
    """Each cell's anchor under each case's head: batch x cells, then x cases where it applies."""

    logit: Tensor
    gate: Tensor
    origin: Tensor
    vectors: Tensor
    grasp: Tensor


class _Neck(nn.Module):
    """Joins three levels of features with the way to the dissection point, at stride 16."""

    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Conv2d(CHANNELS[1], _WIDTH, 2, 2)
        self.middle = nn.Conv2d(CHANNELS[2], _WIDTH, 1)
        self.context = nn.Conv2d(CHANNELS[3], _WIDTH, 1)
        self.query = nn.Conv2d(6, _WIDTH, 1)
        self.layers = nn.ModuleList(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=reach, dilation=reach) for reach in (1, 1, 2, 1)
        )

    def forward(self, features: list[Tensor], offsets: Tensor) -> Tensor:
        # The encoder's features are several times larger than a new layer expects.
        _, at_8, at_16, at_32 = (0.25 * level for level in features)
        squared = offsets.square().sum(1, keepdim=True)
        nearness = [3 * torch.exp(-squared / breadth) for breadth in (1, 8)]
        query = torch.cat([offsets / 4, offsets * nearness[1], *nearness], dim=1)
        context = functional.interpolate(self.context(at_32), scale_factor=2.0)
        x = (self.detail(at_8) + self.middle(at_16) + context + self.query(query)).relu()
        for layer in self.layers:
            x = x + layer(x).relu()
        return x


class GraspNetwork(nn.Module):
    """`keypoint` and `absolute` find the grasp in a cell; `radial` reaches it from the anchor."""

    centres: Tensor

    def __init__(self, encoder: Encoder, variant: str) -> None:
        super().__init__()
        self.variant, self.encoder, self.neck = variant, encoder, _Neck()
        sizes = {"grasp": 3, "anchor": 1, "gate": 3, "cases": 3 * 8, "radial": 3 * 3, "region": 16}
        self.heads = nn.ModuleDict({name: nn.Conv2d(_WIDTH, n, 1) for name, n in sizes.items()})
        rows, columns = torch.meshgrid(torch.arange(GRID), torch.arange(GRID), indexing="ij")
        self.register_buffer("centres", torch.stack([columns, rows], -1).reshape(-1, 2) + 0.5)

    def forward(self, images: Tensor, dissection: Tensor) -> tuple[Tensor, ...]:
        """The outputs that `intraop.affordance.grasping` describes, in shares of the picture."""
        features = self.features(images, GRID * dissection)
        logit, grasp = self._grasp_cells(features)
        grasp = _weighted(_peak(logit), grasp)
        if self.variant == "keypoint":
            return (grasp / GRID,)
        cells = self._anchor_cells(features)
        weights = _peak(cells.logit)
        case = _weighted(weights, cells.gate.softmax(-1))
        chosen = functional.one_hot(case.argmax(-1), 3).float()
        origin, vectors, reached = (
            _weighted(chosen, _weighted(weights, values))
            for values in (cells.origin, cells.vectors, cells.grasp)
        )
        return (reached if self.variant == "radial" else grasp) / GRID, origin / GRID, vectors, case

    def features(self, images: Tensor, dissection: Tensor) -> Tensor:
        offsets = (dissection[:, None] - self.centres).reshape(-1, GRID, GRID, 2)
        return self.neck(self.encoder(images), offsets.permute(0, 3, 1, 2)).float()

    def anchor_loss(self, features: Tensor, truth: Truth, contrastive: bool) -> Tensor:
        cells, weights = self._anchor_cells(features), self._nearest_cells(truth.origin)
        own = torch.arange(len(features)), slice(None), truth.case
        errors = (
            _distance(cells.origin[own], truth.origin[:, None])
            + 2 * _distance(cells.vectors[own], truth.vectors[:, None]).mean(-1)
            - cells.gate.log_softmax(-1)[own]
            - cells.logit.log_softmax(-1)
        )
        loss = _weighted(weights, errors).mean()
        if not contrastive:
            return loss
        embeddings = self._head("region", features)[own[0][:, None], truth.cells]
        return loss + info_nce(embeddings.flatten(0, 1), truth.regions.flatten())

    def grasp_loss(self, features: Tensor, truth: Truth) -> Tensor:
        if self.variant == "radial":
            reached = self._anchor_cells(features).grasp[torch.arange(len(features)), :, truth.case]
            errors = _distance(reached, truth.grasp[:, None])
            return _weighted(self._nearest_cells(truth.origin), errors).mean()
        logit, grasp = self._grasp_cells(features)
        errors = _distance(grasp, truth.grasp[:, None]) - logit.log_softmax(-1)
        return _weighted(self._nearest_cells(truth.grasp), errors).mean()

    def _head(self, name: str, features: Tensor) -> Tensor:
        return self.heads[name](features).flatten(2).transpose(1, 2)

    def _grasp_cells(self, features: Tensor) -> tuple[Tensor, Tensor]:
        out = self._head("grasp", features)
        return out[..., 0], self.centres + out[..., 1:].tanh()

    def _anchor_cells(self, features: Tensor) -> _AnchorCells:
        cases = self._head("cases", features).reshape(-1, GRID**2, 3, 4, 2)
        origin = self.centres[:, None] + cases[..., 0, :].tanh()
        vectors = cases[..., 1:, :]
        radial = self._head("radial", features).reshape(-1, GRID**2, 3, 3)
        # Before training, the grasp lies along the adhesion, a fifth of the diagonal away.
        along, across = _unit(0.3 * radial[..., :2] + radial.new_tensor([1.0, 0.0])).unbind(-1)
        radius = (0.3 * radial[..., 2:] - 1.4).sigmoid() * GRID * math.sqrt(2)
        x, y = _unit(vectors[..., 0, :].detach()).unbind(-1)
        heading = torch.stack([along * x - across * y, along * y + across * x], -1)
        logit, gate = self._head("anchor", features)[..., 0], self._head("gate", features)
        return _AnchorCells(logit, gate, origin, vectors, origin.detach() + radius * heading)

    def _nearest_cells(self, points: Tensor) -> Tensor:
        """Bilinear weights of the four cells round each point."""
        points = points.clamp(0.5, GRID - 0.5)
        return (1 - (points[:, None] - self.centres).abs()).relu().prod(-1)


def info_nce(embeddings: Tensor, regions: Tensor) -> Tensor:
    """Low when each embedding is more like the others of its region than like the rest."""
    unit = _unit(embeddings)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    log_share = (unit @ unit.T / _TEMPERATURE).masked_fill(itself, -1e4).log_softmax(-1)
    alike = (regions[:, None] == regions) & ~itself
    return -((log_share * alike).sum(-1) / alike.sum(-1).clamp(min=1)).mean()


def _peak(logit: Tensor) -> Tensor:
    """Weights of the cells round the likeliest place, so that two rival places are not averaged."""
    share = logit.softmax(-1).reshape(-1, 1, GRID, GRID)
    near = functional.avg_pool2d(share, 3, 1, 1)
    best = (near >= near.amax((2, 3), keepdim=True)).float()
    weights = (share * functional.max_pool2d(best, 5, 1, 2)).flatten(1)
    return weights / weights.sum(-1, keepdim=True)


def _weighted(weights: Tensor, values: Tensor) -> Tensor:
    """The sum over the second axis."""
    return (weights[(..., *[None] * (values.ndim - 2))] * values).sum(1)


def _unit(vectors: Tensor) -> Tensor:
    return vectors / (vectors.square().sum(-1, keepdim=True) + 1e-6).sqrt()


def _distance(first: Tensor, second: Tensor) -> Tensor:
    return ((first - second).square().sum(-1) + 1e-4).sqrt()
