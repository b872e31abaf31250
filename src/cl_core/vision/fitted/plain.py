"""The network's own head, the nearest mean, and the base of the linear classifiers."""

from torch import Tensor
from torch.nn import functional as F

from cl_core.vision.classifiers import Classifier, State
from cl_core.vision.encoders.networks import cosines
from cl_core.vision.objective import Objective


class OwnHead(Classifier):
    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return objective.class_logits(features)


class NearestMean(Classifier):
    """As in LDC's code, features and prototypes are both scaled to unit length."""

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return cosines(features, state["means"])


class Linear(Classifier):
    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        return F.linear(features, state["weight"], state.get("bias"))
