"""Which examples a replay buffer takes in and hands out. Text and images share these."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from cl_core.config.buffer import BufferSettings


class Policy:
    """Decides which examples a [buffer](plug-ins.md#buffers) stores, and which it returns for replay.

    A buffer has slots with the numbers 0 to `capacity - 1`. Giving an example a slot replaces whatever the slot held.
    Giving it the number `capacity` means that it is not stored.

    cl-core creates a new policy for each task, and again when a job resumes in the middle of a task. So keep any state
    in the method, and not in the policy.
    """

    def __init__(self, lesson: Any, settings: BufferSettings, capacity: int, seen: int, labels: np.ndarray) -> None:
        self.settings = settings
        self.lesson = lesson
        """The lesson of the current task."""
        self.capacity = capacity
        """The number of slots in the buffer."""
        self.labels = labels
        """The labels of the task's examples, in the order in which training meets them, through all epochs. An example
        therefore appears once for each epoch. For text, every label is 0."""
        self.seen = seen
        """The number of examples that earlier tasks offered to the buffer."""

    def offer(self, positions: np.ndarray) -> np.ndarray:
        """Return a slot for each example of the current batch. By default, none of them is stored.

        This is called for every batch. `positions` are the examples' indices in `labels`.
        """
        return np.full(len(positions), self.capacity)

    def sample(self, filled: Tensor, count: int) -> Tensor:
        """Choose up to `count` of the `filled` slots for replay. By default the choice is uniformly random."""
        return any_of(filled, count)

    def end_task(self) -> tuple[np.ndarray, np.ndarray]:
        """Choose examples to store when the task has ended. Returns their indices in `labels`, and their slots."""
        return np.zeros(0, int), np.zeros(0, int)

    def put_forward(self) -> int:
        """What this task adds to `seen`."""
        return len(self.labels)


def any_of(filled: Tensor, count: int) -> Tensor:
    return filled[torch.randperm(len(filled))[:count]]


def reservoir_slots(before: np.ndarray, size: int, stream: np.random.RandomState) -> np.ndarray:
    """For examples that each come after so many others. From `size` on, it is turned away."""
    return np.where(before < size, before, stream.randint(before + 1))


class Reservoir(Policy):
    """Every example so far is equally likely to be held. All slots are drawn in advance, so resuming is exact."""

    def __init__(self, lesson: Any, settings: BufferSettings, capacity: int, seen: int, labels: np.ndarray) -> None:
        super().__init__(lesson, settings, capacity, seen, labels)
        # In the last epoch, so that a task does not replay itself before then, and DER keeps trained logits.
        self.offers = lesson.size if settings.buffer_offers == "once" else len(labels)
        passed_over, labels = np.full(len(labels) - self.offers, capacity), labels[-self.offers :]
        size, first, before = capacity, np.zeros_like(labels), seen + np.arange(len(labels))
        if per_class := getattr(settings, "buffer_per_class", None):
            size, first = per_class, labels * per_class
            for label in np.unique(labels):
                before[labels == label] = np.arange((labels == label).sum())
        drawn = reservoir_slots(before, size, lesson.stream("reservoir"))
        self.slots = np.concatenate([passed_over, np.where(drawn < size, first + drawn, capacity)])

    def offer(self, positions: np.ndarray) -> np.ndarray:
        return self.slots[positions]

    def put_forward(self) -> int:
        return self.offers


class PerTask(Policy):
    """When a task ends, a random share of it enters. Tasks beyond `buffer_tasks` compete as in a reservoir."""

    def put_forward(self) -> int:
        return min(max(1, self.capacity // (self.settings.buffer_tasks or 1)), self.lesson.size)

    def end_task(self) -> tuple[np.ndarray, np.ndarray]:
        stream = self.lesson.stream("buffer")
        positions = stream.permutation(self.lesson.size)[: self.put_forward()]
        return positions, reservoir_slots(self.seen + np.arange(len(positions)), self.capacity, stream).clip(
            max=self.capacity
        )


POLICIES: dict[str, type[Policy]] = {"reservoir": Reservoir, "per_task": PerTask}
