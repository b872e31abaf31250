"""Semantic Drift Compensation (Yu et al., 2020): move a prototype as the new images near it moved."""

import torch
from torch import Tensor

from cl_core.vision.prototypes import DriftEstimator, EncoderChange

WEIGHT_FLOOR = 1e-5


class Sdc(DriftEstimator):
    def __init__(self, *, sdc_width: float) -> None:
        self.width = sdc_width

    def move(self, change: EncoderChange, prototypes: Tensor) -> Tensor:
        old, new = change.old_features, change.new_features
        weights = (-torch.cdist(prototypes, old).square() / (2 * self.width**2)).exp() + WEIGHT_FLOOR
        return prototypes + weights @ (new - old) / weights.sum(dim=1, keepdim=True)
