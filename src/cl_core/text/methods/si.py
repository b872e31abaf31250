"""Synaptic Intelligence for text."""

from cl_core.text.batch import Batch
from cl_core.text.lesson import Lesson
from cl_core.text.method import TextMethod
from cl_core.train.anchors import SynapticIntelligence
from cl_core.train.optimise import Terms


class Si(SynapticIntelligence, TextMethod):
    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        return self.penalised(self.lm.mean_loss(batch, "answer"), self.weight, batch.share)
