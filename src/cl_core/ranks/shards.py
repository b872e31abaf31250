"""Tensors of which each rank holds some rows, for code that must also serve whole ones."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from cl_core.ranks.group import Group


def is_sharded(tensor: Tensor) -> bool:
    # Importing the type would cost every job on one device half a second.
    return hasattr(tensor, "device_mesh")


def whole(tensor: Any) -> Tensor:
    """Every rank must ask for it."""
    return tensor.full_tensor() if is_sharded(tensor) else tensor


def own_part(tensor: Any) -> Tensor:
    return tensor.to_local() if is_sharded(tensor) else tensor


def sharded_like(model: Any, tensor: Tensor) -> Tensor:
    """Of a whole tensor, which every rank has, the rows that it has of `model`."""
    return tensor if is_sharded(tensor) or not is_sharded(model) else own_shard(tensor, model.device_mesh)


def own_shard(tensor: Tensor, mesh: Any) -> Tensor:
    """The other rows are not read, so those of a mapped file never reach memory."""
    from torch.distributed.tensor import DTensor, Shard

    size = -(-len(tensor) // Group.size)
    own = tensor.detach()[Group.rank * size :][:size].to(Group.device, copy=True)
    return DTensor.from_local(own, mesh, [Shard(0)], shape=tensor.shape, stride=tensor.stride())


def mixing(tensors: Sequence[Tensor]) -> AbstractContextManager[None]:
    """Inside the block, one operation may take both sharded and whole ones."""
    if Group.size == 1 or not any(map(is_sharded, tensors)):
        return nullcontext()
    from torch.distributed.tensor.experimental import implicit_replication

    return implicit_replication()


def clip_gradients(parameters: Sequence[Tensor], most: float) -> None:
    if Group.size == 1:
        nn.utils.clip_grad_norm_(parameters, most, foreach=True)
        return
    gradients = [x.grad for x in parameters if x.grad is not None]
    kinds = ([x for x in gradients if is_sharded(x) == kind] for kind in (True, False))
    norm = torch.stack([whole(nn.utils.get_total_norm(own)).to(Group.device) for own in kinds]).norm()
    torch._foreach_mul_([own_part(x.detach()) for x in gradients], (most / (norm + 1e-6)).clamp(max=1))
