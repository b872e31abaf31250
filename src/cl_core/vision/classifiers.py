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
    """What a classifier is given to learn from after a task.

    It also has the [shared members](#shared-members).
    """

    job: Job[FitClassifier, Facts]
    objective: Objective
    statistics: State
    """The `means` and `counts` of all classes so far, and their `covariances` if a part of the method asks for them.
    The old classes' statistics have been through the drift estimator."""
    features: Tensor
    """The features of the task's unaugmented training images, sorted by class."""
    counts: list[int]
    """Of the task's images, class by class."""
    previous: State
    """What `learn` returned after the previous task, if the classifier has the trait `accumulates`."""

    @property
    def classes(self) -> int:
        return len(self.statistics["means"])

    @property
    def labels(self) -> Tensor:
        """The class index of each row of `features`."""
        own = torch.arange(self.classes - len(self.counts), self.classes)
        return own.repeat_interleave(torch.tensor(self.counts)).to(self.device)

    def seed_for_all_tasks(self, purpose: str) -> None:
        seed_stream(self.step.seed, purpose)


class Classifier:
    """The base class of every classifier, which turns features into a score for each class seen so far.

    A subclass must define `scores`. The constructor gets each setting that the classifier declares, as a keyword
    argument.
    """

    def learn(self, fitting: Fitting) -> State:
        """Fit the classifier after a task, and return the tensors to store. It needs the trait `fitted`."""
        raise NotImplementedError

    def prepare(self, state: State) -> State:
        """Return the state that `scores` will be given.

        `state` holds what `learn` returned, and the stored class statistics if the classifier's entry says
        `reads_prototypes: true`. Do any work here that does not depend on the images, such as inverting a covariance.
        The result is exported with the model. By default, only `covariances` is dropped.
        """
        return {name: value for name, value in state.items() if name != "covariances"}

    def scores(self, objective: Objective, state: State, features: Tensor) -> Tensor:
        """Return a matrix of images by classes. The class with the highest score is predicted."""
        raise NotImplementedError
