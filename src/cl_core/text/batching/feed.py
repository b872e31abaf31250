"""Draws the examples of each update of a text stage."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from numpy.random import RandomState

from cl_core.text.model.sequences import Encoded


@dataclass
class Feed:
    examples: list[Encoded]
    replayed: list[Encoded]
    """Those that follow each batch, in an update of their own."""
    size: int
    variations: Mapping[str, Callable[[Encoded, RandomState], Encoded]]
    one_task_per_batch: bool
    stream: Callable[[str, int], RandomState]

    def __post_init__(self) -> None:
        self.steps_per_epoch = math.ceil(len(self.examples) / self.size)
        self._order = lru_cache(maxsize=1)(lambda epoch: self.stream("batches", epoch).permutation(len(self.examples)))

    def draw(self, epoch: int, index: int) -> Iterator[tuple[list[Encoded], str]]:
        """Each update's examples, and the name of its loss."""
        step, chosen = epoch * self.steps_per_epoch + index, self._order(epoch)[index * self.size :][: self.size]
        yield self._varied([self.examples[at] for at in chosen], step), ""
        if self.replayed:
            pool = [self.replayed[at] for at in self.stream("replayed batches", step).permutation(len(self.replayed))]
            pool = [item for item in pool if item.task == pool[0].task] if self.one_task_per_batch else pool
            yield self._varied(pool[: self.size], step), "replay"

    def _varied(self, items: list[Encoded], step: int) -> list[Encoded]:
        for purpose, vary in self.variations.items():
            stream = self.stream(purpose, step)
            items = [vary(item, stream) for item in items]
        return items
