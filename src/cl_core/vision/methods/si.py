"""Synaptic Intelligence (Zenke et al., 2017), as in Mammoth: anchor each weight by what it did to lower the loss."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.train.updating import Step
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class Si(Objective):
    importance: Tensor
    path: Tensor
    """Each weight's share in the fall of the loss during this task."""

    def __init__(
        self, network: Network, pretrained: Path | None, *, si_damping: float, si_clip: float, si_weight: float = 0
    ) -> None:
        super().__init__(network, pretrained)
        self.weight, self.damping, self.clip = si_weight, si_damping, si_clip
        self.keep("importance", torch.zeros(0))
        self.keep("path", torch.zeros(0))

    def learn(self, lesson: Lesson) -> None:
        self.start = self.flat_parameters().detach()
        # New rows of the head come last.
        self.keep("importance", F.pad(self.importance, (0, len(self.start) - len(self.importance))))
        self.keep("path", torch.zeros_like(self.start))
        super().learn(lesson)
        # Momentum can carry a weight uphill, and a negative importance would push it away without bound.
        self.importance += self.path.clamp(min=0) / ((self.flat_parameters().detach() - self.start) ** 2 + self.damping)
        self.keep("path", self.path[:0])

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        penalty = self.importance @ (self.flat_parameters() - self.start).square()
        loss = F.cross_entropy(self.head(self.encoder(images)), labels)
        return {"loss": loss + self.weight * penalty, "penalty": penalty}

    def before_update(self, lesson: Lesson, step: Step) -> None:
        if self.clip:
            step.gradient.clamp_(-self.clip, self.clip)

    def after_update(self, lesson: Lesson, step: Step) -> None:
        self.path.addcmul_(step.gradient, step.change, value=-1)
