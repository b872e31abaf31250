"""FeTrIL's classifier."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.vision.classifiers import Classifier, Fitting, State
from cl_core.vision.objective import Objective


class TranslatedSvm(Classifier):
    """FeTrIL (Petit et al., 2023): a linear SVM, for which each old class borrows the spread of a new one."""

    def __init__(self, *, svm_c: float) -> None:
        self.c = svm_c

    def learn(self, fitting: Fitting) -> State:
        from sklearn.svm import LinearSVC

        features, counts, prototypes = fitting.features, fitting.counts, fitting.statistics["means"]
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
