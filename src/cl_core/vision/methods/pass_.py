"""PASS (Zhu et al., 2021): rehearse noisy prototypes, and learn each class in four rotations."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.runtime.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective
from cl_core.vision.prototypes import class_radius


class Pass(Objective):
    rows_per_class = 4
    radius: Tensor

    def __init__(
        self,
        network: Network,
        pretrained: Path | None,
        *,
        logit_temperature: float,
        prototype_weight: float = 0,
        feature_weight: float = 0,
    ) -> None:
        super().__init__(network, pretrained)
        self.temperature, self.prototype_weight, self.feature_weight = (
            logit_temperature,
            prototype_weight,
            feature_weight,
        )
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
        loss = F.cross_entropy(self.head(features) / self.temperature, turned_labels)
        if lesson.is_first:
            return {"loss": loss}
        noisy, old_labels = self.noisy_prototypes(lesson.prototypes, lesson.settings.batch_size)
        rehearsal = F.cross_entropy(self.head(noisy) / self.temperature, 4 * old_labels)
        # One unsquared norm over the whole batch, not a mean squared error.
        drift = (features - lesson.teacher.encoder(turned)).norm()
        loss = loss + self.prototype_weight * rehearsal + self.feature_weight * drift
        return {"loss": loss, "rehearsal": rehearsal, "drift": drift}
