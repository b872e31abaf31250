"""The step that fits a classifier after a task, and what the classifier may look at."""

import torch
from torch import Tensor

from cl_core.jobs.job import Job
from cl_core.jobs.work import Work
from cl_core.store.steps import PROTOTYPES, WEIGHTS, Facts
from cl_core.store.tensors import load_tensors, save_tensors
from cl_core.train.seeding import seed_torch
from cl_core.vision.encoded import features_of
from cl_core.vision.objective import folded_network
from cl_core.vision.steps import FitClassifier


class Fitting(Work[FitClassifier, Facts]):
    def __init__(self, job: Job[FitClassifier, Facts]) -> None:
        super().__init__(job)
        store, parents = job.store, job.step.parents
        assert parents.prototypes, "a fitted classifier declares `reads_prototypes`"
        self.objective = folded_network(store, parents.encoder, job.device)
        self.statistics = load_tensors(store.folder(parents.prototypes) / PROTOTYPES, job.device)
        self.classes = len(self.statistics["means"])
        self.features, self.counts = features_of(job, parents, job.step.task, self.objective)
        """Of the task's images, class by class."""
        self.previous = (
            load_tensors(store.folder(parents.classifier) / WEIGHTS, job.device) if parents.classifier else {}
        )
        """What a classifier that `accumulates` returned after the task before."""

    @property
    def labels(self) -> Tensor:
        own = torch.arange(self.classes - len(self.counts), self.classes)
        return own.repeat_interleave(torch.tensor(self.counts)).to(self.device)

    def seed_for_all_tasks(self, purpose: str) -> None:
        seed_torch(self.step.seed, purpose)


def fit_classifier(job: Job[FitClassifier, Facts]) -> None:
    save_tensors(job.out / WEIGHTS, job.step.classifier.build().learn(Fitting(job)))
