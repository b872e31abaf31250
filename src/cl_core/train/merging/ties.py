"""TIES (Yadav et al., 2023): trim each task vector, elect a sign for each weight, and average those that agree."""

from typing import Any

import torch
from torch import Tensor

from cl_core.train.merging.base import Merging


class TrimElectMerge(Merging):
    """The election and the mean need only each sign's sum and count, so the task vectors themselves are not kept."""

    totals = ("positive", "negative", "positive_count", "negative_count")
    positive: Tensor
    negative: Tensor
    positive_count: Tensor
    negative_count: Tensor

    def __init__(self, *arguments: Any, ties_density: float, merge_scale: float = 1) -> None:
        super().__init__(*arguments, merge_scale=merge_scale)
        self.density = ties_density

    def absorb(self, vector: Tensor) -> None:
        # As in the authors' code, the threshold is the largest entry outside the share, and is kept too.
        threshold = vector.abs().kthvalue(max(1, len(vector) - int(len(vector) * self.density))).values
        trimmed = vector * (vector.abs() >= threshold)
        for name, part in (("positive", trimmed.clamp(min=0)), ("negative", trimmed.clamp(max=0))):
            self.total(name, part).add_(part)
            count = (part != 0).short()
            self.total(f"{name}_count", count).add_(count)

    def merged(self) -> Tensor:
        signs = (self.positive + self.negative).sign()
        # A tie goes to the sign that most weights have.
        is_positive = torch.where(signs == 0, (signs > 0).sum() > (signs < 0).sum(), signs > 0)
        count = torch.where(is_positive, self.positive_count, self.negative_count)
        return torch.where(is_positive, self.positive, self.negative) / count.clamp(min=1)
