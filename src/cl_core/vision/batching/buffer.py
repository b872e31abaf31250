"""The real images that a replay method keeps, and two ways to choose them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.config.vision import Exemplars

EMPTY = -1


class Buffer(nn.Module):
    """Slots for unaugmented images. One more follows them, which takes the images that are turned away.

    It is stored in a file of its own, so `cl-core forget` can delete it and leave the model whole.
    """

    pixels: Tensor
    labels: Tensor
    logits: Tensor
    """As the network gave them when the image came in. The last column is for all classes that it had not met."""
    seen: Tensor
    """How many images the finished tasks have offered."""

    def __init__(self, settings: Exemplars, side: int) -> None:
        super().__init__()
        self.settings, self.classes = settings, 0
        self.register_buffer("pixels", torch.zeros(1, 3, side, side, dtype=torch.uint8))
        self.register_buffer("labels", torch.full((1,), EMPTY))
        self.register_buffer("logits", torch.zeros(1, 1))
        self.register_buffer("seen", torch.tensor(0))

    @property
    def capacity(self) -> int:
        return len(self.labels) - 1

    def add_classes(self, count: int) -> None:
        self.classes += count
        more = self.settings.capacity(self.classes) - self.capacity
        self.labels = F.pad(self.labels[:-1], (0, more + 1), value=EMPTY)
        self.pixels = F.pad(self.pixels, (0, 0, 0, 0, 0, 0, 0, more))
        self.logits = F.pad(torch.cat([self.logits, self.logits[:, -1:].expand(-1, count)], dim=1), (0, 0, 0, more))

    def contents(self) -> tuple[Tensor, Tensor]:
        """The pixels and labels of the slots that are filled."""
        filled = (self.labels[:-1] != EMPTY).nonzero()[:, 0]
        return self.pixels[filled], self.labels[filled]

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

    def reservoir_slots(self, labels: np.ndarray, stream: np.random.RandomState) -> np.ndarray:
        """The slot that each of a task's stream of images takes. Every image so far is equally likely to be held."""
        size = self.settings.buffer_per_class or self.capacity
        first, before = np.zeros_like(labels), int(self.seen) + np.arange(len(labels))
        if self.settings.buffer_per_class:
            first = labels * size
            for label in np.unique(labels):
                before[labels == label] = np.arange((labels == label).sum())
        drawn = np.where(before < size, before, stream.randint(before + 1))
        return np.where(drawn < size, first + drawn, self.capacity)


def herd(features: Tensor, count: int) -> Tensor:
    """One at a time, the row that brings the mean of the chosen ones nearest to the mean of all."""
    target, total, chosen = features.mean(dim=0), torch.zeros_like(features[0]), list[int]()
    for number in range(1, min(count, len(features)) + 1):
        errors = ((total + features) / number - target).norm(dim=1)
        errors[chosen] = torch.inf
        chosen.append(int(errors.argmin()))
        total += features[chosen[-1]]
    return torch.tensor(chosen, dtype=torch.long)
