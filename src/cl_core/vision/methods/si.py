"""Synaptic Intelligence for images."""

from torch import Tensor
from torch.nn import functional as F

from cl_core.train.anchors import SynapticIntelligence
from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class Si(SynapticIntelligence, Objective):
    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        return self.penalised(F.cross_entropy(self.head(self.encoder(images)), labels), self.weight)
