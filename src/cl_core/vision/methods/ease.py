"""EASE (Zhou et al., 2024): each task has its own adapters, and each class a prototype in every task's subspace."""

from itertools import accumulate, combinations
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.vision.encoders.networks import cosines
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.slca import SlowLearner
from cl_core.vision.parts.mlp_adapters import add_adapters, bottleneck
from cl_core.vision.prototypes import class_means


class ByTask(nn.ModuleList):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.task = size, -1

    def forward(self, states: Tensor) -> Tensor:
        return self[self.task](states)


class Subspaces(nn.Module):
    """Training has the newest task's features. Otherwise those of all tasks are joined."""

    def __init__(self, frozen: nn.Module) -> None:
        super().__init__()
        self.body = frozen.requires_grad_(False)
        add_adapters(frozen, ByTask)
        self.adapters = [x for x in frozen.modules() if isinstance(x, ByTask)]

    def forward(self, images: Tensor) -> Tensor:
        features = []
        for task in [-1] if self.training else range(len(self.adapters[0])):
            for adapters in self.adapters:
                adapters.task = task
            features.append(self.body(images))
        return torch.cat(features, dim=1)


class Ease(SlowLearner):
    encoder: Subspaces
    prototypes: Tensor
    """Classes x subspaces x features."""

    def __init__(self, network: Network, pretrained: Path | None, *, ease_width: int, ease_alpha: float = 0.1) -> None:
        super().__init__(network, pretrained)
        self.encoder, self.width, self.alpha = Subspaces(self.encoder), ease_width, ease_alpha
        self.keep("prototypes", torch.zeros(0, 0, self.head.feature_size))

    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        for adapters in self.encoder.adapters:
            adapters.requires_grad_(False).append(bottleneck(adapters.size, self.width))
        if self.head.scale is not None:
            nn.init.constant_(self.head.scale, self.network.head_scale)
        self.prototypes = F.pad(self.prototypes, (0, 0, 0, 1, 0, classes))

    def learn(self, lesson: Lesson) -> None:
        super().learn(lesson)
        means = class_means(lesson.features(), lesson.images.counts)
        self.prototypes[self.old_classes :] = means.view(self.new_classes, len(self.task_sizes), -1)
        self.complete_old_prototypes()

    def complete_old_prototypes(self) -> None:
        """In a later subspace, an old class is a mean of later classes, weighted by their likeness in its own."""
        starts = list(accumulate(self.task_sizes, initial=0))
        for own, later in combinations(range(len(self.task_sizes)), 2):
            old, seen = self.prototypes[starts[own] : starts[own + 1]], self.prototypes[starts[later] :]
            old[:, later] = cosines(old[:, own], seen[:, own]).softmax(dim=1) @ seen[:, later]

    def class_logits(self, features: Tensor) -> Tensor:
        tasks = len(self.task_sizes)
        is_own = torch.block_diag(*(features.new_ones(size, 1) for size in self.task_sizes))
        weights = is_own + (1 - is_own) * self.alpha / max(1, tasks - 1)
        directions = weights[:, :, None] * F.normalize(self.prototypes, dim=2)
        return F.normalize(features.unflatten(1, (tasks, -1)), dim=2).flatten(1) @ directions.flatten(1).T
