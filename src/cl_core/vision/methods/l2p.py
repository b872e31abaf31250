"""Learning to Prompt (Wang et al., 2022): a frozen transformer, and a pool of prompts from which each image chooses."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.optimise import Terms
from cl_core.train.precision import autocast
from cl_core.vision.encoders.networks import Head
from cl_core.vision.encoders.tuning import prompted_states, token_size
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective


class PromptPool(nn.Module):
    def __init__(self, frozen: nn.Module, features: int, size: int, length: int, chosen: int) -> None:
        super().__init__()
        self.frozen, self.chosen = frozen.requires_grad_(False), min(chosen, size)
        self.prompts = nn.Parameter(0.01 * torch.rand(size, length, token_size(frozen)))
        self.keys = nn.Parameter(0.01 * torch.rand(size, features))

    def forward(self, images: Tensor) -> Tensor:
        return self.with_match(images)[0]

    def with_match(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the mean sum of the cosines between an image and its chosen keys."""
        with torch.no_grad():
            query = F.normalize(self.frozen(images))
        cosines = query @ F.normalize(self.keys).T
        choice = cosines.topk(self.chosen).indices
        # The authors let a test batch vote too, which tells each image what its neighbours are.
        if self.training:
            votes = torch.zeros_like(cosines).scatter(1, choice, 1).sum(dim=0)
            choice = votes.argsort(descending=True, stable=True)[: self.chosen].expand_as(choice)
        prompts = self.prompts[choice].flatten(1, 2)
        states = prompted_states(self.frozen, images, prompts)[:, : prompts.shape[1]]
        return states.mean(dim=1), cosines.gather(1, choice).sum(dim=1).mean()


class L2p(Objective):
    encoder: PromptPool

    def __init__(
        self,
        network: Network,
        pretrained: Path | None,
        *,
        l2p_pool: int,
        l2p_length: int,
        l2p_chosen: int,
        l2p_pull: float,
    ) -> None:
        super().__init__(network, pretrained)
        self.pull = l2p_pull
        self.encoder = PromptPool(self.encoder, self.head.feature_size, l2p_pool, l2p_length, l2p_chosen)
        self.head = Head(self.encoder.prompts.shape[2], network)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        with autocast(images, lesson.bf16):
            features, match = self.encoder.with_match(images)
        loss = self.local_cross_entropy(self.head(features.float()), labels)
        return {"loss": loss - self.pull * match.float(), "match": match}
