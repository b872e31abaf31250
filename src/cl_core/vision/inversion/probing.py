"""Model inversion: trains a network to make images that a frozen encoder takes for its training data."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.utils import save_image

from cl_core.jobs.job import AnyJob
from cl_core.ranks.passes import batch_moments, divide_passes
from cl_core.store.steps import IMAGES
from cl_core.store.tensors import save_weights
from cl_core.train.cuda_graphs.compiling import compilable
from cl_core.train.optimise import Terms
from cl_core.train.precision import autocast, speed_up, uses_bf16
from cl_core.train.stage import LrSchedule, Stage, Update, train
from cl_core.vision.batching.augment import denormalise
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.encoders.networks import batch_norms
from cl_core.vision.inversion.layer_moments import with_moments
from cl_core.vision.objective import Objective

Probe = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From images to their features, and to each BatchNorm layer's divergence."""
SECONDS_SAVED_PER_PIXEL = 2.7e-8
"""By compiling, for PDR's decoder on an H100: 11 ms in a step of 400 images of side 32."""


@dataclass(frozen=True)
class Inversion:
    steps: int
    batch_size: int
    lr: float
    precision: str
    layer_moments: Tensor | None = None
    """They stand in for the statistics of an encoder without BatchNorm."""
    stage: str = "invert"


class ChannelMoments(torch.autograd.Function):
    """Each channel's mean and variance. Autograd's own version takes ten passes over the activations."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor) -> tuple[Tensor, Tensor]:
        # Running statistics in fp32 make a CPU sum bf16 in fp32, as a GPU does anyway.
        unused = inputs.new_zeros(2, inputs.shape[1], dtype=torch.promote_types(inputs.dtype, torch.float32))
        mean, variance = torch.batch_norm_update_stats(inputs, unused[0], unused[1], 0.0)
        ctx.save_for_backward(inputs, mean)
        return mean, variance

    @staticmethod
    def backward(ctx: Any, of_mean: Tensor, of_variance: Tensor) -> Tensor:
        inputs, mean = ctx.saved_tensors
        count = inputs.numel() / len(mean)
        slope = 2 * of_variance / count
        # slope * (inputs - mean) + of_mean / count, in one pass that keeps the inputs' type.
        return torch.native_batch_norm(inputs, slope, of_mean / count, mean, torch.ones_like(mean), False, 0.0, 0.0)[0]


def batch_norm_divergence(layer: nn.BatchNorm2d, inputs: Tensor) -> Tensor:
    """KL from the layer's running Gaussian to that of its input batch, averaged over channels."""
    assert layer.running_mean is not None and layer.running_var is not None
    if torch.compiler.is_compiling():
        variance, mean = torch.var_mean(inputs.float(), dim=(0, 2, 3), correction=0)
    else:
        mean, variance = ChannelMoments.apply(inputs)
    return _divergence(layer.running_mean, layer.running_var, *batch_moments(mean, variance))


def _divergence(stored_mean: Tensor, stored_variance: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    variance, stored = variance + 1e-8, stored_variance + 1e-8
    return ((variance / stored).log() + (stored + (stored_mean - mean).square()) / variance - 1).mean() / 2


def probed_by_layers(encoder: nn.Module, stored: Tensor, images: Tensor, bf16: bool = False) -> tuple[Tensor, Tensor]:
    with autocast(images, bf16):
        features, moments = with_moments(encoder, images)
    pairs = zip(stored.split([x.shape[1] for x in moments], dim=1), moments, strict=True)
    return features.to(images.dtype), torch.stack([_divergence(*real, *made) for real, made in pairs])


def probed(encoder: nn.Module, images: Tensor, bf16: bool = False) -> tuple[Tensor, Tensor]:
    divergences: list[Tensor] = []

    def measure(layer: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        divergences.append(batch_norm_divergence(layer, *inputs))

    with ExitStack() as hooks:
        for layer in batch_norms(encoder):
            # Compiled code is tied to a hook's key, and torch would make up a new one for every call.
            layer._forward_pre_hooks[-1] = measure
            hooks.callback(layer._forward_pre_hooks.pop, -1)
        return _encode(encoder, images, bf16), torch.stack(divergences)


@compilable(dynamic=False)
def _encode(encoder: nn.Module, images: Tensor, bf16: bool) -> Tensor:
    with autocast(images, bf16):
        return encoder(images).to(images.dtype)


def invert(
    job: AnyJob, old: Objective, maker: nn.Module, plan: Inversion, loss: Callable[[Probe], Terms], *helpers: nn.Module
) -> None:
    """Train `maker` with Adam and store it. `old` stays in eval mode, so its weights and buffers cannot change.

    `helpers` hold any other state that `loss` changes.
    """
    bf16, layers = uses_bf16(job, plan.precision), maker.get_submodule("layers")
    divide_passes(layers)
    speed_up(layers, job.device, bf16)
    moments = plan.layer_moments
    probe = partial(probed, old.encoder) if moments is None else partial(probed_by_layers, old.encoder, moments)
    points = next(count for count in range(20, 0, -1) if plan.steps % count == 0)
    stage = Stage(
        plan.stage,
        nn.ModuleList([maker, *helpers]),
        lambda position: [Update()],
        lambda update: [loss(partial(probe, bf16=bf16))],
        torch.optim.Adam(maker.parameters(), plan.lr, foreach=True),
        LrSchedule(points, plan.steps // points),
        compiling_saves=SECONDS_SAVED_PER_PIXEL * plan.batch_size * encoder_type(old.network).relative_pixels(),
        bf16=bf16,
    )
    train(job, stage)
    # Later steps run it in fp32, and so does the check that follows.
    vars(layers).pop("forward", None)
    save_weights(job.out, maker)


def save_grid(job: AnyJob, old: Objective, images: Tensor, columns: int) -> None:
    save_image(denormalise(images, old.network).clamp(0, 1), job.out / IMAGES, nrow=columns)
