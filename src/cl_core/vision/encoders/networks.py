"""Runs an encoder of any type, and has the head that grows with each task."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.errors import UserError
from cl_core.jobs.flops import not_counting
from cl_core.ranks.passes import divide_passes
from cl_core.train.measuring import evaluating
from cl_core.vision.encoders.built_in import started
from cl_core.vision.encoders.convolutions import skip_padding
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.encoders.resizing import Resized

M = TypeVar("M", bound=nn.Module)


def build_encoder(settings: Network, pretrained: Path | None = None) -> nn.Module:
    """A network from images to one feature vector each. `pretrained` is where it finds its published weights."""
    encoder, published = encoder_type(settings).build(pretrained), settings.published
    encoder = Resized(encoder, settings, published.resizing) if published.resizing else encoder
    divide_passes(encoder)
    return encoder


@torch.no_grad()
@not_counting()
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
    """Return the encoder's `BatchNorm2d` layers."""
    return [module for module in encoder.modules() if isinstance(module, nn.BatchNorm2d)]


@torch.no_grad()
def encode(encoder: nn.Module, batches: Iterable[Tensor]) -> Tensor:
    with evaluating(encoder):
        return torch.cat([encoder(images) for images in batches])


def cosines(features: Tensor, directions: Tensor) -> Tensor:
    return F.normalize(features, dim=1) @ F.normalize(directions, dim=1).T


class Head(nn.Module):
    """A layer from features to logits, of the kind that the setting `head` chooses.

    Create one if your objective needs a further head. It starts without outputs, and each call of `grow(rows)` adds
    that many.
    """

    def __init__(self, feature_size: int, settings: Network) -> None:
        super().__init__()
        self.feature_size = feature_size
        self.blocks = nn.ModuleList()
        self.has_bias, self.start = settings.head == "linear", settings.head_start
        self.scale = nn.Parameter(torch.tensor(settings.head_scale)) if settings.head == "cosine" else None

    def grow(self, rows: int) -> None:
        self.blocks.append(started(nn.Linear(self.feature_size, rows, bias=self.has_bias), self.start))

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
