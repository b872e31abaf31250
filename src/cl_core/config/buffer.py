"""The settings of a replay buffer, for text and images."""

from typing import Literal, Self

from pydantic import PositiveInt

from cl_core.config.base import Settings


class BufferSettings(Settings):
    """The buffer in which a replay method stores real examples of old tasks."""

    group = "buffer"

    buffer_size: PositiveInt = 2000
    """The number of examples that the buffer holds, for all tasks together."""
    replay_batch_size: PositiveInt | None = None
    """The number of examples that are drawn from the buffer at a time. Null means `batch_size`."""
    buffer_policy: Literal["reservoir", "per_task"] = "reservoir"
    """How the buffer is filled. `reservoir` uses reservoir sampling during training, so every example so far is equally
    likely to be held. `per_task` gives each task an equal part of the buffer, and fills it when the task ends."""
    buffer_offers: Literal["once", "every_epoch"] = "every_epoch"
    """How often each example is offered to a reservoir. `once` offers it only in its task's last epoch. `every_epoch`
    does as the Mammoth library does, which can store duplicates and favours tasks with more epochs. The recipes set
    `once`, except for methods that follow Mammoth's schedules."""
    buffer_tasks: PositiveInt | None = None
    """The number of equal parts that `per_task` divides the buffer into. Null means the number of tasks in the
    order."""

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
