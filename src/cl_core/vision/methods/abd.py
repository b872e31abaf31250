"""Always Be Dreaming (Smith et al., 2021): replay generated images, without teaching the encoder real from fake."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class Abd(Objective):
    def __init__(self, network: Network, pretrained: Path | None, *, abd_weight: float) -> None:
        super().__init__(network, pretrained)
        self.weight = abd_weight

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        dreams, dream_labels, old_dream_features = lesson.dream(len(images))
        features = self.encoder(torch.cat([images, dreams]))
        old_features = torch.cat([lesson.teacher.encoder(images), old_dream_features])
        new_share = self.new_classes / (self.old_classes + self.new_classes)

        local = new_share * self.local_cross_entropy(self.head(features[: len(images)]), labels)
        # Only the head learns to tell old classes from new: here that is also telling fake from real.
        errors = F.cross_entropy(self.head(features.detach()), torch.cat([labels, dream_labels]), reduction="none")
        head = (new_share * errors[: len(images)].sum() + (1 - new_share) * errors[len(images) :].sum()) / len(errors)
        # The old head scores both sides, so only the drift that matters to old classes counts.
        drift = F.mse_loss(lesson.teacher.head(features), lesson.teacher.head(old_features))
        return {"loss": local + head + self.weight * drift, "head": head, "drift": drift}
