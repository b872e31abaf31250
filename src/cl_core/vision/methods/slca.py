"""SLCA's slow learner (Zhang et al., 2023): the encoder learns slowly, and the old rows of the head not at all."""

from torch import Tensor

from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class SlowLearner(Objective):
    def learn(self, lesson: Lesson) -> None:
        self.freeze_old_rows()
        lesson.fit(self.loss)

    def freeze_old_rows(self) -> None:
        for block in list(self.head.blocks)[:-1]:
            block.requires_grad_(False)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        return {"loss": self.local_cross_entropy(self.head(self.encoder(images)), labels)}
