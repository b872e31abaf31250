"""What the methods with a frozen backbone share: where their modules attach, and the modules themselves."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.errors import UserError
from cl_core.ranks.shards import sharded_like
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.method import TextMethod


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
        raise UserError(
            f"this method's adapters need a backbone laid out like GPT-2 or Llama, and {lm.model.config.model_type} is "
            "not. Choose another `backbone`, or a method that takes `peft_rank`."
        )
    return list(found)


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
