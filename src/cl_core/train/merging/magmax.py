"""MagMax (Marczak et al., 2024): fine-tune in sequence, and take each weight's largest change from the base."""

import torch
from torch import Tensor

from cl_core.train.merging.base import Merging


class LargestMagnitude(Merging):
    totals = ("largest",)
    is_sequential = True
    largest: Tensor

    def absorb(self, vector: Tensor) -> None:
        largest = self.total("largest", vector)
        largest.copy_(torch.where(vector.abs() >= largest.abs(), vector, largest))

    def merged(self) -> Tensor:
        return self.largest
