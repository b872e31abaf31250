"""Learning without Forgetting (Li and Hoiem, 2017), with LDC's recipe: hold the old outputs steady on new images."""

from pathlib import Path

from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class Lwf(Objective):
    def __init__(self, network: Network, pretrained: Path | None, *, lwf_weight: float, lwf_temperature: float) -> None:
        super().__init__(network, pretrained)
        self.weight = lwf_weight
        self.temperature = lwf_temperature

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        """Images beyond those that have a label are only distilled."""
        logits = self.head(self.encoder(images))
        old_logits = lesson.teacher.head(lesson.teacher.encoder(images))
        # LDC's term has no factor of the temperature squared.
        targets = (old_logits / self.temperature).softmax(dim=1)
        distillation = F.cross_entropy(logits[:, : self.old_classes] / self.temperature, targets)
        loss = self.local_cross_entropy(logits[: len(labels)], labels) + self.weight * distillation
        return {"loss": loss, "distillation": distillation}
