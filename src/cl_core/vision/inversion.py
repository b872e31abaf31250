"""Model inversion: trains a network to make images that a frozen encoder takes for its training data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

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


def batch_norm_divergence(layer: nn.BatchNorm2d, inputs: Tensor) -> Tensor:
    """KL from the layer's running Gaussian to that of its input batch, averaged over channels."""
    assert layer.running_mean is not None and layer.running_var is not None
    mean = inputs.mean(dim=(0, 2, 3))
    variance = (inputs - mean[:, None, None]).square().mean(dim=(0, 2, 3)) + 1e-8
    running = layer.running_var + 1e-8
    return ((variance / running).log() + (running + (layer.running_mean - mean).square()) / variance - 1).mean() / 2


@contextmanager
def probing(encoder: nn.Module) -> Iterator[Probe]:
    divergences: list[Tensor] = []

    def probe(images: Tensor) -> tuple[Tensor, Tensor]:
        divergences.clear()
        return encoder(images), torch.stack(divergences)

    hooks = [
        layer.register_forward_pre_hook(
            lambda module, inputs: divergences.append(batch_norm_divergence(module, *inputs))
        )
        for layer in batch_norms(encoder)
    ]
    try:
        yield probe
    finally:
        for hook in hooks:
            hook.remove()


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
    with probing(old.encoder) as probe:

        def take_step(epoch: int, index: int) -> Terms:
            terms = loss(probe)
            optimiser.zero_grad()
            terms["loss"].backward()
            optimiser.step()
            return terms

        points = next(count for count in range(20, 0, -1) if steps % count == 0)
        optimise(job, "invert", nn.ModuleList([maker, *helpers]), optimiser, points, steps // points, take_step)
    save_weights(job.out, maker)


def save_grid(job: Job, old: Objective, images: Tensor, columns: int) -> None:
    save_image(denormalise(images, old.network).clamp(0, 1), job.out / "images.png", nrow=columns)
