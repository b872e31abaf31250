"""DER++ (Buzzega et al., 2020): replayed images are held to their labels, and to the logits that they once had."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.encoders.networks import Head
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective
from cl_core.vision.reservoir import fit_with_reservoir


class DerPp(Objective):
    """The authors' head has a row for every future class from the start. Here one row stands for them all."""

    def __init__(self, network: Network, pretrained: Path | None, *, der_alpha: float, der_beta: float) -> None:
        super().__init__(network, pretrained)
        self.alpha, self.beta = der_alpha, der_beta
        self.future = Head(self.head.feature_size, network)
        self.future.grow(1)

    @torch.no_grad()
    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        # The new classes were among the future ones until now.
        for own, shared in zip(self.head.blocks[-1].parameters(), self.future.blocks.parameters(), strict=True):
            own.add_(shared * (len(self.task_sizes) > 1))

    def logits(self, images: Tensor) -> Tensor:
        features = self.encoder(images.contiguous(memory_format=torch.channels_last))
        return torch.cat([self.head(features), self.future(features)], dim=1)

    def learn(self, lesson: Lesson) -> None:
        fit_with_reservoir(lesson, self.loss, draws=2)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor, **drawn: Tensor) -> Terms:
        logits = self.logits(images)
        self.buffer.logits.index_copy_(0, drawn["slots"], logits.detach())
        # Of the images that share the spare slot, a GPU keeps any one, and a check would take that for a fault.
        self.buffer.logits[-1].zero_()
        loss = F.cross_entropy(logits, labels)
        if "old_images" in drawn:
            first, second = map(self.logits, drawn["old_images"].unbind(dim=1))
            loss = loss + self.alpha * F.mse_loss(first, drawn["old_logits"][:, 0])
            loss = loss + self.beta * F.cross_entropy(second, drawn["old_labels"][:, 1])
        return {"loss": loss}
