"""The step that moves old prototypes into the new encoder's space, and adds the new classes' means."""

from collections.abc import Iterable
from functools import cached_property

import torch
from torch import Tensor

from cl_core.runtime.job import Job
from cl_core.runtime.seeding import seed_torch
from cl_core.runtime.steps import build_part
from cl_core.runtime.store import PROTOTYPES
from cl_core.runtime.tensors import load_tensors, save_tensors
from cl_core.vision.augment import plain_view
from cl_core.vision.images import Images
from cl_core.vision.networks import encode
from cl_core.vision.objective import Objective, load_frozen

BATCH_SIZE = 64


class EncoderChange:
    """What a drift estimator may look at: the encoder before and after a task, and that task's images."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.new = load_frozen(job, "encoder")
        self.images = Images(job.parent("images"), job["task"], 0, job.device)

    @cached_property
    def old(self) -> Objective:
        return load_frozen(self.job, "old_encoder")

    @cached_property
    def new_features(self) -> Tensor:
        return plain_features(self.new, self.images)

    @cached_property
    def old_features(self) -> Tensor:
        return plain_features(self.old, self.images)

    def feature_pairs(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """Old and new features of the very same images."""
        pairs = [(self.old.encoder(images), self.new.encoder(images)) for images in batches]
        return torch.cat([old for old, _ in pairs]), torch.cat([new for _, new in pairs])

    def seed(self, *purpose: object) -> None:
        seed_torch(self.job["seed"], self.job["task"], *purpose)


class DriftEstimator:
    def move(self, change: EncoderChange, prototypes: Tensor) -> Tensor:
        """The old classes' prototypes, in the new encoder's space. This base leaves them stale."""
        return prototypes


def plain_features(objective: Objective, images: Images) -> Tensor:
    return encode(objective.encoder, (plain_view(x, objective.network) for x in images.in_order(BATCH_SIZE)))


def class_means(features: Tensor, counts: list[int]) -> Tensor:
    return torch.stack([part.mean(dim=0) for part in features.split(counts)])


def class_radius(features: Tensor, counts: list[int]) -> Tensor:
    """The root of the mean variance within a class, per dimension."""
    return torch.stack([x.var(dim=0, correction=min(1, len(x) - 1)) for x in features.split(counts)]).mean().sqrt()


def reencode_prototypes(job: Job) -> None:
    change = EncoderChange(job)
    means = class_means(change.new_features, change.images.counts)
    counts = torch.tensor(change.images.counts, device=job.device)
    if job.has_parent("prototypes"):
        stored = load_tensors(job.parent("prototypes") / PROTOTYPES, job.device)
        estimator: DriftEstimator = build_part(job["drift"])
        moved = estimator.move(change, stored["means"])
        job.facts["shift"] = (moved - stored["means"]).norm(dim=1).tolist()
        means = torch.cat([moved, means])
        counts = torch.cat([stored["counts"], counts])
    save_tensors(job.out / PROTOTYPES, {"means": means, "counts": counts})
