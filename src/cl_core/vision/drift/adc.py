"""Adversarial Drift Compensation (Goswami et al., 2024): disguise new images as an old class, then measure drift."""

import torch
from torch import Tensor

from cl_core.vision.batching.augment import pixel_range, plain_view
from cl_core.vision.parts.attack import push_toward
from cl_core.vision.prototypes import DriftEstimator, EncoderChange


class Adc(DriftEstimator):
    def __init__(self, *, adc_images: int, adc_steps: int, adc_step_size: float) -> None:
        self.images, self.steps, self.step_size = adc_images, adc_steps, adc_step_size

    def move(self, change: EncoderChange, prototypes: Tensor) -> Tensor:
        moved = []
        for label, prototype in enumerate(prototypes):
            nearest = change.nearest(prototype, self.images)
            images = plain_view(change.images[nearest], change.old.network)
            old, new = change.feature_pairs([self.disguise(change, images, prototype)])
            convincing = torch.cdist(old, prototypes).argmin(dim=1) == label
            drifts = (
                (new - old)[convincing] if convincing.any() else (change.new_features - change.old_features)[nearest]
            )
            moved.append(prototype + drifts.mean(dim=0))
            change.report("old class", label + 1, len(prototypes))
        return torch.stack(moved)

    def disguise(self, change: EncoderChange, images: Tensor, prototype: Tensor) -> Tensor:
        limits = pixel_range(change.old.network, images)
        return push_toward(change.old.encoder, images, prototype, self.steps, self.step_size, limits)
