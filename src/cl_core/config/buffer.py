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
    buffer_offers: Literal["once", "every_epoch"] = "every_epoch"
    """`once` offers each example to a reservoir in the last epoch. `every_epoch` is Mammoth's way, which holds copies
    and favours a task with more epochs. The recipes set `once`, except for methods under Mammoth's schedules."""
    buffer_tasks: PositiveInt | None = None
    """The number of shares under `per_task`. Null takes the number of tasks in the order."""

    @property
    def shown(self) -> str:
        return str(self.buffer_size)

    def for_step(self, tasks: int, epochs: int) -> Self:
        """In an order of so many `tasks`. `buffer_offers` stays out of the key where it changes nothing."""
        known: dict[str, object] = {}
        if self.buffer_policy == "per_task":
            known["buffer_tasks"] = self.buffer_tasks or tasks
        if self.buffer_policy == "per_task" or epochs == 1:
            known["buffer_offers"] = "every_epoch"
        return self.model_copy(update=known)
