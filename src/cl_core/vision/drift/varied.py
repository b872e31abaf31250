"""The drift of `pdr_plus`: the closed form, fitted also on changed copies of the new task's images.

An encoder drifts on an old class as it does on photos like it. A decoder's images have the right features and the
wrong texture, so they drift in another way. These copies stay close to photos, and reach where the old classes lie.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from cl_core.vision.batching.augment import plain_view
from cl_core.vision.drift.closed_form import ClosedForm, Pairs
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.parts.attack import push_toward
from cl_core.vision.prototypes import EncoderChange, Statistics

NEIGHBOURS = 5
"""A nudged image starts from one of so many that lie nearest its target."""


class VariedClosedForm(ClosedForm):
    def __init__(
        self, *, fit_nudged: int, nudge_steps: int, nudge_size: float, fit_turned: int, varied_weight: float, **fit: Any
    ) -> None:
        super().__init__(decoded_weight=varied_weight, **fit)
        self.nudged_count, self.turned_count = fit_nudged, fit_turned
        self.steps, self.step_size = nudge_steps, nudge_size

    def old_looking_pairs(self, change: EncoderChange, stored: Statistics) -> Pairs:
        change.seed("varied images")
        size = encoder_type(change.new.network).pass_size(change.device)
        targets = gaussian_draws(stored["means"], stored["covariances"], self.nudged_count)
        return change.feature_pairs(chain((self.nudged(change, x) for x in targets.split(size)), self.turned(change)))

    def nudged(self, change: EncoderChange, targets: Tensor) -> Tensor:
        """For each target, a new image that lay near it, after a few small steps toward it."""
        features = change.old_features
        nearest = torch.cdist(targets, features).topk(min(NEIGHBOURS, len(features)), largest=False).indices
        chosen = nearest.gather(1, torch.randint(nearest.shape[1], (len(targets), 1), device=nearest.device))[:, 0]
        images = plain_view(change.images[chosen.cpu()], change.old.network)
        return push_toward(change.old.encoder, images, targets, self.steps, self.step_size * images.numel() ** 0.5)

    def turned(self, change: EncoderChange) -> Iterator[Tensor]:
        """New images at each right angle, with their colour channels shuffled."""
        network = change.new.network
        size = encoder_type(network).pass_size(change.device)
        drawn = torch.randint(len(change.images), (self.turned_count,))
        for turns, indices in enumerate(drawn.split(size) if len(drawn) else ()):
            pixels = change.images[indices]
            yield plain_view(pixels.rot90(turns, (2, 3))[:, torch.randperm(pixels.shape[1])], network)


def gaussian_draws(means: Tensor, covariances: Tensor, count: int) -> Tensor:
    """`count` in all, from each class in turn. A covariance may be singular."""
    values, vectors = torch.linalg.eigh(covariances)
    noise = torch.randn(len(means), -(-count // len(means)), means.shape[1], device=means.device)
    draws = means[:, None] + (noise * values.clamp(min=0).sqrt()[:, None]) @ vectors.mT
    return draws.transpose(0, 1).flatten(0, 1)[:count]
