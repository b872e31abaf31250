"""Elastic Weight Consolidation (Kirkpatrick et al., 2017), as PyCIL runs it: anchor the weights that mattered."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.anchors import Anchored, Fisher
from cl_core.train.learner import trained_parameters
from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class Ewc(Anchored, Objective):
    def __init__(self, network: Network, pretrained: Path | None, *, fisher_cap: float, ewc_weight: float = 0) -> None:
        super().__init__(network, pretrained)
        self.weight, self.cap = ewc_weight, fisher_cap
        self.anchor = Fisher()
        self.old_tensors = 0

    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        self.old_tensors = len(list(self.anchor.buffers()))
        self.anchor.cover(self)

    def learn(self, lesson: Lesson) -> None:
        self.anchor_to(self.anchor.flat())
        lesson.fit(self.loss)
        # Under a shared head, later tasks add no classes, and each counts as much as the first.
        sizes = [size or self.task_sizes[0] for size in self.task_sizes]
        kept = sum(sizes[:-1]) / sum(sizes)
        for index, (importance, fisher) in enumerate(zip(self.anchor.buffers(), self.fisher(lesson), strict=True)):
            # The head's new rows have no earlier importance to be averaged with.
            importance.lerp_(fisher, 1 - kept if index < self.old_tensors else 1)

    def fisher(self, lesson: Lesson) -> list[Tensor]:
        """The mean square of batch gradients, which is what PyCIL's weight and cap are set for."""
        self.eval()
        parameters, batches = trained_parameters(self), 0
        sums = [torch.zeros_like(parameter) for parameter in parameters]
        for images, labels in lesson.one_epoch("fisher"):
            gradients = torch.autograd.grad(F.cross_entropy(self.head(self.encoder(images)), labels), parameters)
            for total, gradient in zip(sums, gradients, strict=True):
                total.addcmul_(gradient, gradient)
            batches += 1
        return [(total / batches).clamp(max=self.cap) for total in sums]

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        loss = self.local_cross_entropy(self.head(self.encoder(images)), labels)
        return {"loss": loss} if lesson.is_first else self.penalised(loss, self.weight, 0.5)
