"""Online EWC (Schwarz et al., 2018), as in Mammoth: one anchor, and a running sum of the tasks' Fisher diagonals."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.anchors import Anchored
from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective
from cl_core.vision.parts.layers import squared_gradients


class OnlineEwc(Anchored, Objective):
    fisher: Tensor

    def __init__(
        self, network: Network, pretrained: Path | None, *, ewc_lambda: float = 0, ewc_gamma: float = 1
    ) -> None:
        super().__init__(network, pretrained)
        self.weight, self.gamma = ewc_lambda, ewc_gamma
        self.keep("fisher", torch.zeros(0))

    def learn(self, lesson: Lesson) -> None:
        self.keep("fisher", self.anchor_to(self.fisher))
        super().learn(lesson)
        self.eval()
        total = sum(squared_gradients(self, self.weighted_errors, *batch) for batch in lesson.one_epoch("fisher"))
        self.keep("fisher", self.gamma * self.fisher + total / lesson.size)

    def weighted_errors(self, images: Tensor, labels: Tensor) -> Tensor:
        """Each image's squared gradient counts as much as the network believes its label."""
        errors = F.cross_entropy(self.head(self.encoder(images)), labels, reduction="none")
        return errors * (-errors.detach() / 2).exp()

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        return self.penalised(F.cross_entropy(self.head(self.encoder(images)), labels), self.weight)
