"""CCIL (Wang et al., 2025): R-DFCIL whose generator matches stored statistics, and whose head norms are balanced."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.vision.encoders.networks import encode
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.r_dfcil import RDfcil


class Ccil(RDfcil):
    class_means: Tensor
    covariance: Tensor

    def __init__(self, network: Network, pretrained: Path | None, *, norm_weight: float = 0, **r_dfcil: float) -> None:
        super().__init__(network, pretrained, **r_dfcil)
        self.norm_weight = norm_weight
        size = self.head.feature_size
        self.register_buffer("class_means", torch.zeros(0, size))
        self.register_buffer("covariance", torch.zeros(size, size))

    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        self.class_means = F.pad(self.class_means, (0, 0, 0, classes))

    def learn(self, lesson: Lesson) -> None:
        if lesson.is_first:
            lesson.fit(lambda _, images, labels: {"loss": F.cross_entropy(self.head(self.encoder(images)), labels)})
        else:
            super().learn(lesson)
        self.estimate_statistics(lesson)

    def head_penalty(self) -> Tensor:
        """Pull each row's norm toward the mean norm of the other group: old classes or new."""
        old, new = self.head.weight.norm(dim=1).split([self.old_classes, self.new_classes])
        return self.norm_weight * ((old - new.mean()).abs().sum() + (new - old.mean()).abs().sum())

    @torch.no_grad()
    def estimate_statistics(self, lesson: Lesson) -> None:
        """From the task's real images, and as many generated ones per old class. An absent class keeps its mean."""
        features, labels = [lesson.features()], [lesson.images.labels]
        lesson.seed("statistics")
        size = lesson.settings.batch_size
        for _ in range(0, len(lesson.images) * self.old_classes // self.new_classes, size):
            dreams, dream_labels = lesson.dream(size)[:2]
            features.append(encode(self.encoder, [dreams]))
            labels.append(dream_labels)
        points, members = torch.cat(features), F.one_hot(torch.cat(labels), len(self.class_means)).float()
        counts = members.sum(dim=0)[:, None]
        self.class_means = torch.where(counts > 0, members.T @ points / counts.clamp(min=1), self.class_means)
        centred = points - members @ self.class_means
        self.covariance = centred.T @ centred / len(points)
