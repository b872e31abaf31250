"""EWC's quadratic penalty, for text and images."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Anchor(nn.Module):
    """Stores the importances. The old values need no storing: they are the weights that a task starts from."""

    def __init__(self, parameters: Sequence[Tensor] = ()) -> None:
        super().__init__()
        self._values: list[Tensor] = []
        self.cover(parameters)

    def cover(self, parameters: Sequence[Tensor]) -> None:
        """Give an importance of zero to those of `parameters` that come after the ones already covered."""
        for index in range(len(self.importances()), len(parameters)):
            self.register_buffer(str(index), torch.zeros_like(parameters[index]))

    def importances(self) -> list[Tensor]:
        return list(self.buffers())

    def hold(self, parameters: Sequence[Tensor]) -> None:
        self._values = [parameter.detach().clone() for parameter in parameters]

    def penalty(self, parameters: Sequence[Tensor]) -> Tensor:
        triples = zip(self.importances(), parameters, self._values, strict=True)
        return torch.stack([(importance * (now - old).square()).sum() for importance, now, old in triples]).sum()
