"""The base of every classifier, which goes from features to the class among all seen so far."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from cl_core.jobs.job import Job
from cl_core.store.steps import Facts
from cl_core.train.seeding import seed_stream
from cl_core.train.step_context import StepContext
from cl_core.vision.kinds import FitClassifier
from cl_core.vision.objective import Objective

State = Mapping[str, Tensor]
"""The stored prototypes, and what `learn` returned."""


@dataclass
class Fitting(StepContext[FitClassifier, Facts]):
    job: Job[FitClassifier, Facts]
    objective: Objective
    statistics: State
    features: Tensor
    counts: list[int]
    """Of the task's images, class by class."""
    previous: State
    """What a classifier that `accumulates` returned after the task before."""

    @property
    def classes(self) -> int:
        return len(self.statistics["means"])

    @property
    def labels(self) -> Tensor:
        own = torch.arange(self.classes - len(self.counts), self.classes)
        return own.repeat_interleave(torch.tensor(self.counts)).to(self.device)

    def seed_for_all_tasks(self, purpose: str) -> None:
        seed_stream(self.step.seed, purpose)


class Classifier:
    def learn(self, fitting: Fitting) -> State:
        """For a classifier with the trait `fitted`."""
        raise NotImplementedError

    def prepare(self, state: State) -> State:
        """What `scores` reads. Work that does not depend on the images goes here, and is exported with the model."""
        return {name: value for name, value in state.items() if name != "covariances"}

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        raise NotImplementedError
