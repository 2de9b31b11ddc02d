"""MobileNetV3-small (Howard et al., 2019) as a feature pyramid, with batch norm folded in.

Folding keeps the statistics of real photographs when training on drawn ones or in small batches,
and makes the exported network the very one that was trained.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

BACKBONE = "timm/mobilenetv3_small_100.lamb_in1k"
CHANNELS = (16, 24, 48, 96)
"""Of the features at strides 4, 8, 16 and 32."""

_GREY = 115.0

# Per block: kernel, expanded channels, output channels, squeezed channels (0: none), stride.
_STAGES = (
    ((3, 16, 16, 8, 2),),
    ((3, 72, 24, 0, 2), (3, 88, 24, 0, 1)),
    ((5, 96, 40, 24, 2), (5, 240, 40, 64, 1), (5, 240, 40, 64, 1)),
    ((5, 120, 48, 32, 1), (5, 144, 48, 40, 1)),
    ((5, 288, 96, 72, 2), (5, 576, 96, 144, 1), (5, 576, 96, 144, 1)),
)


class _Block(nn.Module):
    def __init__(self, inputs: int, shape: tuple[int, int, int, int, int], hard: bool) -> None:
        super().__init__()
        kernel, wide, outputs, squeezed, stride = shape
        self.activation = nn.Hardswish() if hard else nn.ReLU(inplace=True)
        self.expand = nn.Conv2d(inputs, wide, 1) if wide != inputs else None
        self.filter = nn.Conv2d(wide, wide, kernel, stride, kernel // 2, groups=wide)
        self.gate = (
            nn.Sequential(
                nn.Conv2d(wide, squeezed, 1),
                nn.ReLU(),
                nn.Conv2d(squeezed, wide, 1),
                nn.Hardsigmoid(),
            )
            if squeezed
            else None
        )
        self.project = nn.Conv2d(wide, outputs, 1)
        self.residual = stride == 1 and inputs == outputs

    def _filtered(self, x: Tensor) -> Tensor:
        layer = self.filter
        if layer.stride == (1, 1) or not (self.training and x.requires_grad):
            return layer(x)
        # The same numbers, with a gradient that is several times faster on a CPU.
        y = functional.conv2d(x, layer.weight, layer.bias, 1, layer.padding, 1, layer.groups)
        return y[:, :, ::2, ::2].contiguous(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        y = self.activation(self.expand(x)) if self.expand else x
        y = self.activation(self._filtered(y))
        if self.gate:
            y = y * self.gate(functional.adaptive_avg_pool2d(y, 1))
        y = self.project(y)
        return x + y if self.residual else y


class Encoder(nn.Module):
    """From uint8 RGB images (batch x height x width x 3) to features at four strides."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, 2, 1)
        self.stages = nn.ModuleList()
        channels = 16
        for number, shapes in enumerate(_STAGES):
            stage = nn.Sequential()
            for shape in shapes:
                stage.append(_Block(channels, shape, hard=number >= 2))
                channels = shape[2]
            self.stages.append(stage)

    def forward(self, images: Tensor) -> list[Tensor]:
        x = functional.hardswish(self.stem(images.float().permute(0, 3, 1, 2) - _GREY))
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        return [features[stage] for stage in (0, 1, 3, 4)]


def pretrained_encoder() -> Encoder:
    """The encoder with `BACKBONE`'s ImageNet weights (Apache-2.0), from the Hugging Face Hub."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    source = load_file(hf_hub_download(BACKBONE, "model.safetensors"))
    weights = {}

    def fold(ours: str, convolution: str, norm: str) -> None:
        scale = source[f"{norm}.weight"] / (source[f"{norm}.running_var"] + 1e-5).sqrt()
        weights[f"{ours}.weight"] = source[f"{convolution}.weight"] * scale[:, None, None, None]
        weights[f"{ours}.bias"] = source[f"{norm}.bias"] - source[f"{norm}.running_mean"] * scale

    fold("stem", "conv_stem", "bn1")
    # The first layer also takes over ImageNet's normalisation of each colour.
    mean, deviation = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    weights["stem.weight"] /= deviation[:, None, None]
    weights["stem.bias"] += weights["stem.weight"].sum((2, 3)) @ (_GREY - mean)
    for stage, shapes in enumerate(_STAGES):
        for block, shape in enumerate(shapes):
            ours, theirs = f"stages.{stage}.{block}", f"blocks.{stage}.{block}"
            layers = {"expand": "conv_pw", "filter": "conv_dw", "project": "conv_pwl"}
            if stage == 0:
                layers = {"filter": "conv_dw", "project": "conv_pw"}
            for number, (layer, name) in enumerate(layers.items(), 1):
                fold(f"{ours}.{layer}", f"{theirs}.{name}", f"{theirs}.bn{number}")
            for place, name in ((0, "conv_reduce"), (2, "conv_expand")) if shape[3] else ():
                for part in ("weight", "bias"):
                    weights[f"{ours}.gate.{place}.{part}"] = source[f"{theirs}.se.{name}.{part}"]
    encoder = Encoder()
    encoder.load_state_dict(weights)
    return encoder
