"""The hotspot networks: from uint8 RGB images to the logarithm of a heatmap at stride 4."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from intraop.datamodel.errors import InputError
from intraop.training.encoder import CHANNELS, Encoder

_WIDTH = 48


class LightNetwork(nn.Module):
    """SegFormer's all-linear decoder (Xie et al., 2021) on MobileNetV3-small.

    The decoder projects each level, enlarges it, and fuses them linearly. That equals a sum of
    projections, which is computed here at each level's own size.
    """

    description = "SegFormer's decoder on a MobileNetV3-small encoder pretrained on ImageNet"

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.projections = nn.ModuleList(nn.Conv2d(channels, _WIDTH, 1) for channels in CHANNELS)
        self.head = nn.Conv2d(_WIDTH, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        # The encoder's features are several times larger than a new layer expects.
        levels = [
            project(0.25 * features)
            for project, features in zip(self.projections, self.encoder(images), strict=True)
        ]
        fused = levels.pop()
        for finer in reversed(levels):
            fused = finer + functional.interpolate(fused, scale_factor=2.0, mode="bilinear")
        return 4 * self.head(fused.relu())[:, 0].float()


class Segformer(nn.Module):
    """SegFormer with one output channel, from a checkpoint's folder or its name on the Hub."""

    description = "a SegFormer (Xie et al., 2021)"
    mean: Tensor
    deviation: Tensor

    def __init__(self, checkpoint: str) -> None:
        from transformers import AutoConfig, SegformerForSemanticSegmentation

        super().__init__()
        try:
            config = AutoConfig.from_pretrained(checkpoint, trust_remote_code=False)
            if config.model_type != "segformer":
                raise ValueError(f"it is a {config.model_type}")
            config.num_labels = 1
            self.model = SegformerForSemanticSegmentation.from_pretrained(
                checkpoint, config=config, ignore_mismatched_sizes=True, weights_only=True
            ).float()
        except (OSError, ValueError) as error:
            raise InputError(
                "no SegFormer checkpoint could be loaded. Give a folder with its config.json and "
                "weights, or its name on the Hugging Face Hub.",
                checkpoint,
            ) from error
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]))
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225]))

    def forward(self, images: Tensor) -> Tensor:
        pixels = (images.to(self.mean.dtype) - self.mean) / self.deviation
        return self.model(pixel_values=pixels.permute(0, 3, 1, 2)).logits[:, 0].float()


def heatmap_loss(logarithm: Tensor, centres: Tensor, precisions: Tensor) -> Tensor:
    """Cross-entropy between the predicted and the labelled heatmap, each as a distribution.

    `centres` (n x 2) and `precisions` (n x 2 x 2) are in shares of the frame's width and height.
    """
    rows, columns = logarithm.shape[1:]
    y, x = ((torch.arange(n, device=centres.device) + 0.5) / n for n in (rows, columns))
    offsets = torch.cartesian_prod(y, x).flip(1) - centres[:, None]
    label = (-0.5 * ((offsets @ precisions) * offsets).sum(2)).softmax(1)
    return functional.cross_entropy(logarithm.flatten(1), label)
