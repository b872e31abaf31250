"""Classifiers: from features to the class, among all seen so far. config/methods.yaml registers them."""

from collections.abc import Mapping

from torch import Tensor

from cl_core.vision.networks import cosines
from cl_core.vision.objective import Objective

State = Mapping[str, Tensor]
"""The stored prototypes, and what `fit` returned."""


class Classifier:
    def fit(self, features: Tensor, counts: list[int], prototypes: Tensor) -> State:
        """For a classifier that declares `fitted`. `features` are the current task's, `counts` of each class in turn."""
        raise NotImplementedError

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        raise NotImplementedError


class Head(Classifier):
    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return objective.class_logits(features)


class NearestMean(Classifier):
    """As in LDC's code, features and prototypes are both scaled to unit length."""

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return cosines(features, state["means"])
