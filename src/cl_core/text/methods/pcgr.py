"""Prototype Conditioned Generative Replay (Chen and Zeng, 2025): the prior of z comes from the task's prototype."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel
from cl_core.text.method import StepSettings
from cl_core.text.parts.latent import LatentReplay, gaussian

MEAN_GAIN = 4
"""A new MLP shrinks its input about this much, and the noise of z would hide what is left."""


class GaussianNetwork(nn.Module):
    """Separate two-layer MLPs for the mean and the log variance."""

    def __init__(self, width: int, hidden: int, size: int, gain: float = 1) -> None:
        super().__init__()
        self.gain = gain
        self.mean, self.log_variance = (
            nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, size)) for _ in range(2)
        )

    def forward(self, representations: Tensor) -> Distribution:
        return gaussian(self.gain * self.mean(representations), self.log_variance(representations))


class PcgrNoPrototype(LatentReplay):
    """The ablation with a standard normal prior, in which only the prompt says which task to generate."""

    latent_layers = (*LatentReplay.latent_layers, "recognition", "prior_network")

    def __init__(self, lm: LanguageModel, settings: StepSettings, *, latent_hidden: int) -> None:
        super().__init__(lm, settings)
        self.recognition = self._network(latent_hidden)

    def _network(self, hidden: int) -> GaussianNetwork:
        gain = MEAN_GAIN if self.latent.is_scale_free else 1
        return GaussianNetwork(self.lm.width, hidden, self.latent.latent_size, gain)

    def distributions(self, batch: Batch, plain: Tensor) -> tuple[Distribution, Distribution]:
        # Standardising magnifies the gradient, which would then slow the learning of the task.
        plain = plain.detach() if self.latent.is_scale_free else plain
        representations = self.standardised(self.pool(plain, batch.members()), observe=True)
        return self.recognition(representations), self.training_prior(batch, representations)

    def training_prior(self, batch: Batch, representations: Tensor) -> Distribution:
        return self.prior("", len(batch), {})

    def prior(self, task: str, count: int, prototypes: Mapping[str, Tensor]) -> Distribution:
        zeros = torch.zeros(count, self.latent.latent_size, device=self.lm.device)
        return gaussian(zeros, zeros)


class Pcgr(PcgrNoPrototype):
    def __init__(self, lm: LanguageModel, settings: StepSettings, *, latent_hidden: int) -> None:
        super().__init__(lm, settings, latent_hidden=latent_hidden)
        self.prior_network = self._network(latent_hidden)

    def training_prior(self, batch: Batch, representations: Tensor) -> Distribution:
        # The prototype is still moving, so the mean over the batch's examples of the same task stands in for it.
        same_task = (batch.field("task")[:, None] == batch.field("task")).float()
        return self.prior_network(same_task @ representations.detach() / same_task.sum(dim=1, keepdim=True))

    def prior(self, task: str, count: int, prototypes: Mapping[str, Tensor]) -> Distribution:
        mean, std = (prototypes[name][self.index_of(task)] for name in ("means", "stds"))
        return self.prior_network(self.standardised(mean + std * torch.randn(count, len(mean), device=mean.device)))
