"""The step that moves old prototypes into the new encoder's space, and adds the new classes' means."""

from collections.abc import Iterable
from functools import cached_property

import torch
from torch import Tensor

from cl_core.errors import UserError
from cl_core.jobs.job import Job
from cl_core.jobs.work import Work
from cl_core.store.steps import PROTOTYPES, Facts
from cl_core.store.tensors import load_tensors, save_tensors
from cl_core.vision import networks
from cl_core.vision.augment import normalise, plain_view
from cl_core.vision.decoder import ConditionalDecoder, load_decoder
from cl_core.vision.encoded import features_of
from cl_core.vision.encoded import plain_features as plain_features
from cl_core.vision.feed import batches_per_block, works_in_blocks
from cl_core.vision.images import Images
from cl_core.vision.layer_moments import measure_layers
from cl_core.vision.networks import pass_size
from cl_core.vision.objective import Objective, folded_network
from cl_core.vision.steps import ReencodePrototypes

BATCH_SIZE = networks.BATCH_SIZE
"""Plug-ins import it from here."""

Statistics = dict[str, Tensor]
"""`means` and `counts`, and `covariances` if a part asks for them. Each has one entry per class."""


class EncoderChange(Work[ReencodePrototypes, Facts]):
    """What a drift estimator may look at: the encoder before and after a task, and that task's images."""

    def __init__(self, job: Job[ReencodePrototypes, Facts]) -> None:
        super().__init__(job)
        self.new = folded_network(job.store, job.step.parents.encoder, job.device)

    @cached_property
    def images(self) -> Images:
        return Images(self.job.store.folder(self.step.parents.images), self.step.task, 0, self.device)

    @cached_property
    def old(self) -> Objective:
        assert self.step.parents.old_encoder, "nothing drifts on the first task"
        return folded_network(self.job.store, self.step.parents.old_encoder, self.device)

    def decoder(self) -> tuple[ConditionalDecoder, int]:
        """For an estimator that uses `decoder`: that, and the number of images that the old classes had."""
        decoder, step = load_decoder(self.job, self.new.network), self.step.parents.decoder
        assert step
        return decoder, self.job.store.facts(step)["old_images"]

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
        settings, network, device = self.step.augmentation, self.new.network, self.device
        assert settings, "its entry needs `augmentation` in `uses`"
        size = pass_size(network, device)
        block = size * (batches_per_block(size, network) if works_in_blocks(device) else 1)
        blocks = self.images.augmented_in_order(block, network.image_size, settings)
        return self.feature_pairs(x for pixels in blocks for x in normalise(pixels, network).split(size))


class DriftEstimator:
    def move(self, change: EncoderChange, prototypes: Tensor) -> Tensor:
        """The old classes' prototypes, in the new encoder's space. This base leaves them stale."""
        return prototypes

    def carry(self, change: EncoderChange, stored: Statistics) -> Statistics:
        """Override this to move covariances too. Here they stay stale."""
        return stored | {"means": self.move(change, stored["means"])}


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


def reencode_prototypes(job: Job[ReencodePrototypes, Facts]) -> None:
    change = EncoderChange(job)
    features, counts = change.new_features, _ = features_of(job, job.step.parents, job.step.task, change.new)
    statistics = {"means": class_means(features, counts), "counts": torch.tensor(counts, device=job.device)}
    if power := job.step.covariances:
        statistics["covariances"] = class_covariances(features, counts, power)
    if job.step.parents.prototypes and job.step.drift:
        stored = load_tensors(job.store.folder(job.step.parents.prototypes) / PROTOTYPES, job.device)
        estimator: DriftEstimator = job.step.drift.build()
        moved = estimator.carry(change, stored)
        job.facts["shift"] = (moved["means"] - stored["means"]).norm(dim=1).tolist()
        statistics = {name: torch.cat([moved[name], new]) for name, new in statistics.items()}
    if job.step.layer_moments:
        batches = change.images.in_order(pass_size(change.new.network, job.device))
        statistics |= measure_layers(change.new.encoder, (plain_view(x, change.new.network) for x in batches))
    save_tensors(job.out / PROTOTYPES, statistics)
