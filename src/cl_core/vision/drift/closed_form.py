"""A closed-form adapter that carries each class's whole Gaussian."""

import torch
from torch import Tensor

from cl_core.vision.drift.pdr import decoded_pairs
from cl_core.vision.prototypes import DriftEstimator, EncoderChange, Statistics

Pairs = tuple[Tensor, Tensor]


class ClosedForm(DriftEstimator):
    """A linear map, shrunk toward the identity, and a random-feature regression on what that leaves over."""

    def __init__(
        self,
        *,
        fit_views: int,
        fit_ridge: float,
        residual_weight: float,
        random_features: int,
        random_features_ridge: float,
        decoded_weight: float = 0,
    ) -> None:
        self.views, self.ridge, self.residual_weight = fit_views, fit_ridge, residual_weight
        self.features, self.features_ridge = random_features, random_features_ridge
        self.decoded_weight = decoded_weight

    def carry(self, change: EncoderChange, stored: Statistics) -> Statistics:
        views = [change.augmented_pairs("adapter view", view) for view in range(self.views)]
        old, new = map(torch.cat, zip((change.old_features, change.new_features), *views, strict=True))
        decoded = self.old_looking_pairs(change, stored) if self.decoded_weight else None
        change.seed("random features")
        return stored | self.moved((old, new), decoded, stored["means"], stored["covariances"])

    def old_looking_pairs(self, change: EncoderChange, stored: Statistics) -> Pairs:
        return decoded_pairs(change)

    def moved(self, real: Pairs, decoded: Pairs | None, means: Tensor, covariances: Tensor) -> Statistics:
        count = len(real[0])
        old, new = (torch.cat(x).double() for x in zip(real, *([decoded] if decoded else []), strict=True))
        weights = old.new_ones(len(old))
        weights[count:] = self.decoded_weight * count / max(1, len(old) - count)
        change = ridge_regression(old, new - old, weights, self.ridge)
        matrix = torch.eye(len(change), dtype=old.dtype, device=old.device) + change
        residuals = new - old @ matrix
        means, covariances = means.double(), covariances.double()

        moved = means @ matrix
        if self.features:
            directions = torch.randn(old.shape[1], self.features, device=old.device).double()
            centre = old.mean(dim=0)
            hidden = ((old - centre) @ directions).relu()
            deviations = (covariances @ directions * directions).sum(dim=1).clamp(min=1e-30).sqrt()
            expected = mean_of_relu((means - centre) @ directions, deviations)
            moved = moved + expected @ ridge_regression(hidden, residuals, weights, self.features_ridge)
        # A regression explains only part of the new variance. Without the rest, covariances shrink with every task.
        unexplained = self.residual_weight * residuals[:count].T.cov(correction=0)
        return {"means": moved.float(), "covariances": (matrix.T @ covariances @ matrix + unexplained).float()}


def ridge_regression(inputs: Tensor, targets: Tensor, weights: Tensor, strength: float) -> Tensor:
    """The penalty is `strength` times an input's mean weighted sum of squares, so no scale or count matters."""
    weighted = inputs.T * weights
    gram = weighted @ inputs
    gram.diagonal().add_(strength * gram.diagonal().mean().clamp(min=1e-30))
    return torch.linalg.solve(gram, weighted @ targets)


def mean_of_relu(mean: Tensor, deviation: Tensor) -> Tensor:
    """The expectation of max(x, 0) for a Gaussian x."""
    ratio = mean / deviation
    return mean * torch.special.ndtr(ratio) + deviation * (-ratio.square() / 2).exp() / (2 * torch.pi) ** 0.5
