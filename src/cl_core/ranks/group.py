"""The ranks of a job, and what they exchange."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from cl_core.files import replacing

PATIENCE = timedelta(hours=12)
"""The job's own watch ends a hang much sooner, and can tell it from a long write."""


class Group:
    """A rank has a process to itself, and so one of these."""

    rank, size, device = 0, 1, "cpu"
    is_writing = False
    _groups: tuple[Any, ...] = ()
    _on_host: Any = None
    """Flags travel apart from tensors, so that agreeing on one does not wait for a GPU."""

    @classmethod
    def join(cls, device: str) -> None:
        """The process was started by torchrun."""
        dist.init_process_group("gloo" if device == "cpu" else "nccl", timeout=PATIENCE)
        cls._on_host = dist.new_group(backend="gloo", timeout=PATIENCE)
        cls._groups = dist.group.WORLD, cls._on_host
        cls.rank, cls.size, cls.device = dist.get_rank(), dist.get_world_size(), device

    @classmethod
    def leave(cls) -> None:
        cls._groups = ()
        dist.destroy_process_group()

    @classmethod
    def exchanges(cls) -> int:
        """How many this rank has entered, FSDP's included."""
        return sum(group._get_sequence_number_for_group() for group in cls._groups)


def largest(values: Sequence[float]) -> list[float]:
    """Of each value, over the ranks."""
    if Group.size == 1:
        return list(values)
    dist.all_reduce(found := torch.tensor(values, dtype=torch.float64), dist.ReduceOp.MAX, Group._on_host)
    return found.tolist()


def total(value: float) -> float:
    if Group.size > 1:
        dist.all_reduce(found := torch.tensor(value, dtype=torch.float64), group=Group._on_host)
    return float(found) if Group.size > 1 else value


def on_any_rank(*flags: bool) -> list[bool]:
    return list(map(bool, largest(flags)))


def wait_for_all() -> None:
    on_any_rank(False)


@contextmanager
def writing() -> Iterator[None]:
    """The other ranks may wait for this for as long as it takes."""
    Group.is_writing = True
    try:
        yield
    finally:
        Group.is_writing = False


@contextmanager
def replacing_once(path: Path) -> Iterator[Path]:
    """For `save_tensors`, which only the first rank carries out. No rank reads the file while it changes."""
    wait_for_all()
    if Group.rank:
        yield path
    else:
        with replacing(path) as temporary:
            yield temporary
    wait_for_all()


def summed(tensor: Tensor) -> Tensor:
    """Over the ranks. It can be differentiated any number of times."""
    return _Sum.apply(tensor)


def with_averaged_gradient(tensor: Tensor) -> Tensor:
    """For a tensor that is the same on all ranks."""
    return _AveragedGradient.apply(tensor) if tensor.requires_grad else tensor


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        dist.all_reduce(total := tensor.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return summed(gradient)


class _AveragedGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        return tensor.view_as(tensor)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return summed(gradient) / Group.size
