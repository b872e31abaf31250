"""Adapts an encoder by new weights: prompts before a transformer's tokens, and LoRA."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.config.base import PeftLayers
from cl_core.errors import UserError
from cl_core.ranks import passes
from cl_core.train.lora.adapters import Lora

OWN = "cl_core_own"
"""An attribute of a layer: the names of the parameters that it came with. A copy of the layer has it too."""


def mark_own_parameters(encoder: nn.Module) -> None:
    for layer in encoder.modules():
        vars(layer)[OWN] = {name for name, _ in layer.named_parameters(recurse=False)}


def own_parameters(encoder: nn.Module) -> set[nn.Parameter]:
    """Without the adapters and prompts that a method has added. Of an encoder that a method built itself, all."""
    named = ((layer, *x) for layer in encoder.modules() for x in layer.named_parameters(recurse=False))
    return {x for layer, name, x in named if name in vars(layer).get(OWN, ())} or set(encoder.parameters())


def blocks_of(encoder: nn.Module) -> tuple[list[nn.Module], nn.LayerNorm] | None:
    """Of a plain transformer: its one stack of like blocks, and the norm that follows them."""
    modules = list(encoder.modules())
    alike = (x for x in modules if isinstance(x, nn.Sequential | nn.ModuleList) and len(set(map(type, x))) == 1)
    stacks = [x for x in alike if any(isinstance(own, nn.LayerNorm) for own in x[0].children())]
    after = modules[modules.index(stacks[0]) + len(list(stacks[0].modules())) :] if len(stacks) == 1 else []
    norms = [x for x in after if isinstance(x, nn.LayerNorm)]
    return (list(stacks[0]), norms[0]) if norms else None


def _transformer(encoder: nn.Module) -> tuple[list[nn.Module], nn.LayerNorm]:
    if not (found := blocks_of(encoder)):
        raise UserError("prompts and LoRA need a plain vision transformer, such as a ViT. Set `encoder` to one.")
    return found


def token_size(encoder: nn.Module) -> int:
    """Return the width of a vision transformer's tokens, which is also the width that prompts must have."""
    return _transformer(encoder)[1].normalized_shape[0]


def prompted_states(encoder: nn.Module, images: Tensor, prompts: Tensor) -> Tensor:
    """Run a vision transformer with `prompts` inserted before its tokens, and return the final hidden states.

    `prompts` has the shape images by prompts by `token_size(encoder)`. In the result, the prompts' states come first,
    and those of the image's own tokens follow.
    """
    return passes.in_shares(encoder, partial(_prompted_states, encoder), images, prompts)


def _prompted_states(encoder: nn.Module, images: Tensor, prompts: Tensor) -> Tensor:
    (blocks, norm), found = _transformer(encoder), []

    def prepend(block: nn.Module, given: tuple[Any, ...]) -> tuple[Any, ...]:
        return torch.cat([prompts.to(given[0].dtype), given[0]], dim=1), *given[1:]

    def take_out(block: nn.Module, given: object, made: Any) -> Any:
        found.append(states := made[0] if isinstance(made, tuple) else made)
        own = states[:, prompts.shape[1] :]
        return (own, *made[1:]) if isinstance(made, tuple) else own

    with ExitStack() as hooks, passes.setting(is_dividing=False):
        hooks.enter_context(blocks[0].register_forward_pre_hook(prepend))
        hooks.enter_context(blocks[-1].register_forward_hook(take_out))
        encoder(images)
    return norm(found[0])


def add_lora(
    encoder: nn.Module, rank: int, scale: float = 1, where: Callable[[str], bool] = bool, layers: PeftLayers = "all"
) -> None:
    """Freeze a vision transformer, and add a LoRA adapter to the linear layers of its blocks.

    `scale`, `where` and `layers` are as for `Lora.add`.
    """
    inside = {x for block in _transformer(encoder)[0] for x in block.modules() if type(x) is nn.Linear}
    names = {name for name, x in encoder.named_modules() if x in inside and where(name)}
    Lora(encoder).add(rank=rank, scale=scale, layers=layers, where=names.__contains__)
