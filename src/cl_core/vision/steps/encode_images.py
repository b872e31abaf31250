"""The features of unaugmented images: from the encoder, or as an `encode_images` step stored them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cl_core.jobs.flops import Flops, counting
from cl_core.jobs.job import AnyJob, Job
from cl_core.train.precision import speed_up, uses_bf16
from cl_core.train.progress import save_work, saved_work
from cl_core.vision.batching.images import Images
from cl_core.vision.kinds import ClassifierParents, EncodeImages, EvaluationParents, ImageFacts, PrototypeParents
from cl_core.vision.objective import Objective
from cl_core.vision.prototypes import plain_features
from cl_core.vision.steps.loading import folded_network


def encode_images(job: Job[EncodeImages, ImageFacts]) -> None:
    step, objective = job.step, folded_network(job.store, job.step, job.device)
    speed_up(objective.encoder, job.device, uses_bf16(job, step.precision))
    job.facts["classes"] = {}
    for number, name in enumerate(step.task):
        # A whole shipped set takes hours on a CPU.
        if saved := saved_work(job, str(number)):
            features = saved[0]["features"]
            Flops.of_job += saved[1]["flop"]
        else:
            images = Images(job.store.folder(step.parents.images), [name], 0, job.device)
            with counting() as flops:
                features = plain_features(objective, images)
            if number + 1 < len(step.task):
                save_work(job, str(number), {"features": features}, flop=flops.count)
        np.save(job.out / f"{number}.npy", features.cpu().numpy())
        job.facts["classes"][name] = {"file": f"{number}.npy", "count": len(features)}
        job.progress("class", number + 1, len(step.task))


def features_of(
    job: AnyJob,
    parents: PrototypeParents | ClassifierParents | EvaluationParents,
    classes: Sequence[str],
    by: Objective,
) -> tuple[Tensor, list[int]]:
    """Class by class, and the number of each class's images."""
    if not parents.features:
        images = Images(job.store.folder(parents.images), classes, 0, job.device)
        return plain_features(by, images), images.counts
    places = {
        name: (step, entry["file"])
        for step in parents.features.values()
        for name, entry in job.store.facts(step)["classes"].items()
    }
    parts = [np.load(job.store.file(*places[name])) for name in classes]
    return torch.from_numpy(np.concatenate(parts)).to(job.device), [len(part) for part in parts]
