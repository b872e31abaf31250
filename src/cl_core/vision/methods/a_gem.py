"""Averaged GEM (Chaudhry et al., 2019): no step may raise the loss on a batch from the buffer."""

from cl_core.train.updating import Step
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.finetune import Finetune


class AGem(Finetune):
    def before_update(self, lesson: Lesson, step: Step) -> None:
        if self.buffer.count:
            old = self.buffer.sample(lesson)
            step.avoid_raising(self.loss(lesson, old.images, old.labels))
