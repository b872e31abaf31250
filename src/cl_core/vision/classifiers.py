"""Classifiers: from features to the class, among all seen so far. config/methods.yaml registers them."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.vision.fitting import Fitting
from cl_core.vision.networks import cosines
from cl_core.vision.objective import Objective

State = Mapping[str, Tensor]
"""The stored prototypes, and what `fit` returned."""
FLOOR = 1e-12


class Classifier:
    def fit(self, features: Tensor, counts: list[int], prototypes: Tensor) -> State:
        """For a classifier that declares `fitted`. `features` are the current task's, class by class."""
        raise NotImplementedError

    def learn(self, fitting: Fitting) -> State:
        """Override this in place of `fit` for covariances, the head, or the state after the previous task."""
        return self.fit(fitting.features, fitting.counts, fitting.statistics["means"])

    def prepare(self, state: State) -> State:
        """What `scores` reads. Work that does not depend on the images goes here, and is exported with the model."""
        return {name: value for name, value in state.items() if name != "covariances"}

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        raise NotImplementedError


class Head(Classifier):
    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return objective.class_logits(features)


class NearestMean(Classifier):
    """As in LDC's code, features and prototypes are both scaled to unit length."""

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return cosines(features, state["means"])


class Mahalanobis(Classifier):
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

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return F.linear(features, state["weight"], state["bias"])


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


class Ridge(Classifier):
    """DPCR's: ridge regression onto the labels, solved from the stored moments, with a unit row per class."""

    def __init__(self, *, ridge_weight: float) -> None:
        self.weight = ridge_weight

    def prepare(self, state: State) -> State:
        gram = second_moments(state).sum(dim=0)
        gram.diagonal().add_(self.weight)
        rows = torch.linalg.solve(gram, (state["counts"][:, None] * state["means"]).double().T).T
        return {"weight": F.normalize(rows).float()}

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return F.linear(features, state["weight"])


def second_moments(state: State) -> Tensor:
    """For each class, the sum of z z^T over its images."""
    counts, means = state["counts"][:, None, None], state["means"].double()
    return (counts - 1) * state["covariances"].double() + counts * means[:, :, None] * means[:, None, :]


class TranslatedSvm(Classifier):
    """FeTrIL (Petit et al., 2023): a linear SVM, for which each old class borrows the spread of a new one."""

    def __init__(self, *, svm_c: float) -> None:
        self.c = svm_c

    def fit(self, features: Tensor, counts: list[int], prototypes: Tensor) -> State:
        from sklearn.svm import LinearSVC

        if len(prototypes) == 1:
            return {"weight": torch.zeros_like(prototypes), "bias": prototypes.new_zeros(1)}
        by_class = translated_features(features, counts, prototypes)
        labels = np.repeat(np.arange(len(by_class)), [len(part) for part in by_class])
        svm = LinearSVC(C=self.c, tol=1e-4, dual=False).fit(F.normalize(torch.cat(by_class)).cpu().numpy(), labels)
        weight, bias = torch.tensor(svm.coef_).float(), torch.tensor(svm.intercept_).float()
        if len(prototypes) == 2:
            # For two classes there is one row, which speaks for the second.
            weight, bias = torch.cat([-weight, weight]), torch.cat([-bias, bias])
        return {"weight": weight, "bias": bias}

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return F.linear(F.normalize(features), state["weight"], state["bias"])


def translated_features(features: Tensor, counts: list[int], prototypes: Tensor) -> list[Tensor]:
    """Features for every class. An old one gets those of the nearest new class, moved onto its prototype."""
    real, old, new = features.split(counts), prototypes[: -len(counts)], prototypes[-len(counts) :]
    nearest = torch.cdist(old, new).argmin(dim=1).tolist()
    return [*(real[donor] - new[donor] + prototype for prototype, donor in zip(old, nearest, strict=True)), *real]
