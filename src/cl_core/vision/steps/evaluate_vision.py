"""Stores a classifier's predictions. Scores are worked out from those, later."""

import torch
from torch import Tensor

from cl_core.files import write_jsonl
from cl_core.jobs.job import Job
from cl_core.store.steps import PREDICTIONS, PROTOTYPES, WEIGHTS, Facts
from cl_core.store.store import Store
from cl_core.store.tensors import load_tensors
from cl_core.vision.classifiers import Classifier
from cl_core.vision.steps.encode_images import features_of
from cl_core.vision.steps.kinds import EvaluateVision, EvaluationParents
from cl_core.vision.steps.loading import folded_network


def classifier_state(store: Store, parents: EvaluationParents, device: str) -> dict[str, Tensor]:
    """The stored prototypes, and what `fit` returned."""
    files = [
        store.folder(step) / name
        for step, name in ((parents.prototypes, PROTOTYPES), (parents.classifier, WEIGHTS))
        if step
    ]
    return {name: tensor for file in files for name, tensor in load_tensors(file, device).items()}


def evaluate_vision(job: Job[EvaluateVision, Facts]) -> None:
    classes, parents = job.step.classes, job.step.parents
    objective = folded_network(job.store, parents.encoder, job.device)
    scored = job.step.scored or classes
    features, counts = features_of(job, parents, scored, objective)
    classifier: Classifier = job.step.classifier.build()
    scores = classifier.scores(
        objective, classifier.prepare(classifier_state(job.store, parents, job.device)), features
    )
    tasks = {name: task for task in job.step.tasks or () for name in task}
    rows = []
    for label, own in zip(scored, scores.cpu().split(counts), strict=True):
        chosen = {"prediction": own.argmax(dim=1)}
        if tasks:
            among = torch.tensor([classes.index(name) for name in tasks[label]])
            chosen["within_task"] = among[own[:, among].argmax(dim=1)]
        names = [in_domain_of(label, name) for name in classes] if job.step.domains else classes
        rows += [{"label": label} | {key: names[at[n]] for key, at in chosen.items()} for n in range(len(own))]
    write_jsonl(job.out / PREDICTIONS, rows)


def in_domain_of(label: str, name: str) -> str:
    return f"{label.partition('/')[0]}/{name.partition('/')[2]}"
