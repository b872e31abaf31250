"""PASS (Zhu et al., 2021): rehearse noisy prototypes, and learn each class in four rotations."""

from pathlib import Path

import torch
from torch import Tensor

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.parts.rehearsal import PrototypeRehearsal
from cl_core.vision.prototypes import class_radius


class Pass(PrototypeRehearsal):
    rows_per_class = 4
    radius: Tensor

    def __init__(self, network: Network, pretrained: Path | None, **weights: float) -> None:
        super().__init__(network, pretrained, **weights)
        self.register_buffer("radius", torch.zeros(()))

    def learn(self, lesson: Lesson) -> None:
        lesson.fit(self.loss)
        if lesson.is_first:
            self.radius = class_radius(lesson.features(), lesson.images.counts)

    def noisy_prototypes(self, prototypes: Tensor, count: int) -> tuple[Tensor, Tensor]:
        labels = torch.randint(len(prototypes), (count,), device=prototypes.device)
        return prototypes[labels] + self.radius * torch.randn_like(prototypes[labels]), labels

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        turned = torch.stack([images.rot90(turns, (2, 3)) for turns in range(4)], dim=1).flatten(0, 1)
        turned = turned.contiguous(memory_format=torch.channels_last)
        turned_labels = (4 * labels[:, None] + torch.arange(4, device=labels.device)).flatten()
        features = self.encoder(turned)
        loss = self.errors(features, turned_labels)
        if lesson.is_first:
            return {"loss": loss}
        noisy, old_labels = self.noisy_prototypes(lesson.prototypes, lesson.settings.batch_size)
        rehearsal = self.errors(noisy, 4 * old_labels)
        # One unsquared norm over the whole batch, not a mean squared error.
        drift = (features - lesson.teacher.encoder(turned)).norm()
        loss = loss + self.prototype_weight * rehearsal + self.feature_weight * drift
        return {"loss": loss, "rehearsal": rehearsal, "drift": drift}
