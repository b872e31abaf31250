"""CODA-Prompt (Smith et al., 2023): each image's prefix is a weighted sum of components, and each task adds some."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.encoders.prefixes import PrefixTuned
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class Components(nn.ParameterList):
    """For each task, a tensor of blocks x components x size."""

    def joined(self) -> Tensor:
        return torch.cat(list(self), dim=1)

    @torch.no_grad()
    def grow(self, blocks: int, count: int, size: int) -> None:
        """The new ones have unit length, and are orthogonal to all others while there is room for that."""
        drawn = torch.randn(blocks, count, size)
        everything = torch.cat([*self.requires_grad_(False), drawn], dim=1)
        new = torch.linalg.qr(everything.mT).Q.mT[:, -count:] if everything.shape[1] <= size else drawn
        self.append(nn.Parameter(F.normalize(new, dim=2).contiguous()))


class WeightedPrefixes(PrefixTuned):
    def __init__(self, frozen: nn.Module) -> None:
        super().__init__(frozen)
        self.prompts, self.keys, self.masks = Components(), Components(), Components()

    def prefixes(self, query: Tensor) -> Sequence[Tensor]:
        masked = F.normalize(query[:, None, None] * self.masks.joined(), dim=3)
        weights = (masked * F.normalize(self.keys.joined(), dim=2)).sum(dim=3)
        prompts = torch.einsum("ibc,bcs->ibs", weights, self.prompts.joined())
        return prompts.unflatten(2, (2, -1, self.width)).unbind(dim=1)


class CodaPrompt(Objective):
    encoder: WeightedPrefixes

    def __init__(
        self, network: Network, pretrained: Path | None, *, coda_blocks: int, coda_components: int, coda_length: int
    ) -> None:
        super().__init__(network, pretrained)
        self.encoder = WeightedPrefixes(self.encoder)
        self.shape, self.prompt_size = (coda_blocks, coda_components), 2 * coda_length * self.encoder.width

    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        self.encoder.prompts.grow(*self.shape, self.prompt_size)
        for components in (self.encoder.keys, self.encoder.masks):
            components.grow(*self.shape, self.head.feature_size)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        return {"loss": self.local_cross_entropy(self.head(self.encoder(images)), labels)}
