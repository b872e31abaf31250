"""The settings of a replay buffer, for text and images."""

from typing import Literal, Self

from pydantic import PositiveInt

from cl_core.config.base import Settings


class BufferSettings(Settings):
    """The buffer of real examples that a replay method keeps."""

    group = "buffer"

    buffer_size: PositiveInt = 2000
    """Examples in all."""
    replay_batch_size: PositiveInt | None = None
    """How many of them one draw takes. Null takes `batch_size`."""
    buffer_policy: Literal["reservoir", "per_task"] = "reservoir"
    """A `reservoir` fills step by step, and is as likely to hold any example so far. `per_task` takes an equal share of
    each task as it ends."""
    buffer_tasks: PositiveInt | None = None
    """The number of shares under `per_task`. Null takes the number of tasks in the order."""

    @property
    def shown(self) -> str:
        return str(self.buffer_size)

    def for_order(self, tasks: int) -> Self:
        is_open = self.buffer_policy == "per_task" and not self.buffer_tasks
        return self.model_copy(update={"buffer_tasks": tasks}) if is_open else self
