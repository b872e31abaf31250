"""EWC and SI, for text and images: a quadratic penalty pulls the weights that mattered back to their old values."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.train.learner import Learner, trained_parameters
from cl_core.train.optimise import Terms
from cl_core.train.updating import Step, flattened


class Anchored(Learner):
    """The old values need no storing, since they are the weights that a task starts from."""

    def anchor_to(self, importance: Tensor) -> Tensor:
        """Call it before a task. It returns the importance with zeros for new weights, which come last."""
        self._start = self.flat_parameters().detach()
        self._importance = F.pad(importance, (0, len(self._start) - len(importance)))
        return self._importance

    def moved(self) -> Tensor:
        return self.flat_parameters() - self._start

    def penalised(self, loss: Tensor, weight: float, share: Tensor | float = 1) -> Terms:
        penalty = share * (self._importance @ self.moved().square())
        return {"loss": loss + weight * penalty, "penalty": penalty}


class Fisher(nn.Module):
    """The diagonal of the Fisher information, in a buffer for each parameter that trains."""

    def cover(self, learner: Learner) -> None:
        """New parameters come last, and start at zero."""
        for index, parameter in list(enumerate(trained_parameters(learner)))[len(self._buffers) :]:
            self.register_buffer(str(index), torch.zeros_like(parameter))

    def flat(self) -> Tensor:
        return flattened(self.buffers())


class SynapticIntelligence(Anchored):
    """Zenke et al. (2017), as in Mammoth: a weight's importance is its share in the fall of the loss."""

    importance: Tensor
    path: Tensor
    """That share during this task."""

    def __init__(self, *arguments: Any, si_damping: float, si_clip: float, si_weight: float = 0) -> None:
        super().__init__(*arguments)
        self.weight, self.damping, self.clip = si_weight, si_damping, si_clip
        self.keep("importance", torch.zeros(0))
        self.keep("path", torch.zeros(0))

    def learn(self, lesson: Any) -> None:
        self.keep("importance", self.anchor_to(self.importance))
        self.keep("path", torch.zeros_like(self.importance))
        super().learn(lesson)
        # Momentum can carry a weight uphill, and a negative importance would push it away without bound.
        self.importance += self.path.clamp(min=0) / (self.moved().detach() ** 2 + self.damping)
        self.keep("path", self.path[:0])

    def before_update(self, lesson: Any, step: Step) -> None:
        if self.clip:
            step.gradient.clamp_(-self.clip, self.clip)

    def after_update(self, lesson: Any, step: Step) -> None:
        self.path.addcmul_(step.gradient, step.change, value=-1)
