"""The base of every encoder objective: a network, and hooks into the one training loop."""

from pathlib import Path

from torch import Tensor
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.train.learner import Learner
from cl_core.train.optimise import Terms
from cl_core.vision.batching.buffer import Buffer
from cl_core.vision.encoders.networks import Head, build_encoder, feature_size
from cl_core.vision.encoders.tuning import add_lora, mark_own_parameters
from cl_core.vision.lesson import Lesson
from cl_core.vision.reservoir import fit_with_reservoir


class Objective(Learner):
    """What must outlive a task is in `memory`, is kept, or is a parameter made in `__init__` or `add_task`."""

    rows_per_class = 1
    contrasts_all_classes = False
    buffer: Buffer
    """For an objective that `uses` it. It is there from the first `add_task` on."""

    def __init__(self, network: Network, pretrained: Path | None = None) -> None:
        super().__init__()
        self.network = network
        self.encoder = build_encoder(network, pretrained)
        mark_own_parameters(self.encoder)
        if network.peft_rank:
            add_lora(self.encoder, network.peft_rank, network.peft_scale, layers=network.peft_layers)
        self.head = Head(feature_size(self.encoder, network.image_size, network.channels), network)
        self.task_sizes: list[int] = []

    @property
    def old_classes(self) -> int:
        return sum(self.task_sizes[:-1])

    @property
    def new_classes(self) -> int:
        return self.task_sizes[-1]

    def add_task(self, classes: int) -> None:
        """Make room for a task. Loading calls this again for every learned task, before it restores the weights.

        Under a shared head, only the first task has any new `classes`.
        """
        self.task_sizes.append(classes)
        if not self.network.fixed_outputs or len(self.task_sizes) == 1:
            self.head.grow((self.network.fixed_outputs or classes) * self.rows_per_class)
        if isinstance(getattr(self, "buffer", None), Buffer):
            self.buffer.add_classes(classes)

    def select_task(self, task: int) -> None:
        """The images that follow are of this task, counted from 0. It is the newest, except in `scenario: task`."""

    def learn(self, lesson: Lesson) -> None:
        """Override this to add work before or after the loop, or a second stage. This one fills a buffer too."""
        if lesson.step.buffer:
            fit_with_reservoir(lesson, self.loss, draws=0)
        else:
            lesson.fit(self.loss)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        raise NotImplementedError

    def class_logits(self, features: Tensor) -> Tensor:
        return self.head(features)[:, :: self.rows_per_class]

    def local_cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Over the new classes' logits alone, which leaves the old rows of the head in peace."""
        if self.contrasts_all_classes:
            return F.cross_entropy(logits, labels)
        end = sum(self.task_sizes) if self.network.fixed_outputs else None
        return F.cross_entropy(logits[:, self.old_classes : end], labels - self.old_classes)
