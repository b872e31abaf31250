"""DualPrompt (Wang et al., 2022): a general prefix for all tasks, and an expert prefix that a key chooses."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.train.precision import autocast
from cl_core.vision.encoders.networks import cosines
from cl_core.vision.encoders.prefixes import PrefixTuned
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


def uniform(*shape: int) -> nn.Parameter:
    return nn.Parameter(2 * torch.rand(shape) - 1)


class DualPrefixes(PrefixTuned):
    def __init__(self, frozen: nn.Module, blocks: int, length: int) -> None:
        super().__init__(frozen)
        self.general = uniform(blocks, 2, length, self.width)
        self.experts, self.keys = nn.ParameterList(), nn.ParameterList()

    def prefixes(self, query: Tensor) -> Sequence[Tensor]:
        if self.training:
            experts = self.experts[-1].expand(len(query), -1, -1, -1, -1)
        else:
            # The authors let a test batch vote, which tells each image what its neighbours are.
            experts = torch.stack(list(self.experts))[cosines(query, torch.stack(list(self.keys))).argmax(dim=1)]
        return *self.general.expand(query.shape[0], -1, -1, -1, -1).unbind(dim=1), *experts.unbind(dim=1)


class DualPrompt(Objective):
    encoder: DualPrefixes

    def __init__(
        self,
        network: Network,
        pretrained: Path | None,
        *,
        general_blocks: int,
        general_length: int,
        expert_blocks: int,
        expert_length: int,
        key_pull: float,
    ) -> None:
        super().__init__(network, pretrained)
        self.encoder = DualPrefixes(self.encoder, general_blocks, general_length)
        self.expert_shape, self.pull = (expert_blocks, 2, expert_length, self.encoder.width), key_pull

    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        experts, keys = self.encoder.experts.requires_grad_(False), self.encoder.keys.requires_grad_(False)
        experts.append(nn.Parameter(experts[-1].clone()) if experts else uniform(*self.expert_shape))
        keys.append(uniform(self.head.feature_size))

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        with autocast(images, lesson.bf16):
            features, query = self.encoder.with_query(images)
        match = cosines(query, self.encoder.keys[-1][None]).mean()
        return {
            "loss": self.local_cross_entropy(self.head(features.float()), labels) - self.pull * match,
            "match": match,
        }
