"""APR's calibration (Honda, 2026): ADC moves each mean, and a linear map fitted per class moves its covariance."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from cl_core.train.optimise import Terms
from cl_core.train.stage import LrSchedule, Stage, StepPosition, Update
from cl_core.vision.batching.augment import pixel_range, plain_view
from cl_core.vision.parts.attack import push_toward
from cl_core.vision.prototypes import DriftEstimator, EncoderChange, Statistics

BATCH_SIZE = 64
STEP_SIZE = 25 * (BATCH_SIZE / 1000) ** 0.5
"""ADC's step over 1,000 images, scaled to one batch."""
FIT_BATCH_SIZE = 16


class AprDrift(DriftEstimator):
    def __init__(self, *, transfer_images: int, transfer_steps: int, transfer_epochs: int, transfer_lr: float) -> None:
        self.images, self.steps, self.epochs, self.lr = transfer_images, transfer_steps, transfer_epochs, transfer_lr

    def carry(self, change: EncoderChange, stored: Statistics) -> Statistics:
        means, covariances = [], []
        for label, (mean, covariance) in enumerate(zip(stored["means"], stored["covariances"], strict=True)):
            old, new = self.disguised_pairs(change, mean)
            convincing = torch.cdist(old, stored["means"]).argmin(dim=1) == label
            if convincing.any():
                old, new = old[convincing], new[convincing]
            change.seed("transfer", label)
            matrix = self.fit(change, f"transfer {label}", old, new)
            means.append(mean + (new - old).mean(dim=0))
            covariances.append(matrix @ covariance @ matrix.T)
            change.report("old class", label + 1, len(stored["means"]))
        return stored | {"means": torch.stack(means), "covariances": torch.stack(covariances)}

    def disguised_pairs(self, change: EncoderChange, prototype: Tensor) -> tuple[Tensor, Tensor]:
        network = change.old.network
        nearest = change.nearest(prototype, self.images)
        batches = (plain_view(change.images[rows], network) for rows in nearest.split(BATCH_SIZE))
        limits = pixel_range(network, prototype)
        return change.feature_pairs(
            push_toward(change.old.encoder, images, prototype, self.steps, STEP_SIZE, limits) for images in batches
        )

    def fit(self, change: EncoderChange, stage: str, old: Tensor, new: Tensor) -> Tensor:
        layer = nn.Linear(old.shape[1], old.shape[1]).to(old.device)
        nn.init.eye_(layer.weight)
        nn.init.zeros_(layer.bias)
        optimiser = torch.optim.Adam(layer.parameters(), self.lr, fused=True)
        orders = [torch.randperm(len(old), device=old.device).split(FIT_BATCH_SIZE) for _ in range(self.epochs)]

        def draw(position: StepPosition) -> Iterator[Update]:
            yield Update({"rows": orders[position.epoch][position.index]})

        def loss(update: Update) -> Iterator[Terms]:
            rows = update.tensors["rows"]
            yield {"loss": (layer(old[rows]) - new[rows]).norm(dim=1).mean()}

        schedule = LrSchedule(self.epochs, math.ceil(len(old) / FIT_BATCH_SIZE))
        change.train(Stage(stage, layer, draw, loss, optimiser, schedule, keeps_curve=False))
        return layer.weight.detach()
