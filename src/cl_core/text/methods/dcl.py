"""DCL (Zeng et al., 2024): PCLL with a Dirichlet latent. Its config entry adds Jensen-Shannon distillation."""

from typing import Any

import torch
from torch import Tensor
from torch.distributions import Dirichlet, Distribution
from torch.distributions.dirichlet import _Dirichlet_backward
from torch.nn import functional as F

from cl_core.text.methods.pcll import Pcll

SHARPNESS = 10
"""With concentrations near 1, the noise of a draw would hide what the encoder says."""
PROPOSALS = 8
"""Each is accepted more than 95 times in 100, so all are refused less than once in ten billion draws."""


class Dcl(Pcll):
    outputs_per_dimension = 1

    def distribution(self, outputs: Tensor) -> Distribution:
        sharpness = SHARPNESS if self.latent.is_scale_free else 1
        return Dirichlet(sharpness * F.softplus(outputs) + 1e-4, validate_args=False)

    def shift(self, z: Tensor) -> Tensor:
        # Its entries sum to 1. Centred and stretched, they vary about as much as those of a Gaussian z.
        return super().shift(z * z.shape[1] - 1 if self.latent.is_scale_free else z)

    def noise(self, count: int) -> Tensor:
        shape = (count, self.latent.latent_size, PROPOSALS)
        return torch.stack([torch.randn(shape), 1 - torch.rand(shape), 1 - torch.rand(shape)])

    def reparameterised(self, posterior: Distribution, noise: Tensor) -> Tensor:
        assert isinstance(posterior, Dirichlet)
        return DirichletFromNoise.apply(posterior.concentration, noise)


class DirichletFromNoise(torch.autograd.Function):
    """torch's own draw and gradient (Marsaglia and Tsang, 2000), from noise that was drawn beforehand."""

    @staticmethod
    def forward(ctx: Any, concentration: Tensor, noise: Tensor) -> Tensor:
        normal, uniform, boost = noise.double()
        # A gamma of shape a is one of shape a + 1, times a uniform to the power of 1 / a.
        scale = concentration.double()[..., None] + 2 / 3
        cube = (1 + normal / (9 * scale).sqrt()).clamp(min=1e-30) ** 3
        accepted = uniform.log() < normal.square() / 2 + scale * (1 - cube + cube.log())
        gamma = (scale * cube).gather(-1, accepted.int().argmax(dim=-1, keepdim=True))[..., 0]
        limits = torch.finfo(concentration.dtype)
        drawn = (gamma.log() + boost[..., 0].log() / concentration).softmax(dim=-1).to(concentration.dtype)
        drawn = drawn.clamp(limits.tiny, 1 - limits.eps / 2)
        ctx.save_for_backward(drawn, concentration)
        return drawn

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        drawn, concentration = ctx.saved_tensors
        return _Dirichlet_backward(drawn, concentration, gradient), None
