"""Fits a classifier after a task."""

from cl_core.jobs.job import Job
from cl_core.store.steps import PROTOTYPES, WEIGHTS, Facts
from cl_core.store.tensors import load_tensors, save_tensors
from cl_core.vision.classifiers import Fitting
from cl_core.vision.kinds import FitClassifier
from cl_core.vision.steps.encode_images import features_of
from cl_core.vision.steps.loading import folded_network


def fit_classifier(job: Job[FitClassifier, Facts]) -> None:
    store, parents = job.store, job.step.parents
    assert parents.prototypes, "a fitted classifier declares `reads_prototypes`"
    objective = folded_network(store, job.step, job.device)
    statistics = load_tensors(store.folder(parents.prototypes) / PROTOTYPES, job.device)
    previous = load_tensors(store.folder(parents.classifier) / WEIGHTS, job.device) if parents.classifier else {}
    fitting = Fitting(job, objective, statistics, *features_of(job, parents, job.step.task, objective), previous)
    save_tensors(job.out / WEIGHTS, job.step.classifier.build().learn(fitting))
