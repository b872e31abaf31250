"""The base of every encoder objective: a network, and hooks into the one training loop."""

from pathlib import Path
from typing import TYPE_CHECKING

from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.store.steps import BUFFER, WEIGHTS, Ref
from cl_core.store.store import Store
from cl_core.store.tensors import load_tensors, restore_state, state_of
from cl_core.train.optimise import Terms
from cl_core.vision.buffer import Buffer
from cl_core.vision.folding import fold_batch_norms
from cl_core.vision.networks import Head, build_encoder, feature_size, place
from cl_core.vision.steps import TrainEncoder

if TYPE_CHECKING:
    from cl_core.vision.lesson import Lesson


class Objective(nn.Module):
    """All that must outlive a task is a parameter or a buffer, made in `__init__` or `add_task`."""

    rows_per_class = 1
    contrasts_all_classes = False
    buffer: Buffer
    """For an objective that `uses` it. It is there from the first `add_task` on."""

    def __init__(self, network: Network, pretrained: Path | None = None) -> None:
        super().__init__()
        self.network = network
        self.encoder = build_encoder(network, pretrained)
        self.head = Head(feature_size(self.encoder, network.image_size), network)
        self.task_sizes: list[int] = []

    @property
    def old_classes(self) -> int:
        return sum(self.task_sizes[:-1])

    @property
    def new_classes(self) -> int:
        return self.task_sizes[-1]

    def add_task(self, classes: int) -> None:
        """Make room for a task. Loading calls this again for every learned task, before it restores the weights."""
        self.task_sizes.append(classes)
        self.head.grow(classes * self.rows_per_class)
        if isinstance(getattr(self, "buffer", None), Buffer):
            self.buffer.add_classes(classes)

    def learn(self, lesson: "Lesson") -> None:
        """Override this to add work before or after the loop, or a second stage."""
        lesson.fit(self.loss)

    def loss(self, lesson: "Lesson", images: Tensor, labels: Tensor) -> Terms:
        raise NotImplementedError

    def class_logits(self, features: Tensor) -> Tensor:
        return self.head(features)[:, :: self.rows_per_class]

    def local_cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Over the new classes' logits alone, which leaves the old rows of the head in peace."""
        if self.contrasts_all_classes:
            return F.cross_entropy(logits, labels)
        return F.cross_entropy(logits[:, self.old_classes :], labels - self.old_classes)


def new_objective(step: TrainEncoder, pretrained: Path | None) -> Objective:
    objective: Objective = step.objective.build(step.network, pretrained)
    if step.buffer:
        objective.buffer = Buffer(step.buffer, step.network.stored_size or step.network.image_size)
    return objective


def weights_of(objective: Objective) -> dict[str, Tensor]:
    """Without the buffer's images."""
    is_kept = isinstance(getattr(objective, "buffer", None), Buffer)
    return {name: x for name, x in state_of(objective).items() if not (is_kept and name.startswith("buffer."))}


def restore(step: TrainEncoder, store: Store, encoder: Ref[TrainEncoder], with_buffer: bool = False) -> Objective:
    """Build the objective that `step` names, with the weights that `encoder` stored."""
    objective = new_objective(step, None)
    for size in store.facts(encoder)["task_sizes"]:
        objective.add_task(size)
    tensors = load_tensors(store.folder(encoder) / WEIGHTS)
    if step.buffer:
        kept = load_tensors(store.folder(encoder) / BUFFER) if with_buffer else objective.buffer.state_dict()
        tensors |= {f"buffer.{name}": x for name, x in kept.items()}
    restore_state(objective, tensors)
    return objective


def frozen_network(store: Store, encoder: Ref[TrainEncoder], device: str) -> Objective:
    """A finished step's network, in eval mode and without gradients."""
    return place(restore(store.step(encoder), store, encoder), device).eval().requires_grad_(False)


def folded_network(store: Store, encoder: Ref[TrainEncoder], device: str) -> Objective:
    """The same and faster, for work that does not look at BatchNorm layers."""
    objective = frozen_network(store, encoder, device)
    fold_batch_norms(objective.encoder)
    return place(objective, device)
