"""Makes the gradients count that a plug-in's loss writes itself, or stops the job where their meaning is unclear."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cl_core.errors import UserError

HOOK = "`before_update(self, lesson, step)`, where `step.gradient` is ready"


class OwnGradients:
    """An objective's loss still sees the gradients of the step before. They go as soon as it starts on its own."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters, self._compares_values = parameters, False
        self._marks: dict[Tensor, tuple[Tensor, int, Tensor | None] | None] = {}
        self._stale: list[Tensor] = []
        self._in_loss = False
        self._hooks = [x.register_hook(lambda gradient: self._drop_stale()) for x in parameters]
        self._hooks += [x.register_post_accumulate_grad_hook(self._mark) for x in parameters]

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def before_loss(self, is_first: bool, is_eager: bool) -> None:
        # A write through `.data` leaves the version as it was, and only an eager step may read values.
        self._in_loss, self._compares_values = True, is_eager
        self._stale = [x for x in self.parameters if x.grad is not None] if is_first else []
        for parameter in self.parameters:
            self._mark(parameter)

    def after_loss(self, loss: Tensor) -> None:
        self._drop_stale()
        self._in_loss = False
        if loss.requires_grad and any(map(self._is_edited, self.parameters)):
            raise UserError(
                "the loss wrote a parameter's `.grad`, and also returned a loss whose gradient would be added to that. "
                f"Change gradients in the hook {HOOK}, or return the loss detached."
            )

    def _drop_stale(self) -> None:
        stale, self._stale = self._stale, []
        for parameter in (x for x in stale if not self._is_edited(x)):
            parameter.grad = None

    def _mark(self, parameter: Tensor) -> None:
        if self._in_loss:
            own = parameter.grad
            self._marks[parameter] = None if own is None else (own, own._version, self._size(own))

    def _is_edited(self, parameter: Tensor) -> bool:
        own, mark = parameter.grad, self._marks[parameter]
        if own is None or mark is None:
            return own is not None
        size = self._size(own)
        return own is not mark[0] or own._version != mark[1] or (size is not None and bool(size != mark[2]))

    def _size(self, gradient: Tensor) -> Tensor | None:
        return torch.nan_to_num(gradient.detach().sum()) if self._compares_values else None
