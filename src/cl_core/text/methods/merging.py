"""The merging methods for text. Each task is learned as Finetune learns it."""

from torch import nn

from cl_core.text.methods.finetune import Finetune
from cl_core.text.model.compact import widen
from cl_core.train.merging.base import Merging
from cl_core.train.merging.magmax import LargestMagnitude
from cl_core.train.merging.task_arithmetic import SumOfVectors
from cl_core.train.merging.ties import TrimElectMerge


class MergedModel(Merging, Finetune):
    def backbone(self) -> nn.Module:
        return self.lm.model

    def is_pretrained(self) -> bool:
        return self.lm.is_pretrained

    def prepare_for_use(self) -> None:
        # Rounding to bf16 would lose most of a task vector.
        widen(self.lm.model)
        super().prepare_for_use()


class TaskArithmetic(SumOfVectors, MergedModel):
    pass


class Ties(TrimElectMerge, MergedModel):
    pass


class MagMax(LargestMagnitude, MergedModel):
    pass
