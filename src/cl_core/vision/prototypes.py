"""The base of every drift estimator, what it may look at, and the statistics of a class."""

from collections.abc import Callable, Iterable
from functools import cached_property

import torch
from torch import Tensor

from cl_core.errors import UserError
from cl_core.jobs.flops import counting
from cl_core.jobs.job import Job
from cl_core.store.steps import Facts
from cl_core.train.step_context import StepContext
from cl_core.vision.batching.augment import normalise, plain_view
from cl_core.vision.batching.feed import batches_per_block, works_in_blocks
from cl_core.vision.batching.images import Images
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.encoders.networks import encode
from cl_core.vision.inversion.decoder import ConditionalDecoder
from cl_core.vision.kinds import ReencodePrototypes
from cl_core.vision.objective import Objective

Statistics = dict[str, Tensor]
"""`means` and `counts`, and `covariances` if a part asks for them. Each has one entry per class."""


class EncoderChange(StepContext[ReencodePrototypes, Facts]):
    """What a drift estimator is given: the network before and after a task, and that task's images.

    It also has the [shared members](#shared-members).
    """

    def __init__(
        self,
        job: Job[ReencodePrototypes, Facts],
        new: Objective,
        old: Callable[[], Objective],
        decoder: Callable[[], ConditionalDecoder],
    ) -> None:
        super().__init__(job)
        self._old, self._decoder = old, decoder
        self.new = new
        """The `Objective` as it is after the task."""

    @cached_property
    def images(self) -> Images:
        """The task's training images. `images[indices]` gives their pixels as bytes."""
        return Images(self.job.store.folder(self.step.parents.images), self.step.task, 0, self.device)

    @cached_property
    def old(self) -> Objective:
        """The `Objective` as it was before the task."""
        return self._old()

    def decoder(self) -> tuple[ConditionalDecoder, int]:
        """For an estimator that uses `decoder`: that, and the number of images that the old classes had."""
        decoder, step = self._decoder(), self.step.parents.decoder
        assert step
        return decoder, self.job.store.facts(step)["old_images"]

    @cached_property
    def new_features(self) -> Tensor:
        """The new encoder's features of the task's unaugmented images."""
        return plain_features(self.new, self.images)

    @cached_property
    def old_features(self) -> Tensor:
        """The old encoder's features of the same images, in the same order."""
        return plain_features(self.old, self.images)

    def nearest(self, prototype: Tensor, count: int) -> Tensor:
        """The indices of the task's images that the old encoder maps nearest to `prototype`."""
        return (self.old_features - prototype).norm(dim=1).argsort(stable=True)[:count]

    @counting()
    def feature_pairs(self, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """Old and new features of the very same images."""
        pairs = [(self.old.encoder(images), self.new.encoder(images)) for images in batches]
        return torch.cat([old for old, _ in pairs]), torch.cat([new for _, new in pairs])

    def augmented_pairs(self, *purpose: object) -> tuple[Tensor, Tensor]:
        """Of one random view of the task's images."""
        self.seed(*purpose)
        settings, network, device = self.step.augmentation, self.new.network, self.device
        assert settings, "its entry needs `augmentation` in `uses`"
        size = encoder_type(network).pass_size(device)
        block = size * (batches_per_block(size, network) if works_in_blocks(device) else 1)
        blocks = self.images.augmented_in_order(block, network.image_size, settings)
        return self.feature_pairs(x for pixels in blocks for x in normalise(pixels, network).split(size))


class DriftEstimator:
    """The base class of every drift estimator, which corrects the old classes' prototypes after each task.

    The constructor gets each setting that the estimator declares, as a keyword argument. Override `move`, or `carry` to
    correct covariances too. If the new encoder has more features than the old one, the result must have the new width.
    """

    def move(self, change: EncoderChange, prototypes: Tensor) -> Tensor:
        """Return the old classes' prototypes in the new encoder's feature space, with one row for each class.

        By default they are returned unchanged, and so stay stale.
        """
        return prototypes

    def carry(self, change: EncoderChange, stored: Statistics) -> Statistics:
        """Return all stored statistics of the old classes in the new encoder's feature space.

        `stored` has the keys `means` and `counts`, and `covariances` if a part of the method asks for them. By default
        the means go through `move`, and the covariances stay unchanged.
        """
        return stored | {"means": self.move(change, stored["means"])}


def plain_features(objective: Objective, images: Images) -> Tensor:
    batches = images.in_order(encoder_type(objective.network).pass_size(images.device))
    return encode(objective.encoder, (plain_view(pixels, objective.network) for pixels in batches))


def class_means(features: Tensor, counts: list[int]) -> Tensor:
    return torch.stack([part.mean(dim=0) for part in features.split(counts)])


def class_covariances(features: Tensor, counts: list[int], power: float) -> Tensor:
    if power != 1 and features.min() < 0:
        raise UserError(
            "this classifier takes roots of features, but the encoder gives negative ones. Choose an encoder "
            "whose features are never negative, such as a ResNet."
        )
    return torch.stack([part.pow(power).T.cov(correction=min(1, len(part) - 1)) for part in features.split(counts)])


def class_radius(features: Tensor, counts: list[int]) -> Tensor:
    """The root of the mean variance within a class, per dimension."""
    return torch.stack([x.var(dim=0, correction=min(1, len(x) - 1)) for x in features.split(counts)]).mean().sqrt()
