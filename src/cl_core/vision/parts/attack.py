"""Changes images until a frozen encoder maps them near given features. ADC and APR imitate old classes with it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def push_toward(
    encoder: nn.Module,
    images: Tensor,
    targets: Tensor,
    steps: int,
    step_size: float,
    limits: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """`targets` is one feature vector, or one per image. `limits` bound the pixels."""
    for _ in range(steps):
        images = images.detach().requires_grad_()
        features = encoder(images)
        [gradient] = torch.autograd.grad(F.mse_loss(features, targets.expand_as(features)), images)
        # The norm spans the whole batch, as in the authors' code.
        images = images.detach() - step_size * gradient / gradient.norm().clamp(min=1e-30)
        images = images.clamp(*limits) if limits else images
    return images
