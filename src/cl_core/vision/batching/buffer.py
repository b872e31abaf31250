"""The real images that a replay method keeps, and herding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Exemplars
from cl_core.train.buffer import ReplayBuffer
from cl_core.vision.batching.augment import random_view

EMPTY = -1


class Drawn(NamedTuple):
    images: Tensor
    """Augmented as the task's own are."""
    labels: Tensor
    slots: Tensor


class Buffer(ReplayBuffer, nn.Module):
    """Slots for unaugmented images. One more follows them, which takes the images that are turned away.

    It is stored in a file of its own, so `cl-core forget` can delete it and leave the model whole.
    """

    settings: Exemplars
    pixels: Tensor
    labels: Tensor
    logits: Tensor
    """As the network gave them when the image came in. A growing head has a last column for unmet classes."""
    seen: Tensor
    """How many images the finished tasks have offered."""

    def __init__(self, settings: Exemplars, side: int, channels: int = 3, fixed_outputs: int = 0) -> None:
        super().__init__()
        self.settings, self.classes, self.grows = settings, 0, not fixed_outputs
        self.register_buffer("pixels", torch.zeros(1, channels, side, side, dtype=torch.uint8))
        self.register_buffer("labels", torch.full((1,), EMPTY))
        self.register_buffer("logits", torch.zeros(1, fixed_outputs or 1))
        self.register_buffer("seen", torch.tensor(0))

    @property
    def capacity(self) -> int:
        return len(self.labels) - 1

    def add_classes(self, count: int) -> None:
        self.classes += count
        more = self.settings.capacity(self.classes) - self.capacity
        self.labels = F.pad(self.labels[:-1], (0, more + 1), value=EMPTY)
        self.pixels = F.pad(self.pixels, (0, 0, 0, 0, 0, 0, 0, more))
        self.logits = F.pad(
            torch.cat([self.logits, self.logits[:, -1:].expand(-1, count * self.grows)], dim=1), (0, 0, 0, more)
        )

    def filled(self) -> Tensor:
        return (self.labels[:-1] != EMPTY).nonzero()[:, 0].cpu()

    def contents(self) -> tuple[Tensor, Tensor]:
        """The pixels and labels of the slots that are filled."""
        filled = self.filled()
        return self.pixels[filled], self.labels[filled]

    def batch_of(self, lesson: Any, slots: Tensor) -> Drawn:
        slots = slots.to(self.labels.device)
        return Drawn(self.views(lesson, slots), self.labels[slots], slots)

    def chosen(self, lesson: Any, filled: Tensor) -> Tensor:
        # BatchNorm needs two images.
        return super().chosen(lesson, filled.repeat(2) if len(filled) == 1 else filled)

    def views(self, lesson: Any, slots: Tensor) -> Tensor:
        return random_view(self.pixels.index_select(0, slots), lesson.objective.network, lesson.augmentation)

    def counts(self) -> list[int]:
        return torch.bincount(self.contents()[1], minlength=self.classes).tolist()

    def replace_with(self, pixels: Tensor, labels: Tensor) -> None:
        self.clear(slice(None))
        self.pixels[: len(labels)], self.labels[: len(labels)] = pixels, labels

    def clear(self, slots: slice) -> None:
        self.pixels[slots], self.labels[slots], self.logits[slots] = 0, EMPTY, 0

    def rebalance(self, by_class: Sequence[Tensor]) -> None:
        """Keep equally many of each class. `by_class` has the pixels of the newest classes, the best first."""
        (pixels, labels), old = self.contents(), self.classes - len(by_class)
        kept = [x[: self.capacity // self.classes] for x in (*(pixels[labels == n] for n in range(old)), *by_class)]
        counts = torch.tensor([len(x) for x in kept])
        self.replace_with(torch.cat(kept), torch.arange(self.classes).repeat_interleave(counts))


def herd(features: Tensor, count: int) -> Tensor:
    """One at a time, the row that brings the mean of the chosen ones nearest to the mean of all."""
    target, total, chosen = features.mean(dim=0), torch.zeros_like(features[0]), list[int]()
    for number in range(1, min(count, len(features)) + 1):
        errors = ((total + features) / number - target).norm(dim=1)
        errors[chosen] = torch.inf
        chosen.append(int(errors.argmin()))
        total += features[chosen[-1]]
    return torch.tensor(chosen, dtype=torch.long)
