"""Stores a classifier's predictions. Scores are worked out from those, later."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cl_core.files import write_jsonl, write_text
from cl_core.jobs.flops import counting
from cl_core.jobs.job import Job
from cl_core.metrics.calibration import MOST_ROWS, inverse_temperature, percentiles
from cl_core.store.steps import PREDICTIONS, PROTOTYPES, WEIGHTS, WITHIN, Facts
from cl_core.store.store import Store
from cl_core.store.tensors import load_tensors
from cl_core.vision.classifiers import Classifier
from cl_core.vision.data.class_names import ClassName
from cl_core.vision.kinds import EvaluateVision, EvaluationParents
from cl_core.vision.steps.checkpoints import stop_file
from cl_core.vision.steps.encode_images import features_of
from cl_core.vision.steps.loading import folded_network

COLUMNS = ("label", "prediction", "within_task")


def classifier_state(store: Store, parents: EvaluationParents, device: str) -> dict[str, Tensor]:
    """The stored prototypes, and what `learn` returned."""
    statistics = load_tensors(store.folder(parents.prototypes) / PROTOTYPES, device) if parents.prototypes else {}
    fitted = load_tensors(store.folder(parents.classifier) / WEIGHTS, device) if parents.classifier else {}
    return statistics | fitted


def evaluate_vision(job: Job[EvaluateVision, Facts]) -> None:
    scored = list(_scores(job, WEIGHTS))
    rows, job.facts["sharpness"] = _predictions(job.step, scored), _inverse_temperature(job.step, scored)
    best = [x.max(axis=1) for _, x in _competing(job.step, scored)]
    job.facts["known_scores"] = percentiles(np.concatenate(best))
    if job.step.counted:
        write_jsonl(job.out / PREDICTIONS, _counted(rows))
    else:
        line = cache(lambda row: json.dumps(dict(zip(COLUMNS, row, strict=False)), ensure_ascii=False) + "\n")
        write_text(job.out / PREDICTIONS, "".join(map(line, rows)))
    if stops := range(1, (job.store.step(job.step.parents.encoder).stops or 0) + 1):
        found = ((number, _predictions(job.step, _scores(job, stop_file(number)))) for number in stops)
        write_jsonl(job.out / WITHIN, ({"stop": number} | row for number, own in found for row in _counted(own)))


def _counted(rows: Iterable[tuple[str, ...]]) -> list[dict[str, Any]]:
    return [dict(zip(COLUMNS, row, strict=False)) | {"count": count} for row, count in Counter(rows).items()]


def _competing(step: EvaluateVision, scored: list[tuple[str, Tensor]]) -> Iterator[tuple[str, np.ndarray]]:
    """With minus infinity for the classes that a given task rules out."""
    tasks = {name: task for task in step.tasks or () for name in task}
    for label, scores in scored:
        own = scores.detach().float().numpy()
        yield label, np.where(np.isin(step.classes, tasks[label]), own, -np.inf) if step.gives_task else own


def _inverse_temperature(step: EvaluateVision, scored: list[tuple[str, Tensor]]) -> float:
    answers, parts, stride = np.array(step.answers), [], 1 + sum(len(x) for _, x in scored) // MOST_ROWS
    for label, own in _competing(step, [(label, x[::stride]) for label, x in scored]):
        parts.append((own, np.broadcast_to(answers == step.answer_of[label], own.shape)))
    return inverse_temperature(*map(np.concatenate, zip(*parts, strict=True)))


def _predictions(step: EvaluateVision, scored: Iterable[tuple[str, Tensor]]) -> Iterator[tuple[str, ...]]:
    classes, answers = step.classes, step.answers
    tasks = {name: task for task in step.tasks or () for name in task}
    for label, scores in scored:
        # An answer goes by the name that it has in the image's own task or domain, so a right one equals the label.
        own = {step.answer_of[name]: name for name in [*(tasks[label] if step.shared else ()), label]}
        domain = ClassName.read(label, True).domain if step.domains else ""
        names = [own.get(x) or str(ClassName(domain, x)) for x in answers]
        columns = [chosen := scores.argmax(dim=1)]
        if tasks and not step.shared:
            among = torch.tensor([classes.index(name) for name in tasks[label]])
            chosen = among[scores[:, among].argmax(dim=1)]
        if tasks:
            columns = [chosen if step.gives_task else columns[0], chosen]
        yield from zip(repeat(label), *(map(names.__getitem__, column.tolist()) for column in columns))


def _scores(job: Job[EvaluateVision, Facts], weights: str) -> Iterator[tuple[str, Tensor]]:
    """Of each scored class's images."""
    step, scored = job.step, job.step.scored or job.step.classes
    objective = folded_network(job.store, job.step, job.device, weights)
    classifier: Classifier = step.classifier.build()
    state = classifier.prepare(classifier_state(job.store, step.parents, job.device))
    for number, task in enumerate(step.tasks if step.tasks and (step.gives_task or step.counted) else [scored]):
        if step.gives_task:
            objective.select_task(min(number, len(objective.task_sizes) - 1))
        if own := [name for name in task if name in scored]:
            features, counts = features_of(job, step.parents, own, objective)
            yield from zip(own, classifier.scores(objective, state, features).cpu().split(counts), strict=True)
    side, channels = objective.network.image_size, objective.network.channels
    with counting() as flops:
        classifier.scores(objective, state, objective.encoder(torch.zeros(1, channels, side, side, device=job.device)))
    job.facts["inference_flop"] = flops.count
