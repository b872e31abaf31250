"""What the methods with a frozen backbone share: where their modules attach, and the modules themselves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.errors import UserError
from cl_core.ranks.shards import sharded_like
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import TextMethod
from cl_core.train.lora.layers import matrix_of, projections


def train_only(method: TextMethod, lesson: Lesson, *parts: nn.Module | nn.Parameter) -> None:
    """A backbone from scratch means nothing yet, so its body also trains, on the first task."""
    method.requires_grad_(False)
    for part in parts:
        part.requires_grad_(True)
    if lesson.is_first and not method.lm.is_pretrained:
        frozen = lesson.step.frozen
        assert frozen, "the method's config entry needs `frozen` in `uses`"
        lesson.settings = lesson.settings.model_copy(update={"lr": frozen.scratch_lr})
        method.lm.requires_grad_(True)
        # A trained output layer would suppress every token that the first task lacks, and no adapter could undo that.
        # So it stays a random code, wide enough for confident predictions.
        output = method.lm.model.get_output_embeddings().requires_grad_(False)
        code = torch.empty(output.weight.shape, device=lesson.device)
        nn.init.normal_(code, std=frozen.scratch_output_scale / method.lm.width**0.5)
        output.weight.copy_(sharded_like(output.weight, code))


def blocks(lm: LanguageModel) -> list[Any]:
    body = lm.model.base_model
    found = getattr(body, "h", None) or getattr(body, "layers", None)
    attention = "attn" if hasattr(body, "h") else "self_attn"
    if not found or not all(hasattr(block, "mlp") and hasattr(block, attention) for block in found):
        raise _unsupported(lm)
    return list(found)


def _unsupported(lm: LanguageModel) -> UserError:
    return UserError(
        f"this method's adapters need a backbone laid out like GPT-2 or Llama, and {lm.model.config.model_type} is "
        "not. Choose another `backbone`, or a method that takes `peft_rank`."
    )


def attention_of(block: Any) -> Any:
    return getattr(block, "attn", None) or block.self_attn


def after(module: nn.Module, change: Callable[[Tensor], Tensor]) -> None:
    """Pass the states that `module` returns through `change`."""

    def hook(module: nn.Module, inputs: Any, output: Any) -> Any:
        return (change(output[0]), *output[1:]) if isinstance(output, tuple) else change(output)

    module.register_forward_hook(hook)


class Bottleneck(nn.Sequential):
    """What a residual adapter adds. It starts at zero."""

    def __init__(self, width: int, size: int, activation: nn.Module, normalised: bool) -> None:
        up = nn.Linear(size, width)
        nn.init.zeros_(up.weight)
        nn.init.zeros_(up.bias)
        super().__init__(nn.LayerNorm(width) if normalised else nn.Identity(), nn.Linear(width, size), activation, up)


class LoraPair(nn.Module):
    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.a = nn.Parameter(nn.init.kaiming_uniform_(torch.empty(rank, inputs), a=5**0.5))
        self.b = nn.Parameter(torch.zeros(outputs, rank))


class Loras(nn.Module):
    """Sets of LoRA pairs on the query and value projections of every block. A set has one pair per projection.

    `Lora` cannot serve here. peft neither gives each part of a fused layer its own A, nor mixes adapters by example.
    """

    def __init__(self, lm: LanguageModel, rank: int, alpha: float, dropout: float) -> None:
        super().__init__()
        self.rank, self.scale, self.dropout = rank, alpha / rank, dropout
        self.sets = nn.ModuleList()
        self.mixture: Callable[[], Tensor] | None = None
        """Returns the weight of each set for each slot of the forward pass. Without it, every set counts once."""
        self.is_on = True
        self._targets = [(lm.model.get_submodule(name), rows) for name, rows in projections(lm.model)]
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
