"""The step that moves old prototypes into the new encoder's space, and adds the new classes' means."""

from collections.abc import Iterable
from functools import cached_property

import torch
from torch import Tensor

from cl_core.config.vision import Augmentation
from cl_core.errors import UserError
from cl_core.runtime.job import Job
from cl_core.runtime.seeding import seed_torch
from cl_core.runtime.steps import build_part
from cl_core.runtime.store import PROTOTYPES
from cl_core.runtime.tensors import load_tensors, save_tensors
from cl_core.vision.augment import plain_view, random_view
from cl_core.vision.feed import batches_per_block, works_in_blocks
from cl_core.vision.images import Images
from cl_core.vision.networks import encode, pass_size
from cl_core.vision.objective import Objective, load_folded

Statistics = dict[str, Tensor]
"""`means` and `counts`, and `covariances` if a part asks for them. Each has one entry per class."""


class EncoderChange:
    """What a drift estimator may look at: the encoder before and after a task, and that task's images."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.new = load_folded(job, "encoder")
        self.images = Images(job.parent("images"), job["task"], 0, job.device)

    @cached_property
    def old(self) -> Objective:
        return load_folded(self.job, "old_encoder")

    @cached_property
    def new_features(self) -> Tensor:
        return plain_features(self.new, self.images)

    @cached_property
    def old_features(self) -> Tensor:
        return plain_features(self.old, self.images)

    def nearest(self, prototype: Tensor, count: int) -> Tensor:
        """The indices of the task's images that the old encoder maps nearest to `prototype`."""
        return (self.old_features - prototype).norm(dim=1).argsort(stable=True)[:count]

    def feature_pairs(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """Old and new features of the very same images."""
        pairs = [(self.old.encoder(images), self.new.encoder(images)) for images in batches]
        return torch.cat([old for old, _ in pairs]), torch.cat([new for _, new in pairs])

    def augmented_pairs(self, *purpose: object) -> tuple[Tensor, Tensor]:
        """Of one random view of the task's images."""
        self.seed(*purpose)
        settings, network, device = self.job.read(Augmentation), self.new.network, self.job.device
        size = pass_size(network, device)
        blocks = self.images.in_order(size * (batches_per_block(size, network) if works_in_blocks(device) else 1))
        return self.feature_pairs(x for pixels in blocks for x in random_view(pixels, network, settings).split(size))

    def seed(self, *purpose: object) -> None:
        seed_torch(self.job["seed"], self.job["task"], *purpose)


class DriftEstimator:
    def move(self, change: EncoderChange, prototypes: Tensor) -> Tensor:
        """The old classes' prototypes, in the new encoder's space. This base leaves them stale."""
        return prototypes

    def carry(self, change: EncoderChange, stored: Statistics) -> Statistics:
        """Override this to move covariances too. Here they stay stale."""
        return stored | {"means": self.move(change, stored["means"])}


def plain_features(objective: Objective, images: Images) -> Tensor:
    batches = images.in_order(pass_size(objective.network, images.device))
    return encode(objective.encoder, (plain_view(pixels, objective.network) for pixels in batches))


def class_means(features: Tensor, counts: list[int]) -> Tensor:
    return torch.stack([part.mean(dim=0) for part in features.split(counts)])


def class_covariances(features: Tensor, counts: list[int], power: float) -> Tensor:
    if power != 1 and features.min() < 0:
        raise UserError(
            "this classifier takes roots of features, and the encoder gives negative ones. Choose a ResNet."
        )
    return torch.stack([part.pow(power).T.cov(correction=min(1, len(part) - 1)) for part in features.split(counts)])


def class_radius(features: Tensor, counts: list[int]) -> Tensor:
    """The root of the mean variance within a class, per dimension."""
    return torch.stack([x.var(dim=0, correction=min(1, len(x) - 1)) for x in features.split(counts)]).mean().sqrt()


def reencode_prototypes(job: Job) -> None:
    change = EncoderChange(job)
    features, counts = change.new_features, change.images.counts
    statistics = {"means": class_means(features, counts), "counts": torch.tensor(counts, device=job.device)}
    if power := job.step.settings.get("covariances"):
        statistics["covariances"] = class_covariances(features, counts, power)
    if job.has_parent("prototypes"):
        stored = load_tensors(job.parent("prototypes") / PROTOTYPES, job.device)
        estimator: DriftEstimator = build_part(job["drift"])
        moved = estimator.carry(change, stored)
        job.facts["shift"] = (moved["means"] - stored["means"]).norm(dim=1).tolist()
        statistics = {name: torch.cat([moved[name], new]) for name, new in statistics.items()}
    save_tensors(job.out / PROTOTYPES, statistics)
