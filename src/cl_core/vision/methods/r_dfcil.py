"""R-DFCIL (Gao et al., 2022): pin the old logits on generated images, but only the angles between real ones."""

import math
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class TrainingAids(nn.Module):
    """Needed for one task only: the maps before the angles are compared, and how often each class has been met."""

    counts: Tensor

    def __init__(self, feature_size: int, classes: int) -> None:
        super().__init__()
        self.student_map, self.teacher_map = (nn.Linear(feature_size, 2 * feature_size) for _ in range(2))
        self.register_buffer("counts", torch.zeros(classes))

    def count(self, *labels: Tensor) -> None:
        self.counts += F.one_hot(torch.cat(labels), len(self.counts)).sum(dim=0)


class RDfcil(Objective):
    def __init__(
        self,
        network: Network,
        pretrained: Path | None,
        *,
        local_weight: float = 0,
        hard_weight: float = 0,
        relational_weight: float = 0,
        refine_share: float = 0,
        refine_lr: float = 0,
    ) -> None:
        super().__init__(network, pretrained)
        self.local_weight, self.hard_weight, self.relational_weight = local_weight, hard_weight, relational_weight
        self.refine_share, self.refine_lr = refine_share, refine_lr

    def factors(self) -> tuple[float, float]:
        """For the new classes' loss, and for distillation, which grows with the share of old classes."""
        a, b = math.log2(self.new_classes / 2 + 1), math.sqrt(self.old_classes / self.new_classes)
        return (1 + 1 / a) / b, a * b

    def learn(self, lesson: Lesson) -> None:
        aids = TrainingAids(self.head.feature_size, self.old_classes + self.new_classes).to(lesson.device)
        lesson.fit(partial(self.representation_loss, aids), helpers=aids)
        if epochs := math.ceil(self.refine_share * lesson.schedule.epochs):
            self.encoder.requires_grad_(False)
            schedule = lesson.schedule.model_copy(update={"epochs": epochs, "lr": self.refine_lr, "milestones": ()})
            lesson.fit(partial(self.refinement_loss, aids), "refine", schedule, aids, frozen_statistics=True)

    def hard_distillation(self, lesson: Lesson, dream_logits: Tensor, old_features: Tensor) -> Tensor:
        return F.l1_loss(dream_logits[:, : self.old_classes], lesson.teacher.head(old_features))

    def representation_loss(self, aids: TrainingAids, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        dreams, dream_labels, old_dream_features = lesson.dream(len(images))
        aids.count(labels, dream_labels)
        # Two passes, so that real and generated images are never normalised together.
        features, dream_features = self.encoder(images), self.encoder(dreams)
        local = self.local_cross_entropy(self.head(features), labels)
        hard = self.hard_distillation(lesson, self.head(dream_features), old_dream_features)
        relational = relational_distillation(
            aids.student_map(features), aids.teacher_map(lesson.teacher.encoder(images))
        )
        learning, keeping = self.factors()
        loss = self.local_weight * learning * local + keeping * (
            self.hard_weight * hard + self.relational_weight * relational
        )
        return {"loss": loss + self.head_penalty(), "local": local, "hard": hard, "relational": relational}

    def refinement_loss(self, aids: TrainingAids, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        dreams, dream_labels, old_dream_features = lesson.dream(len(images))
        logits, labels = self.head(self.encoder(torch.cat([images, dreams]))), torch.cat([labels, dream_labels])
        balanced = F.cross_entropy(logits, labels, weight=1 / aids.counts.clamp(min=1))
        aids.count(labels)
        hard = self.hard_distillation(lesson, logits[len(images) :], old_dream_features)
        loss = self.local_weight * balanced + self.hard_weight * self.factors()[1] * hard
        return {"loss": loss + self.head_penalty(), "balanced": balanced, "hard": hard}

    def head_penalty(self) -> Tensor | float:
        return 0.0


def relational_distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """The mean change in the cosine of the angle at each corner of each triplet."""

    def angles(points: Tensor) -> Tensor:
        directions = F.normalize(points[None] - points[:, None], dim=2)
        return directions @ directions.transpose(1, 2)

    return F.l1_loss(angles(student), angles(teacher))
