"""Several LoRAs in one pass, each with its own weight for each example."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.train.lora.layers import matrix_of, projections


class LoraPair(nn.Module):
    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.a = nn.Parameter(nn.init.kaiming_uniform_(torch.empty(rank, inputs), a=5**0.5))
        self.b = nn.Parameter(torch.zeros(outputs, rank))


class LoraMixture(nn.Module):
    """Sets of LoRA pairs on the query and value projections of every block. A set has one pair per projection.

    It chooses its layers as `Lora` does. peft's layers cannot serve, since they do not weigh adapters by example, and
    finished O-LoRA and SAPT steps have this one's tensor names and its rounding.
    """

    def __init__(self, model: nn.Module, rank: int, alpha: float, dropout: float) -> None:
        super().__init__()
        self.rank, self.scale, self.dropout = rank, alpha / rank, dropout
        self.sets = nn.ModuleList()
        self.mixture: Callable[[], Tensor] | None = None
        """Returns the weight of each set for each slot of the forward pass. Without it, every set counts once."""
        self.is_on = True
        self._targets = [(model.get_submodule(name), rows) for name, rows in projections(model)]
        self._hooks = [
            layer.register_forward_hook(partial(self._add, at)) for at, (layer, _) in enumerate(self._targets)
        ]

    def add_set(self) -> None:
        pairs = (LoraPair(matrix_of(layer).shape[1], len(rows), self.rank) for layer, rows in self._targets)
        self.sets.append(nn.ModuleList(pairs))

    def pairs(self, projection: int) -> list[Any]:
        return [pairs.get_submodule(str(projection)) for pairs in self.sets]

    def projections(self) -> range:
        return range(len(self._targets))

    @torch.no_grad()
    def merge(self) -> None:
        """Add every set to the backbone's weights, and detach from it."""
        for projection, (layer, rows) in enumerate(self._targets):
            matrix_of(layer)[rows.start : rows.stop] += self.scale * sum(x.b @ x.a for x in self.pairs(projection))
            self._hooks[projection].remove()

    def _add(self, projection: int, layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        if not self.is_on or not self.sets:
            return output
        pairs, rows = self.pairs(projection), self._targets[projection][1]
        padding = rows.start, output.shape[-1] - rows.stop
        dropped = F.dropout(inputs[0].float(), self.dropout, self.training)
        low = F.linear(dropped, torch.cat([pair.a for pair in pairs]))
        if self.mixture:
            low = low * self.mixture().repeat_interleave(self.rank, dim=-1)
        return output + F.pad(F.linear(self.scale * low, torch.cat([pair.b for pair in pairs], dim=1)), padding)
