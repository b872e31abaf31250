"""The real examples that a replay method keeps. A family says only how its examples are held."""

from typing import Any

import numpy as np
from torch import Tensor

from cl_core.config.buffer import BufferSettings
from cl_core.errors import UserError
from cl_core.train.policies import POLICIES, Policy, any_of


class ReplayBuffer:
    settings: BufferSettings
    policy: Policy | None = None
    """There is one only while the buffer is being filled."""

    def filled(self) -> Tensor:
        """The slots that hold an example, on the host."""
        raise NotImplementedError

    def batch_of(self, lesson: Any, slots: Tensor) -> Any:
        raise NotImplementedError

    @property
    def count(self) -> int:
        return len(self.filled())

    def sample(self, lesson: Any) -> Any:
        """One draw of `replay_batch_size`. It reads the buffer on the host, so it suits a hook, or an eager loss."""
        if not len(filled := self.filled()):
            raise UserError(
                "the buffer is still empty. Draw from it only once `self.buffer.count` is above 0. A method with a "
                "`learn` of its own fills it by calling `super().learn(lesson)`."
            )
        return self.batch_of(lesson, self.chosen(lesson, filled))

    def chosen(self, lesson: Any, filled: Tensor) -> Tensor:
        count = self.settings.replay_batch_size or lesson.settings.batch_size
        return (self.policy.sample if self.policy else any_of)(filled, count)

    def start_filling(self, lesson: Any, learner: object, capacity: int, seen: int, labels: np.ndarray) -> Policy:
        kind: type[Policy] = getattr(type(learner), "policy", POLICIES[self.settings.buffer_policy])
        self.policy = kind(lesson, self.settings, capacity, seen, labels)
        return self.policy
