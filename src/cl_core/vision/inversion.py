"""Model inversion: trains a network to make images that a frozen encoder takes for its training data."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.utils import save_image

from cl_core.runtime.job import Job
from cl_core.runtime.optimise import Terms, optimise
from cl_core.runtime.tensors import save_weights
from cl_core.vision.augment import denormalise
from cl_core.vision.networks import batch_norms
from cl_core.vision.objective import Objective

Probe = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From images to their features, and to each BatchNorm layer's divergence."""


class ChannelMoments(torch.autograd.Function):
    """Each channel's mean and variance. Autograd's own version takes ten passes over the activations."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = torch.batch_norm_update_stats(inputs, None, None, 0.0)
        ctx.save_for_backward(inputs, mean)
        return mean, variance

    @staticmethod
    def backward(ctx: Any, of_mean: Tensor, of_variance: Tensor) -> Tensor:
        inputs, mean = ctx.saved_tensors
        count = inputs.numel() / len(mean)
        slope = 2 * of_variance / count
        return (inputs * slope[:, None, None]).add_((of_mean / count - slope * mean)[:, None, None])


def batch_norm_divergence(layer: nn.BatchNorm2d, inputs: Tensor) -> Tensor:
    """KL from the layer's running Gaussian to that of its input batch, averaged over channels."""
    assert layer.running_mean is not None and layer.running_var is not None
    mean, variance = ChannelMoments.apply(inputs)
    variance, running = variance + 1e-8, layer.running_var + 1e-8
    return ((variance / running).log() + (running + (layer.running_mean - mean).square()) / variance - 1).mean() / 2


def probed(encoder: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    divergences: list[Tensor] = []

    def measure(layer: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        divergences.append(batch_norm_divergence(layer, *inputs))

    with ExitStack() as hooks:
        for layer in batch_norms(encoder):
            hooks.enter_context(layer.register_forward_pre_hook(measure))
        return encoder(images), torch.stack(divergences)


def invert(
    job: Job,
    old: Objective,
    maker: nn.Module,
    steps: int,
    lr: float,
    loss: Callable[[Probe], Terms],
    *helpers: nn.Module,
) -> None:
    """Train `maker` with Adam and store it. `old` stays in eval mode, so its weights and buffers cannot change.

    `helpers` hold any other state that `loss` changes.
    """
    optimiser = torch.optim.Adam(maker.parameters(), lr, foreach=True)

    def take_step(epoch: int, index: int) -> Terms:
        terms = loss(partial(probed, old.encoder))
        optimiser.zero_grad()
        terms["loss"].backward()
        optimiser.step()
        return terms

    points = next(count for count in range(20, 0, -1) if steps % count == 0)
    optimise(job, "invert", nn.ModuleList([maker, *helpers]), optimiser, points, steps // points, take_step)
    save_weights(job.out, maker)


def save_grid(job: Job, old: Objective, images: Tensor, columns: int) -> None:
    save_image(denormalise(images, old.network).clamp(0, 1), job.out / "images.png", nrow=columns)
