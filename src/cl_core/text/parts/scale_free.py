"""The two ends of a VAE under `latent_scale: auto`. Neither depends on the backbone's scale."""

import torch
from torch import Tensor, nn

from cl_core.text.language_model import LanguageModel

MOMENTUM = 0.1
LARGEST_SCORE = 4.0
MEASURED_EMBEDDINGS = 1024
USUAL_INPUTS = 128


class Standardiser(nn.Module):
    """Running z-scores. A task's representations share all but a small part, which raw ones would hide."""

    mean: Tensor
    variance: Tensor
    batches: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))
        self.register_buffer("batches", torch.zeros(()))

    @torch.no_grad()
    def observe(self, representations: Tensor) -> None:
        if self.training:
            weight = self.batches.add_(1).reciprocal().clamp(min=MOMENTUM)
            self.mean.lerp_(representations.mean(dim=0), weight)
            self.variance.lerp_((representations - self.mean).square().mean(dim=0), weight)

    def forward(self, representations: Tensor) -> Tensor:
        # A first batch of one example has no spread.
        spread = torch.where(self.variance > 0, (self.variance + 1e-12).sqrt(), 1)
        # The bound keeps z in the range that the decoder has seen, however stale a prototype is.
        return ((representations - self.mean) / spread).clamp(-LARGEST_SCORE, LARGEST_SCORE)


class Projection(nn.Linear):
    """It starts at zero, where the backbone is undisturbed, and learns in units of the backbone's embeddings."""

    unit: Tensor

    def __init__(self, size: int, lm: LanguageModel) -> None:
        super().__init__(size, lm.width)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)
        tokens = torch.linspace(0, len(lm.model.get_input_embeddings().weight) - 1, MEASURED_EMBEDDINGS)
        embedded = lm.embed(tokens.long().to(lm.device)).detach().float()
        self.register_buffer("unit", embedded.square().mean().sqrt())

    def forward(self, z: Tensor) -> Tensor:
        return self.unit * super().forward(z)


def rate_of(weight: Tensor, usual: float) -> float:
    """Adam moves every weight by about its rate, and so a layer's output by that times its number of inputs."""
    return usual * USUAL_INPUTS / weight.shape[-1]
