"""Work that spans a large vocabulary, arranged for a CPU.

The C library gives blocks above 32 MB back to the system, and touching new ones took half of a step of GPT-2.
So this works on pieces that fit the cache, and uses again the memory of the few tensors that must be whole.
"""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

FEWEST_TOKENS = 16_000
"""A smaller vocabulary gains nothing."""
WEIGHTS_PER_PIECE = 1 << 20
LOGITS_PER_PIECE = 1 << 19

_spare: dict[int, list[np.ndarray]] = defaultdict(list)
_prepared: ContextVar[dict[object, Sequence[Tensor]]] = ContextVar("prepared")


@contextmanager
def weights_prepared_once() -> Iterator[None]:
    """Passes in this block share one bf16 copy of each weight, and one gradient. No weight may change in it."""
    token = _prepared.set({})
    try:
        # Autocast keeps its copies until its outermost block ends.
        with torch.autocast("cpu", enabled=torch.is_autocast_enabled("cpu")):
            yield
    finally:
        _prepared.reset(token)


def embedding(weight: Tensor, tokens: Tensor) -> Tensor:
    return _Lookup.apply(weight, tokens)


def logits(states: Tensor, weight: Tensor, centre: Tensor | None = None) -> Tensor:
    """`states @ weight.T`. With `centre`, that is first taken from each row, and the product is in bf16."""
    prepared, key = _prepared.get({}), (id(weight), centre is None, torch.is_grad_enabled())
    if key not in prepared:
        pieces = _Split.apply(weight, max(64, WEIGHTS_PER_PIECE // weight.shape[1] // 64 * 64))
        prepared[key] = pieces if centre is None else [(x - centre).bfloat16() for x in pieces]
    states = states if centre is None else states.bfloat16()
    return _Join.apply(-1, *(F.linear(states, x) for x in prepared[key]))


def by_rows(losses: Callable[[Tensor, Tensor], Tensor], logits: Tensor, targets: Tensor) -> Tensor:
    """`losses(logits, targets)`, for a function that treats each row by itself."""
    rows = max(1, LOGITS_PER_PIECE // logits.shape[1])
    return torch.cat([losses(*x) for x in zip(_Split.apply(logits, rows), targets.split(rows), strict=True)])


def _reused(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """An uninitialised tensor, whose memory goes back to `_spare` when the last view of it is gone."""
    size = math.prod(shape) * dtype.itemsize
    if not size:
        return torch.empty(shape, dtype=dtype)
    room = 1 << size.bit_length()
    memory = _spare[room].pop() if _spare[room] else torch.empty(room, dtype=torch.uint8).numpy()
    weakref.finalize(lent := memory[:size], _spare[room].append, memory)
    return torch.from_numpy(lent).view(dtype).view(*shape).detach()


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dim: int, *pieces: Tensor) -> Tensor:
        ctx.dim, ctx.size, shape = dim, pieces[0].shape[dim], list(pieces[0].shape)
        shape[dim] = sum(x.shape[dim] for x in pieces)
        return torch.cat(pieces, dim, out=_reused(shape, pieces[0].dtype))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(x.contiguous() for x in gradient.split(ctx.size, ctx.dim))


class _Split(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, whole: Tensor, rows: int) -> tuple[Tensor, ...]:
        return whole.split(rows)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _Join.apply(0, *gradients), None


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, tokens: Tensor) -> Tensor:
        ctx.save_for_backward(tokens)
        ctx.shape = weight.shape
        return F.embedding(tokens, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        zeros = _reused(ctx.shape, gradient.dtype).zero_()
        return zeros.index_add_(0, ctx.saved_tensors[0].flatten(), gradient.flatten(0, -2)), None
