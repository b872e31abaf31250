"""Encoders, and the head that grows with each task."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.resnet import BasicBlock

from cl_core.config.vision import Network
from cl_core.errors import UserError
from cl_core.train.measuring import evaluating
from cl_core.vision.encoders import libraries
from cl_core.vision.encoders.convolutions import skip_padding
from cl_core.vision.encoders.resizing import Resized

M = TypeVar("M", bound=nn.Module)
BATCH_SIZE = 64
GPU_PIXELS_PER_PASS = 1 << 20


def build_encoder(settings: Network, pretrained: Path | None = None) -> nn.Module:
    """A network from images to one feature vector each. `pretrained` is where it finds its published weights."""
    library, _, name = settings.encoder.partition(":")
    published = settings.published
    if library == "resnet18":
        return _resnet18(settings.width, settings.stem_pool, settings.pooled_stages)
    if library == "mlp":
        return _mlp(settings.channels * settings.image_size**2, settings.width)
    if library == "hf":
        encoder: nn.Module = libraries.TransformersEncoder(
            published.architecture or {}, pretrained, published.reads_bgr
        )
    else:
        encoder = (libraries.timm_encoder if library == "timm" else libraries.torchvision_encoder)(name, pretrained)
    return Resized(encoder, settings, published.resizing) if published.resizing else encoder


class GlobalMean(nn.Module):
    """Unlike AdaptiveAvgPool2d's, its gradient is channels-last, and every shortcut below inherits that layout."""

    def forward(self, maps: Tensor) -> Tensor:
        return F.avg_pool2d(maps, maps.shape[2:]).flatten(1)


class StageMeans(nn.Module):
    """Joins the mean maps of the last stages of a ResNet-18, each of which has two blocks."""

    def __init__(self, layers: list[nn.Module], stages: int) -> None:
        super().__init__()
        first = len(layers) - 2 * stages
        self.trunk, self.mean = nn.Sequential(*layers[:first]), GlobalMean()
        self.stages = nn.ModuleList(nn.Sequential(*layers[at : at + 2]) for at in range(first, len(layers), 2))

    def forward(self, images: Tensor) -> Tensor:
        maps, means = self.trunk(images), []
        for stage in self.stages:
            means.append(self.mean(maps := stage(maps)))
        return torch.cat(means, dim=1)


def _resnet18(width: int, stem_pool: bool, pooled_stages: int) -> nn.Module:
    """ResNet-18 with the 3x3 stem that the field uses for small images."""
    layers: list[nn.Module] = [nn.Conv2d(3, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]
    if stem_pool:
        layers.append(nn.MaxPool2d(3, stride=2, padding=1))
    layers += [BasicBlock(width, width), BasicBlock(width, width)]
    for channels in (2 * width, 4 * width, 8 * width):
        shortcut = nn.Sequential(nn.Conv2d(channels // 2, channels, 1, 2, bias=False), nn.BatchNorm2d(channels))
        layers += [BasicBlock(channels // 2, channels, 2, shortcut), BasicBlock(channels, channels)]
    encoder = nn.Sequential(*layers, GlobalMean()) if pooled_stages == 1 else StageMeans(layers, pooled_stages)
    for module in encoder.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
    return encoder


def _mlp(inputs: int, width: int) -> nn.Module:
    first, second = (_started(nn.Linear(size, width), "xavier") for size in (inputs, width))
    return nn.Sequential(nn.Flatten(), first, nn.ReLU(), second, nn.ReLU())


def _started(layer: nn.Linear, start: str) -> nn.Linear:
    if start != "usual":
        (nn.init.xavier_uniform_ if start == "xavier" else nn.init.zeros_)(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return layer


@torch.no_grad()
def feature_size(encoder: nn.Module, image_size: int, channels: int = 3) -> int:
    try:
        return int(encoder.eval()(torch.zeros(1, channels, image_size, image_size)).shape[1])
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"the encoder cannot read images of side {image_size} ({error}). Set `image_size`.") from None


def place(module: M, device: str) -> M:
    skip_padding(module)
    # Channels-last about doubles a CPU's speed.
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def batch_norms(encoder: nn.Module) -> list[nn.BatchNorm2d]:
    return [module for module in encoder.modules() if isinstance(module, nn.BatchNorm2d)]


@torch.no_grad()
def encode(encoder: nn.Module, batches: Iterable[Tensor]) -> Tensor:
    with evaluating(encoder):
        return torch.cat([encoder(images) for images in batches])


def pass_size(network: Network, device: str) -> int:
    """Images per pass, where no gradient is needed."""
    if network.encoder == "mlp":
        return max(BATCH_SIZE, GPU_PIXELS_PER_PASS // network.image_size**2)
    return BATCH_SIZE if device == "cpu" else max(BATCH_SIZE, GPU_PIXELS_PER_PASS // network.encoded_size**2)


def relative_pixels(network: Network) -> float:
    """The side squared of an image that would cost the papers' CIFAR network as much, roughly."""
    if network.encoder == "mlp":
        return 0
    is_pooled = network.stem_pool or network.encoder != "resnet18"
    return network.encoded_size**2 * network.width / 64 / (4 if is_pooled else 1)


def cosines(features: Tensor, directions: Tensor) -> Tensor:
    return F.normalize(features, dim=1) @ F.normalize(directions, dim=1).T


class Head(nn.Module):
    """One block of rows per task, or one for all."""

    def __init__(self, feature_size: int, settings: Network) -> None:
        super().__init__()
        self.feature_size = feature_size
        self.blocks = nn.ModuleList()
        self.has_bias, self.start = settings.head == "linear", settings.head_start
        self.scale = nn.Parameter(torch.tensor(settings.head_scale)) if settings.head == "cosine" else None

    def grow(self, rows: int) -> None:
        self.blocks.append(_started(nn.Linear(self.feature_size, rows, bias=self.has_bias), self.start))

    def cut_to(self, rows: int) -> None:
        """Drop the outputs of classes that are still to come, from a head of one block that no longer trains."""
        for name, value in list(self.blocks[0].named_parameters()):
            setattr(self.blocks[0], name, nn.Parameter(value[:rows].clone(), requires_grad=False))

    @property
    def weight(self) -> Tensor:
        return torch.cat([block.get_parameter("weight") for block in self.blocks])

    def forward(self, features: Tensor) -> Tensor:
        if self.scale is not None:
            return self.scale * cosines(features, self.weight)
        outputs = [block(features) for block in self.blocks]
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs, dim=1)
