"""A stand-in for BatchNorm's running statistics: the moments of what enters each LayerNorm or GroupNorm."""

from collections.abc import Iterable
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from cl_core.ranks.passes import batch_moments

NAME = "layer_moments"


def norm_layers(encoder: nn.Module) -> list[nn.Module]:
    return [module for module in encoder.modules() if isinstance(module, nn.LayerNorm | nn.GroupNorm)]


def with_moments(encoder: nn.Module, images: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The features, and for each such layer a row of its channels' means and a row of their variances."""
    found: list[Tensor] = []

    def measure(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].float()
        has_channels_last = isinstance(layer, nn.LayerNorm) and values.shape[-1] == layer.normalized_shape[-1]
        rows = values.movedim(-1 if has_channels_last else 1, -1).flatten(0, -2)
        variance, mean = torch.var_mean(rows, dim=0, correction=0)
        found.append(torch.stack(batch_moments(mean, variance)))

    with ExitStack() as hooks:
        for layer in norm_layers(encoder):
            hooks.enter_context(layer.register_forward_pre_hook(measure))
        return encoder(images), found


@torch.no_grad()
def measure_layers(encoder: nn.Module, batches: Iterable[Tensor]) -> dict[str, Tensor]:
    """Of the latest task's images, which is also what BatchNorm's running statistics describe."""
    counts, moments = zip(*((len(x), torch.cat(with_moments(encoder, x)[1], dim=1)) for x in batches), strict=True)
    means, variances = torch.stack(moments).unbind(dim=1)
    shares = means.new_tensor(counts) / sum(counts)
    mean = shares @ means
    return {NAME: torch.stack([mean, shares @ (variances + (means - mean).square())])}
