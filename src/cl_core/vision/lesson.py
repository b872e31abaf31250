"""One task as an objective meets it, and its stages of training."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.config.vision import FirstSchedule, Schedule
from cl_core.errors import UserError
from cl_core.jobs.job import Job
from cl_core.jobs.streams import restoring_generators
from cl_core.store.steps import PROTOTYPES
from cl_core.store.tensors import load_tensors
from cl_core.train.learner import Groups, optimiser_of, trained_parameters
from cl_core.train.optimise import Terms
from cl_core.train.precision import speed_up, uses_bf16
from cl_core.train.stage import LrSchedule, Stage, StepPosition, Update
from cl_core.train.step_context import StepContext
from cl_core.vision.batching.augment import normalise, plain_view
from cl_core.vision.batching.feed import Feed
from cl_core.vision.batching.images import Images
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.encoders.networks import batch_norms, encode
from cl_core.vision.encoders.tuning import own_parameters
from cl_core.vision.kinds import EncoderFacts, TrainEncoder

Loss = Callable[..., Terms]
"""Of the lesson, images and labels."""
Extra = Callable[[int, Tensor], dict[str, Tensor]]
"""From the number of images that earlier steps saw and this step's indices, to further arguments of the loss."""
Learning = Any
"""The `Objective` that learns, whose own attributes a lesson cannot know."""
Dreamer = Callable[[int], Tensor]
SECONDS_SAVED_PER_PIXEL = 8e-9
"""By compiling, for ResNet-18 on an H100: 1.1 ms in a step of 128 images of side 32."""


class Lesson(StepContext[TrainEncoder, EncoderFacts]):
    """What an objective is given to learn one task: the images, the teacher and the training loop.

    It also has the [shared members](#shared-members).
    """

    def __init__(
        self,
        job: Job[TrainEncoder, EncoderFacts],
        objective: Learning,
        teacher: Callable[[], Learning],
        generator: Callable[[], Dreamer],
        at_stop: Callable[[int], None],
    ) -> None:
        """The teacher and the generator are loaded only on demand. `at_stop` stores weights to be scored."""
        super().__init__(job)
        self._teacher, self._generator, self._at_stop = teacher, generator, at_stop
        self.objective, step = objective, job.step
        self.is_first = not step.parents.encoder
        """Whether this is the first task, in which case there is no teacher and there are no prototypes."""
        classes, first_label = [*(step.replayed or ()), *step.task], 0 if step.replayed else objective.old_classes
        labels = step.shared.rows if step.shared else first_label
        self.images = Images(job.store.folder(step.parents.images), classes, labels, job.device)
        """The task's training images. `images[indices]` gives their pixels as bytes, and `images.labels` holds their
        class indices."""
        self.settings = step.optimiser
        self.bf16 = uses_bf16(job, self.settings.precision)
        speed_up(objective.encoder, job.device, self.bf16)
        self.augmentation = step.augmentation
        self.schedule = step.schedule or _first_schedule(step.first_schedule)
        self.lr = self.schedule.lr
        """The peak of the current stage."""
        is_global = self.schedule.cross_entropy_over == "all_classes"
        objective.contrasts_all_classes = bool(step.replayed or step.shared) or is_global

    @property
    def size(self) -> int:
        """The number of the task's training images."""
        return len(self.images)

    @cached_property
    def teacher(self) -> Learning:
        """A frozen copy of the objective as it was before this task. It is loaded when it is first used."""
        # Building a network draws random weights, which must not disturb the step that happens to ask first.
        with restoring_generators():
            teacher = self._teacher()
        speed_up(teacher.encoder, self.job.device, self.bf16)
        return teacher

    @cached_property
    def statistics(self) -> dict[str, Tensor]:
        """Of the old classes, for an objective that declares `reads_prototypes`."""
        assert self.step.parents.prototypes, "its entry needs `reads_prototypes`, and the first task has none"
        return load_tensors(self.job.store.folder(self.step.parents.prototypes) / PROTOTYPES, self.job.device)

    @property
    def prototypes(self) -> Tensor:
        """The old classes' prototypes, with one row for each. The method's entry must say `reads_prototypes: true`."""
        return self.statistics["means"]

    @cached_property
    def generator(self) -> Dreamer:
        with restoring_generators():
            return self._generator()

    def dream(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Generate `count` images of old classes, and return them with the teacher's labels and features.

        The method's entry must list `generator` under `uses`.
        """
        images = self.generator(count)
        features = self.teacher.encoder(images)
        return images, self.teacher.class_logits(features).argmax(dim=1), features

    def one_epoch(self, stage: str) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield one epoch of shuffled, augmented batches of images and labels, for work outside `fit`.

        `stage` is any name, and seeds the shuffle and the augmentation.
        """
        self.seed(stage)
        return map(self._batch, self.batches(stage, 0))

    def batches(self, stage: str, epoch: int, count: int | None = None) -> list[Tensor]:
        """The indices of each step's images."""
        order = self.stream("batches", stage, epoch).permutation(count or len(self.images))
        return split_batches(torch.from_numpy(order), self.settings.batch_size)

    def _batch(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        network = self.objective.network
        pixels = self.images.augmented(indices, network.image_size, self.augmentation)
        return normalise(pixels, network), self.images.labels[indices]

    def plain_batches(self) -> Iterable[Tensor]:
        network, device = self.objective.network, self.job.device
        size = self.settings.batch_size if device == "cpu" else encoder_type(network).pass_size(device)
        return (plain_view(pixels, network) for pixels in self.images.in_order(size))

    def plain_sample(self, count: int) -> Tensor:
        """Return `count` of the task's images, drawn at random. They are normalised, but not augmented."""
        indices = torch.from_numpy(self.stream("sample").permutation(self.size)[:count])
        return plain_view(self.images[indices], self.objective.network)

    def features(self) -> Tensor:
        """Return the current encoder's features of the task's unaugmented images, in the order of `images.labels`.

        They are computed in eval mode, without gradients.
        """
        return encode(self.objective.encoder, self.plain_batches())

    def fit(
        self,
        loss: Loss,
        stage: str = "train",
        schedule: Schedule | None = None,
        helpers: nn.Module | None = None,
        frozen_statistics: bool = False,
        images: Images | None = None,
        also: Extra | None = None,
        afterwards: Callable[[int, Tensor], object] | None = None,
    ) -> None:
        """Run one stage of training, minimising `loss(lesson, images, labels)`.

        Every parameter that requires a gradient is trained, with a new optimiser. The objective is in eval mode before
        and after the call. To train in several stages, give each call its own `stage` name.

        `schedule` replaces the task's epochs and learning rate, and `images` replaces its images. `helpers` is a module
        that is trained too, but is not stored in the checkpoint. With `frozen_statistics`, the stage trains in eval
        mode, so BatchNorm's running statistics do not change.

        `also` and `afterwards` are called before and after each update, with the number of images seen so far and the
        batch's indices. `also` returns further keyword arguments for the loss.
        """
        schedule = schedule or self.schedule
        self.lr = schedule.lr
        trained = nn.ModuleList([self.objective, *([helpers] if helpers else [])]).train(not frozen_statistics)
        frozen = nn.ModuleList(batch_norms(self.objective.encoder) if self.settings.frozen_batch_norm else ()).eval()
        optimiser = self._optimiser(trained_parameters(trained), schedule)
        network, stream = self.objective.network, (*self.step.stream, stage)
        images = images or self.images
        order = partial(self.batches, stage, count=len(images))
        feed = Feed(images, network, self.augmentation, order, schedule.epochs, stream)
        rates = partial(learning_rate, schedule, self.settings.lr_decay, drop=self.settings.lr_drop)
        parts = (self.step.stops or 0) + 1 if stage == "train" else 1
        stops = {part: math.ceil(feed.steps * part / parts) for part in range(1, parts)}

        def after_step(position: StepPosition) -> None:
            if afterwards:
                afterwards(*feed.place(position))
            for part in (x for x in stops if stops[x] == position.epoch * feed.steps_per_epoch + position.index + 1):
                self._at_stop(part)

        self.train(
            Stage(
                stage,
                trained,
                partial(feed.draw_with, also) if also else feed.draw,
                partial(self._losses, loss, frozen),
                optimiser,
                LrSchedule(schedule.epochs, feed.steps_per_epoch, lambda epoch, index: rates(epoch), schedule.lr),
                self.settings.max_grad_norm,
                learner=self.objective,
                lesson=self,
                after_step=after_step if afterwards or stops else None,
                compiling_saves=SECONDS_SAVED_PER_PIXEL * feed.batch_size * encoder_type(network).relative_pixels(),
                bf16=self.bf16,
            )
        )
        trained.eval()

    def _losses(self, loss: Loss, frozen: nn.Module, update: Update) -> Iterator[Terms]:
        # A hook that has measured in eval mode calls `train()`, which wakes these layers too.
        frozen.eval()
        tensors = dict(update.tensors)
        # BatchNorm needs two images.
        count = max(1, min(self.settings.micro_batches, *(len(x) // 2 for x in tensors.values())))
        if count == 1:
            yield loss(self, tensors.pop("images"), tensors.pop("labels"), **tensors)
            return
        for number in range(count):
            own = {name: x.tensor_split(count)[number] for name, x in tensors.items()}
            share = len(own["labels"]) / len(tensors["labels"])
            terms = loss(self, own.pop("images"), own.pop("labels"), **own)
            if not terms["loss"].requires_grad:
                raise UserError("a loss that runs its own backward pass needs the whole batch. Set `micro_batches: 1`.")
            yield {name: term * share for name, term in terms.items()}

    def _optimiser(self, parameters: list[nn.Parameter], schedule: Schedule) -> torch.optim.Optimizer:
        groups: Groups = [{"params": parameters}]
        if (share := self.settings.encoder_lr_share) != 1:
            slow = own_parameters(self.objective.encoder)
            groups = [
                {"params": [x for x in parameters if x in slow], "lr_share": share},
                {"params": [x for x in parameters if x not in slow]},
            ]
        return optimiser_of(self.objective, self, [x | {"weight_decay": schedule.weight_decay} for x in groups])

    def usual_optimiser(self, groups: Groups) -> torch.optim.Optimizer:
        if self.settings.optimiser == "adam":
            return torch.optim.Adam(groups, self.lr, foreach=True)
        return torch.optim.SGD(groups, self.lr, momentum=self.settings.momentum, foreach=True)


def split_batches(indices: Tensor, size: int) -> list[Tensor]:
    """Keep the last, smaller batch. BatchNorm cannot train on one image, so a lone one joins the batch before."""
    batches = list(indices.split(size))
    if len(batches[-1]) == 1 < size:
        batches[-2:] = [torch.cat(batches[-2:]) if len(batches) > 1 else indices.repeat(2)]
    return batches


def learning_rate(schedule: Schedule, decay: str, epoch: int, drop: float = 0.1) -> float:
    if decay == "cosine":
        return schedule.lr * (1 + math.cos(math.pi * epoch / schedule.epochs)) / 2
    if decay == "quarter_cosine":
        return schedule.lr * math.cos(0.495 * math.pi * max(0, epoch - 1) / max(1, schedule.epochs - 1))
    drops = sum(epoch >= max(1, round(share * schedule.epochs)) for share in schedule.milestones)
    return schedule.lr * drop**drops


def _first_schedule(first: FirstSchedule | None) -> Schedule:
    assert first and first.first_epochs and first.first_lr, "the planner works them out"
    return Schedule(
        epochs=first.first_epochs,
        lr=first.first_lr,
        milestones=first.first_milestones,
        weight_decay=first.first_weight_decay,
    )
