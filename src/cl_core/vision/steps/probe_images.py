"""Scores an encoder's features on a labelled set, by the nearest class mean."""

from pathlib import Path

import torch
from torch import Tensor

from cl_core.jobs.job import Job
from cl_core.store.steps import ProbeFacts, Ref
from cl_core.train.seeding import seed_stream
from cl_core.vision.batching.images import Images
from cl_core.vision.encoders.networks import cosines, place
from cl_core.vision.kinds import PrepareImages, ProbeImages
from cl_core.vision.objective import Objective
from cl_core.vision.prototypes import plain_features
from cl_core.vision.steps.loading import folded_network


def probe_images(job: Job[ProbeImages, ProbeFacts]) -> None:
    step, objective = job.step, _network(job)

    def features(images: Ref[PrepareImages]) -> dict[str, Tensor]:
        classes = [name for name in step.classes if name in job.store.facts(images)["classes"]]
        own = Images(job.store.folder(images), classes, 0, job.device)
        return dict(zip(classes, plain_features(objective, own).split(own.counts), strict=True))

    means = {name: x.mean(dim=0) for name, x in features(step.parents.images).items()}
    names, directions = list(means), torch.stack(list(means.values()))
    scored = features(step.parents.scored).items()
    right = torch.cat([cosines(x, directions).argmax(dim=1) == names.index(name) for name, x in scored])
    job.facts["probe"] = {"metric": "accuracy", "n_items": len(right), "score": 100 * int(right.sum()) / len(right)}


def _network(job: Job[ProbeImages, ProbeFacts]) -> Objective:
    step = job.step
    if not step.network:
        return folded_network(job.store, step, job.device)
    # An encoder from scratch gets the weights that training starts from.
    seed_stream(step.seed, "weights")
    pretrained = Path(step.context.pretrained) if step.context.pretrained else None
    return place(Objective(step.network, pretrained), job.device).eval()
