"""DPCR (He et al., 2025): a least-squares map between the feature spaces, seen through each class's own subspace."""

import torch

from cl_core.vision.fitted.moments import second_moments
from cl_core.vision.prototypes import DriftEstimator, EncoderChange, Statistics

RIDGE = 1e-9
SMALLEST_SHARE = 0.01
"""Of the largest singular value. A small task says nothing of a direction in which its features vary less."""


class Dpcr(DriftEstimator):
    def __init__(self, *, dpcr_rank_tolerance: float) -> None:
        self.tolerance = dpcr_rank_tolerance

    def carry(self, change: EncoderChange, stored: Statistics) -> Statistics:
        old, new = (features.double() for features in change.augmented_pairs("dpcr view"))
        identity = torch.eye(old.shape[1], dtype=old.dtype, device=old.device)
        # Least squares sends to zero whatever the task's features do not span, which for a small task is nearly all.
        if change.step.is_small:
            maps = identity + torch.linalg.pinv(old, rtol=SMALLEST_SHARE) @ (new - old)
        else:
            maps = torch.linalg.solve(old.T @ old + RIDGE * identity, old.T @ new)
        if self.tolerance:
            values, vectors = torch.linalg.eigh(second_moments(stored))
            spanning = vectors * (values > self.tolerance * values[:, -1:])[:, None, :]
            maps = maps @ spanning @ spanning.mT
        means = (stored["means"].double()[:, None] @ maps)[:, 0]
        return stored | {
            "means": means.float(),
            "covariances": (maps.mT @ stored["covariances"].double() @ maps).float(),
        }
