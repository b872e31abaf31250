"""Augmented batches for a stage. A GPU augments many at once, and images on the disk are read ahead of their turn."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache

import torch
from torch import Tensor

from cl_core.config.vision import Augmentation, Network
from cl_core.train.seeding import own_stream
from cl_core.train.stage import StepPosition, Update
from cl_core.vision.batching.augment import random_view
from cl_core.vision.batching.images import Images
from cl_core.vision.encoders.encoder_types import encoder_type

BLOCK_PIXELS = 1 << 25
"""Augmenting takes a few hundred launches whatever the count, so a GPU does this much at once: 400 MB of views."""
IMAGES_IN_CACHE = 512


def works_in_blocks(device: str) -> bool:
    return device != "cpu"


def batches_per_block(batch_size: int, network: Network) -> int:
    return max(1, BLOCK_PIXELS // (batch_size * network.image_size**2))


class Feed:
    """`order` gives an epoch's batches of indices. A block follows from its number alone, so resuming is exact."""

    def __init__(
        self,
        images: Images,
        network: Network,
        augmentation: Augmentation,
        order: Callable[[int], list[Tensor]],
        epochs: int,
        stream: tuple[object, ...],
    ) -> None:
        self.images = images.to_augment(augmentation)
        self.network, self.augmentation, self.stream = network, augmentation, stream
        self.order = lru_cache(maxsize=2)(order)
        self.steps_per_epoch, self.batch_size = len(self.order(0)), len(self.order(0)[0])
        self.steps = epochs * self.steps_per_epoch
        self._per_epoch, self._sizes = sum(map(len, self.order(0))), list[int]()
        self.in_blocks = works_in_blocks(images.device)
        self.block_size = batches_per_block(self.batch_size, network) if self.in_blocks else 1
        if encoder_type(network).has_short_steps and not self.in_blocks:
            self.in_blocks, self.block_size = True, max(1, IMAGES_IN_CACHE // self.batch_size)
        self._reader = ThreadPoolExecutor(max_workers=1)
        self._ahead: dict[int, Callable[[], Tensor]] = {}
        self._block = lru_cache(maxsize=1)(self._make_block)

    def draw(self, position: StepPosition) -> Iterator[Update]:
        number, offset = divmod(position.epoch * self.steps_per_epoch + position.index, self.block_size)
        images, labels = self._block(number)[offset]
        yield Update({"images": images, "labels": labels}, is_rare=len(labels) != self.batch_size)

    def place(self, position: StepPosition) -> tuple[int, Tensor]:
        """How many images the earlier steps saw, and this step's indices."""
        seen = position.epoch * self._per_epoch + position.index * self.batch_size
        return seen, self.order(position.epoch)[position.index]

    def draw_with(self, also: Callable[[int, Tensor], dict[str, Tensor]], position: StepPosition) -> Iterator[Update]:
        [update] = self.draw(position)
        more = also(*self.place(position))
        # While a buffer fills, each step has another shape.
        sizes, before = [len(x) for x in more.values()], self._sizes
        self._sizes = sizes
        yield Update({**update.tensors, **more}, variant=tuple(more), is_rare=update.is_rare or sizes != before)

    def _batches(self, number: int) -> list[Tensor]:
        steps = range(number * self.block_size, min(self.steps, (number + 1) * self.block_size))
        return [self.order(step // self.steps_per_epoch)[step % self.steps_per_epoch] for step in steps]

    def _make_block(self, number: int) -> list[tuple[Tensor, Tensor]]:
        batches = self._batches(number)
        indices, sizes = torch.cat(batches), [len(batch) for batch in batches]
        pixels = (self._ahead.pop(number, None) or self.images.ask_for(indices, self._reader))()
        if following := self._batches(number + 1):
            self._ahead = {number + 1: self.images.ask_for(torch.cat(following), self._reader)}
        with own_stream(self.images.device, *self.stream, "block", number) if self.in_blocks else nullcontext():
            views = random_view(pixels, self.network, self.augmentation, self.images.aspects_of(indices))
        return list(zip(views.split(sizes), self.images.labels[indices].split(sizes), strict=True))
