"""The real examples that a replay method keeps. They lie in its `memory` by task, where `forget` finds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cl_core.config.buffer import BufferSettings
from cl_core.text.batch import Batch
from cl_core.text.model.sequences import Encoded, Pair
from cl_core.train.buffer import ReplayBuffer


class Buffer(ReplayBuffer):
    def __init__(self, settings: BufferSettings, memory: dict[str, Any]) -> None:
        self.settings, self._memory = settings, memory

    @property
    def _state(self) -> dict[str, Any]:
        """`held` has each task's examples as slot, input and answer."""
        state: dict[str, Any] = self._memory.setdefault("buffer", {"seen": 0, "offered": 0, "held": {}})
        return state

    def filled(self) -> Tensor:
        return torch.tensor(
            sorted(slot for own in self._state["held"].values() for slot, _, _ in own), dtype=torch.long
        )

    def batch_of(self, lesson: Any, slots: Tensor) -> Batch:
        return Batch(self.examples_in(lesson, slots), lesson.device)

    def examples_in(self, lesson: Any, slots: Tensor) -> list[Encoded]:
        held = {slot: (task, (text, answer)) for task, own in self._state["held"].items() for slot, text, answer in own}
        encode = lesson.method.lm.template.encode
        return [encode(task, [pair], replayed=True)[0] for task, pair in map(held.__getitem__, slots.tolist())]

    def drawn(self, lesson: Any) -> list[Encoded]:
        return self.examples_in(lesson, self.chosen(lesson, self.filled()))

    def begin_task(self, lesson: Any, passes: int) -> None:
        labels = np.zeros(passes * lesson.size, int)
        self.start_filling(lesson, lesson.method, self.settings.buffer_size, self._state["seen"], labels)

    def offer(self, task: str, pairs: Sequence[Pair]) -> None:
        assert self.policy
        first, self._state["offered"] = self._state["offered"], self._state["offered"] + len(pairs)
        self._put(task, pairs, self.policy.offer(np.arange(first, first + len(pairs))))

    def end_task(self, task: str, pairs: Sequence[Pair]) -> None:
        assert self.policy
        positions, slots = self.policy.end_task()
        self._put(task, [pairs[at % len(pairs)] for at in positions], slots)
        self._state.update(seen=self._state["seen"] + self.policy.put_forward(), offered=0)

    def _put(self, task: str, pairs: Sequence[Pair], slots: np.ndarray) -> None:
        new = {slot: pair for slot, pair in zip(slots.tolist(), pairs, strict=True) if slot < self.settings.buffer_size}
        if new:
            held = {name: [x for x in own if x[0] not in new] for name, own in self._state["held"].items()}
            self._state["held"] = held | {task: [*held.get(task, ()), *([slot, *pair] for slot, pair in new.items())]}
