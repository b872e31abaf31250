"""Learnable Drift Compensation (Gomez-Villa et al., 2024): learn the map from old features to new ones."""

import math
from collections.abc import Iterator
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.train.optimise import Terms
from cl_core.train.stage import LrSchedule, Stage, StepPosition, Update
from cl_core.vision.prototypes import DriftEstimator, EncoderChange, Statistics


class Ldc(DriftEstimator):
    def pairs(self, change: EncoderChange, view: int) -> tuple[Tensor, Tensor]:
        """One epoch's old and new features."""
        return change.augmented_pairs("adapter view", view)

    def move(self, change: EncoderChange, prototypes: Tensor) -> Tensor:
        return prototypes @ self.adapter(change).T

    def carry(self, change: EncoderChange, stored: Statistics) -> Statistics:
        if "covariances" not in stored:
            return super().carry(change, stored)
        matrix = self.adapter(change)
        return stored | {"means": stored["means"] @ matrix.T, "covariances": matrix @ stored["covariances"] @ matrix.T}

    def adapter(self, change: EncoderChange) -> Tensor:
        settings, size = change.step.adapter, change.new.head.feature_size
        assert settings, "the drift estimator's config entry needs `adapter` in `uses`"
        change.seed("adapter weights")
        adapter = nn.Linear(size, size, bias=False).to(change.device)
        if settings.adapter_start == "identity":
            nn.init.eye_(adapter.weight)
        optimiser = torch.optim.Adam(adapter.parameters(), settings.adapter_lr, fused=True)

        @lru_cache(maxsize=settings.adapter_views or 1)
        def view(number: int) -> tuple[Tensor, Tensor]:
            return self.pairs(change, number)

        count = len(view(0)[0])

        @lru_cache(maxsize=1)
        def batches(epoch: int) -> tuple[Tensor, ...]:
            order = change.stream("adapter batches", epoch).permutation(count)
            return torch.from_numpy(order).to(change.device).split(settings.adapter_batch_size)

        def draw(position: StepPosition) -> Iterator[Update]:
            old, new = view(position.epoch % (settings.adapter_views or settings.adapter_epochs))
            rows = batches(position.epoch)[position.index]
            yield Update({"old": old[rows], "new": new[rows]})

        def loss(update: Update) -> Iterator[Terms]:
            yield {"loss": F.mse_loss(adapter(update.tensors["old"]), update.tensors["new"])}

        schedule = LrSchedule(settings.adapter_epochs, math.ceil(count / settings.adapter_batch_size))
        change.train(Stage("adapter", adapter, draw, loss, optimiser, schedule))
        return adapter.weight.detach()
