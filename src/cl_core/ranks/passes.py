"""Divides a pass through a network among the ranks, by rows.

Each rank then holds the outputs of all rows. A true gradient is the mean of the ranks' gradients.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cl_core.files import digest
from cl_core.ranks.batch_norm import WholeBatchNorm, moments_of_all
from cl_core.ranks.group import Group, summed, with_averaged_gradient

ROW_BY_ROW = ("cl_core", "torch", "torchvision", "transformers", "timm", "peft")
"""The layers and hooks of these packages are known to need no other rows, apart from BatchNorm."""


class Passes:
    """The state of this process."""

    is_dividing = True
    has_plugins = False
    needs_stage = False
    """The step trains, and only a stage of training averages the gradients of weights."""
    divided = 0
    share: tuple[int, int] | None = None
    """During a divided pass, the number of this rank's rows and of all."""
    _under_seed: ClassVar = Counter[int]()


@contextmanager
def setting(**values: Any) -> Iterator[None]:
    before = {name: getattr(Passes, name) for name in values}
    try:
        for name, value in values.items():
            setattr(Passes, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(Passes, name, value)


def is_divided(network: nn.Module, rows: int) -> bool:
    """If not, every rank takes all rows, which gives the same result."""
    if Group.size == 1 or rows < Group.size or Passes.share or not Passes.is_dividing:
        return False
    if Passes.needs_stage and torch.is_grad_enabled():
        return False
    return not Passes.has_plugins or all(map(_is_known, network.modules()))


def _is_known(layer: nn.Module) -> bool:
    code = (type(layer), layer.forward, *layer._forward_pre_hooks.values(), *layer._forward_hooks.values())
    return all(str(getattr(x, "func", x).__module__).partition(".")[0] in ROW_BY_ROW for x in code)


@contextmanager
def own_rows(network: nn.Module, count: int) -> Iterator[slice]:
    """For a pass that `is_divided`."""
    rows = slice(count * Group.rank // Group.size, count * (Group.rank + 1) // Group.size)
    seed, share = torch.initial_seed(), (rows.stop - rows.start, count)
    Passes.divided += 1
    Passes._under_seed[seed] += 1
    has_statistics = any(hasattr(layer, "track_running_stats") for layer in network.modules())
    # Dropout draws from a stream of its own, so the streams that all ranks share stay in step.
    with torch.random.fork_rng(devices=[] if Group.device == "cpu" else [Group.device]), setting(share=share):
        torch.manual_seed(int(digest([seed, Passes._under_seed[seed], Group.rank])[:15], 16))
        with WholeBatchNorm(*share) if has_statistics else nullcontext():
            yield rows


def taken(tensor: Tensor, rows: slice) -> Tensor:
    return with_averaged_gradient(tensor)[rows]


def joined(own: Tensor, first: int, count: int) -> Tensor:
    """All `count` rows, of which this rank has those from `first` on."""
    return summed(F.pad(own, (0, 0) * (own.ndim - 1) + (first, count - first - len(own))))


def in_shares(network: nn.Module, function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """`function(*tensors)`, where that runs `network` and gives a row for each row of the tensors."""
    if not is_divided(network, count := len(tensors[0])):
        return function(*tensors)
    with own_rows(network, count) as rows:
        own = function(*(taken(x, rows) for x in tensors))
    return joined(own, rows.start, count)


def divide_passes(network: nn.Module) -> None:
    """For a network from one tensor to another."""
    if Group.size > 1:
        network.forward = partial(_forward, network, network.forward)


def _forward(network: nn.Module, forward: Callable[..., Tensor], inputs: Tensor, *more: Any, **options: Any) -> Tensor:
    return forward(inputs, *more, **options) if more or options else in_shares(network, forward, inputs)


def batch_moments(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """Of the whole batch, from those of the rows that a hook sees."""
    return moments_of_all(mean, variance, Passes.share[0] / Passes.share[1]) if Passes.share else (mean, variance)
