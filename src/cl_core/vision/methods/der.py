"""Dark Experience Replay (Buzzega et al., 2020): replayed images are held to the logits that they once had."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.encoders.networks import Head, batch_norms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective
from cl_core.vision.reservoir import fit_with_reservoir


class Der(Objective):
    """The authors' head has a row for every future class. Beside a growing head, one row stands for them all."""

    draws = 1

    def __init__(self, network: Network, pretrained: Path | None, *, der_alpha: float) -> None:
        super().__init__(network, pretrained)
        self.alpha, self.passes_apart = der_alpha, bool(batch_norms(self.encoder))
        self.future = None if network.fixed_outputs else Head(self.head.feature_size, network)
        if self.future:
            self.future.grow(1)

    @torch.no_grad()
    def add_task(self, classes: int) -> None:
        super().add_task(classes)
        if self.future and len(self.task_sizes) > 1:
            # The new classes were among the future ones until now.
            for own, shared in zip(self.head.blocks[-1].parameters(), self.future.blocks.parameters(), strict=True):
                own.add_(shared)

    def logits(self, images: Tensor) -> Tensor:
        features = self.encoder(images.contiguous(memory_format=torch.channels_last))
        return torch.cat([self.head(features), self.future(features)], dim=1) if self.future else self.head(features)

    def learn(self, lesson: Lesson) -> None:
        fit_with_reservoir(lesson, self.loss, self.draws)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor, **drawn: Tensor) -> Terms:
        batches = [images, *(drawn["old_images"].unbind(dim=1) if "old_images" in drawn else ())]
        # BatchNorm sees each batch by itself, as in the authors' code. Without it, one pass gives the same.
        joined = None if self.passes_apart else self.logits(torch.cat(batches))
        logits, *old = map(self.logits, batches) if joined is None else joined.split([len(x) for x in batches])
        self.buffer.logits.index_copy_(0, drawn["slots"], logits.detach())
        # Of the images that share the spare slot, a GPU keeps any one, and a check would take that for a fault.
        self.buffer.logits[-1].zero_()
        loss = F.cross_entropy(logits, labels)
        return self.with_replay(loss, old, drawn) if old else {"loss": loss}

    def with_replay(self, loss: Tensor, logits: list[Tensor], drawn: dict[str, Tensor]) -> dict[str, Tensor]:
        error = F.mse_loss(logits[0], drawn["old_logits"][:, 0])
        return {"loss": loss + self.alpha * error, "logit_error": error}
