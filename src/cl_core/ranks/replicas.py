"""Keeps equal the weights of which every rank has a whole copy."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
import torch.distributed as dist
from torch import Tensor

from cl_core.errors import UserError
from cl_core.ranks import passes
from cl_core.ranks.group import Group, largest, on_any_rank, summed
from cl_core.ranks.shards import is_sharded

NUMBERS_PER_EXCHANGE = 1 << 24


class Replicas:
    """The loop's own gradients are averaged once for each update. Any other backward pass averages its own at once."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters = [x for x in parameters if not is_sharded(x)] if Group.size > 1 else []
        self._is_deferred = False

    @contextmanager
    def training(self) -> Iterator[None]:
        with ExitStack() as hooks, passes.setting(needs_stage=False):
            for parameter in self.parameters:
                hooks.enter_context(parameter.register_hook(self._averaged))
            yield
        self._check_equal()

    def backward(self, loss: Tensor) -> None:
        """`average` must follow."""
        self._is_deferred = True
        loss.backward()
        self._is_deferred = False

    def average(self) -> None:
        if not self.parameters:
            return
        # An expert of a mixture, say, may have been reached by the rows of some ranks only.
        is_reached = on_any_rank(*(x.grad is not None for x in self.parameters))
        waiting: list[Tensor] = []
        for parameter in (x for x, reached in zip(self.parameters, is_reached, strict=True) if reached):
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            waiting.append(parameter.grad)
            if sum(x.numel() for x in waiting) >= NUMBERS_PER_EXCHANGE:
                _average(waiting)
                waiting = []
        _average(waiting)

    def _averaged(self, gradient: Tensor) -> Tensor:
        return gradient if self._is_deferred else summed(gradient) / Group.size

    def _check_equal(self) -> None:
        sizes = [float(x.detach().double().square().sum()) for x in self.parameters]
        if any(on_any_rank(any(own < most * (1 - 1e-6) for own, most in zip(sizes, largest(sizes), strict=True)))):
            raise UserError(
                "the ranks have ended with different weights, so the method used something that differs between "
                "them, such as the time or an unseeded generator. Seed it from `lesson.stream`."
            )


def _average(gradients: Sequence[Tensor]) -> None:
    if gradients:
        dist.all_reduce(flat := torch.cat([x.detach().reshape(-1) for x in gradients]))
        for gradient, part in zip(gradients, flat.div_(Group.size).split([x.numel() for x in gradients]), strict=True):
            gradient.detach().copy_(part.view(gradient.shape))
