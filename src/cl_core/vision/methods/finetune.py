"""Finetune: cross-entropy over all classes so far, and nothing against forgetting."""

from torch import Tensor
from torch.nn import functional as F

from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class Finetune(Objective):
    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        return {"loss": F.cross_entropy(self.head(self.encoder(images)), labels)}
