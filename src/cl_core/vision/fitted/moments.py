"""Classifiers that read each class's covariance."""

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.vision.classifiers import Classifier, State
from cl_core.vision.fitted.plain import Linear
from cl_core.vision.objective import Objective

FLOOR = 1e-12


class Mahalanobis(Linear):
    """The nearest mean under the classes' mean covariance, shrunk toward a sphere. That is a linear classifier."""

    def __init__(self, *, mahalanobis_shrink: float, mahalanobis_unit: bool) -> None:
        self.shrink, self.unit = mahalanobis_shrink, mahalanobis_unit

    def prepare(self, state: State) -> State:
        centre, covariance = state["means"].double().mean(dim=0), state["covariances"].double().mean(dim=0)
        covariance.diagonal().add_(self.shrink * covariance.diagonal().mean().clamp(min=FLOOR))
        means = state["means"] - centre
        weight = torch.linalg.solve(covariance, means.T).T
        squared_lengths = (weight * means).sum(dim=1)
        if self.unit:
            weight = weight / squared_lengths.clamp(min=FLOOR).sqrt()[:, None]
        bias = -weight @ centre - (0 if self.unit else squared_lengths / 2)
        return {"weight": weight.float(), "bias": bias.float()}


class PerClassCorrelation(Classifier):
    """APR's: a Mahalanobis distance between unit vectors, under each class's shrunk correlation matrix."""

    power, rounds = 1.0, 1

    def __init__(self, *, correlation_shrink: float) -> None:
        self.shrink = correlation_shrink

    def prepare(self, state: State) -> State:
        covariances = state["covariances"].double()
        size = covariances.shape[1]
        on = torch.eye(size, dtype=torch.bool, device=covariances.device)
        for _ in range(self.rounds):
            diagonal = covariances[:, on].mean(dim=1).clamp(min=FLOOR)
            rest = covariances[:, ~on]
            others = rest.sum(dim=1) / rest.count_nonzero(dim=1).clamp(min=1)
            covariances = covariances + self.shrink * torch.where(on, diagonal[:, None, None], others[:, None, None])
        scales = covariances[:, on].sqrt()
        precisions = torch.linalg.pinv(covariances / (scales[:, :, None] * scales[:, None, :]), hermitian=True)
        return {"centres": F.normalize(state["means"].pow(self.power)), "precisions": precisions.float()}

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        points = F.normalize(features.pow(self.power))
        pairs = zip(state["centres"], state["precisions"], strict=True)
        return -torch.stack([((points - c) @ precision * (points - c)).sum(dim=1) for c, precision in pairs], dim=1)


class Fecam(PerClassCorrelation):
    """FeCAM (Goswami et al., 2023): the same on the roots of the features. Its code shrinks twice."""

    power, rounds = 0.5, 2

    def __init__(self, *, fecam_shrink: float) -> None:
        super().__init__(correlation_shrink=fecam_shrink)


class Ridge(Linear):
    """DPCR's: ridge regression onto the labels, solved from the stored moments, with a unit row per class."""

    def __init__(self, *, ridge_weight: float) -> None:
        self.weight = ridge_weight

    def prepare(self, state: State) -> State:
        gram = second_moments(state).sum(dim=0)
        gram.diagonal().add_(self.weight)
        rows = torch.linalg.solve(gram, (state["counts"][:, None] * state["means"]).double().T).T
        return {"weight": F.normalize(rows).float()}


def second_moments(state: State) -> Tensor:
    """For each class, the sum of z z^T over its images."""
    counts, means = state["counts"][:, None, None], state["means"].double()
    return (counts - 1) * state["covariances"].double() + counts * means[:, :, None] * means[:, None, :]
