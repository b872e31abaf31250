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
    """The base class of every image objective. It is a `Learner`, and a subclass must define `loss`.

    The constructor also gets each setting that the method declares, as a keyword argument. Pass `network` and
    `pretrained` on to this class. Create parameters in `__init__` or `add_task`. Put any other
    [state](plug-ins.md#state) that later tasks need into `memory`, or give it to `keep`.
    """

    rows_per_class = 1
    contrasts_all_classes = False
    buffer: Buffer
    """For an objective that `uses` it. It is there from the first `add_task` on."""

    def __init__(self, network: Network, pretrained: Path | None = None) -> None:
        super().__init__()
        self.network = network
        self.encoder = build_encoder(network, pretrained)
        """The network that turns a batch of images into one feature vector each. Weights that you add to it learn at
        the head's learning rate, whatever `encoder_lr_share` says."""
        mark_own_parameters(self.encoder)
        if network.peft_rank:
            add_lora(self.encoder, network.peft_rank, network.peft_scale, layers=network.peft_layers)
        self.head = Head(feature_size(self.encoder, network.image_size, network.channels), network)
        """The `Head` that turns features into logits."""
        self.task_sizes: list[int] = []

    @property
    def old_classes(self) -> int:
        """The number of classes in the tasks before the current one."""
        return sum(self.task_sizes[:-1])

    @property
    def new_classes(self) -> int:
        return self.task_sizes[-1]

    def add_task(self, classes: int) -> None:
        """Add the head's outputs for a new task with this many new `classes`.

        Override it to create parameters for the task, and call `super().add_task(classes)`. When a stored objective is
        loaded, this is called again for each learned task before the weights are restored. If all tasks share their
        classes, `classes` is 0 from the second task on.
        """
        self.task_sizes.append(classes)
        if not self.network.fixed_outputs or len(self.task_sizes) == 1:
            self.head.grow((self.network.fixed_outputs or classes) * self.rows_per_class)
        if isinstance(getattr(self, "buffer", None), Buffer):
            self.buffer.add_classes(classes)

    def select_task(self, task: int) -> None:
        """Tell the objective which task the next images belong to, counted from 0.

        Override it if the network has separate modules for each task. Only [`scenario:
        task`](../explanation/scenarios.md) gives the true task at test time. Otherwise the task is the newest one.
        """

    def learn(self, lesson: Lesson) -> None:
        """Learn one task. By default this trains with `loss`, and fills the buffer if the method has one.

        Override it to add work before or after training, or to train in several stages.
        """
        if lesson.step.buffer:
            fit_with_reservoir(lesson, self.loss, draws=0)
        else:
            lesson.fit(self.loss)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor) -> Terms:
        """Return the terms of the loss for one batch of augmented, normalised images and their class indices."""
        raise NotImplementedError

    def class_logits(self, features: Tensor) -> Tensor:
        """Return one logit for each class. The classifier `head` predicts with these."""
        return self.head(features)[:, :: self.rows_per_class]

    def local_cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the cross-entropy over the new classes' logits only, which gives the old logits no gradient.

        It covers all logits instead under `cross_entropy_over: all_classes`, when all tasks share their classes, or
        when the method is given the old tasks' data.
        """
        if self.contrasts_all_classes:
            return F.cross_entropy(logits, labels)
        end = sum(self.task_sizes) if self.network.fixed_outputs else None
        return F.cross_entropy(logits[:, self.old_classes : end], labels - self.old_classes)
