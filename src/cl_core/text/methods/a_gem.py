"""Averaged GEM (Chaudhry et al., 2019): no step may raise the loss on a batch from the buffer."""

from cl_core.text.lesson import Lesson
from cl_core.text.methods.finetune import Finetune
from cl_core.train.updating import Step


class AGem(Finetune):
    def before_update(self, lesson: Lesson, step: Step) -> None:
        if self.buffer.count:
            step.avoid_raising(self.loss(lesson, self.buffer.sample(lesson)))
