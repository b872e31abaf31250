"""The merging methods for images. Only the encoder is merged, and each task trains its own rows of the head."""

from torch import nn

from cl_core.train.merging.base import Merging
from cl_core.train.merging.magmax import LargestMagnitude
from cl_core.train.merging.task_arithmetic import SumOfVectors
from cl_core.train.merging.ties import TrimElectMerge
from cl_core.vision.encoders.networks import batch_norms
from cl_core.vision.lesson import Lesson
from cl_core.vision.methods.slca import SlowLearner


class MergedEncoder(Merging, SlowLearner):
    def backbone(self) -> nn.Module:
        return self.encoder

    def is_pretrained(self) -> bool:
        return self.network.pretrained

    def fine_tune(self, lesson: Lesson) -> None:
        self.freeze_old_rows()
        # BatchNorm's statistics are in no task vector, so they stay those of the base weights.
        lesson.fit(self.loss, frozen_statistics=bool(batch_norms(self.encoder)))


class TaskArithmetic(SumOfVectors, MergedEncoder):
    pass


class Ties(TrimElectMerge, MergedEncoder):
    pass


class MagMax(LargestMagnitude, MergedEncoder):
    pass
