"""Averaged GEM (Chaudhry et al., 2019): no step may raise the loss on a batch from the buffer."""

from torch import Tensor
from torch.nn import functional as F

from cl_core.train.optimise import Terms
from cl_core.train.updating import Step
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class AGem(Objective):
    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        return {"loss": F.cross_entropy(self.head(self.encoder(images)), labels)}

    def before_update(self, lesson: Lesson, step: Step) -> None:
        if self.buffer.count:
            old = self.buffer.sample(lesson)
            step.avoid_raising(self.loss(lesson, old.images, old.labels))
