"""The real examples that a replay method keeps. They lie in its `memory` by task, where `forget` finds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from cl_core.config.buffer import BufferSettings
from cl_core.errors import UserError
from cl_core.text.batch import Batch
from cl_core.text.model.sequences import Encoded, Pair
from cl_core.train.policies import Policy, drawn_slots, policy_of


class Buffer:
    def __init__(self, settings: BufferSettings, memory: dict[str, Any]) -> None:
        self.settings, self._memory = settings, memory
        self.policy: Policy | None = None

    @property
    def _state(self) -> dict[str, Any]:
        """`held` has each task's examples as slot, input and answer."""
        state: dict[str, Any] = self._memory.setdefault("buffer", {"seen": 0, "offered": 0, "held": {}})
        return state

    @property
    def count(self) -> int:
        return sum(map(len, self._state["held"].values()))

    def sample(self, lesson: Any) -> Batch:
        if not self.count:
            raise UserError("the buffer is still empty. Draw from it only once `self.buffer.count` is above 0.")
        return Batch(self.drawn(lesson), lesson.device)

    def drawn(self, lesson: Any) -> list[Encoded]:
        held = {slot: (task, (text, answer)) for task, own in self._state["held"].items() for slot, text, answer in own}
        slots = drawn_slots(lesson, self.settings, self.policy, torch.tensor(sorted(held), dtype=torch.long))
        encode = lesson.method.lm.template.encode
        return [encode(task, [pair], replayed=True)[0] for task, pair in map(held.__getitem__, slots.tolist())]

    def begin_task(self, lesson: Any, passes: int) -> None:
        kind = policy_of(lesson.method, self.settings)
        labels = np.zeros(passes * lesson.size, int)
        self.policy = kind(lesson, self.settings, self.settings.buffer_size, self._state["seen"], labels)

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
