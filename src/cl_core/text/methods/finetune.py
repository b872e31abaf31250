"""Finetune: train all weights on each task's answers in turn. Multi is the same on all tasks at once."""

from cl_core.text.batch import Batch
from cl_core.text.lesson import Lesson
from cl_core.text.method import TextMethod
from cl_core.train.optimise import Terms


class Finetune(TextMethod):
    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        return {"loss": self.lm.mean_loss(batch, "answer")}
