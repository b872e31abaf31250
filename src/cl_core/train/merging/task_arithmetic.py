"""Task arithmetic (Ilharco et al., 2023): the sum of the task vectors."""

from torch import Tensor

from cl_core.train.merging.base import Merging


class SumOfVectors(Merging):
    totals = ("summed",)
    summed: Tensor

    def absorb(self, vector: Tensor) -> None:
        self.total("summed", vector).add_(vector)

    def merged(self) -> Tensor:
        return self.summed
