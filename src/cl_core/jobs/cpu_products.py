"""Sends large fp32 matrix products through oneDNN, on the CPUs where torch's usual library is slow.

MKL leaves AVX-512 unused on AMD's processors, so oneDNN is twice as fast there. With AVX2 alone, MKL is the faster.
The choice follows from the processor and not from a timing, so that one machine always rounds in the same way.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

FEWEST_MULTIPLICATIONS = 1 << 22
"""In a smaller product, setting oneDNN up costs more than it saves. It compiles a kernel for each new shape."""


def suits_this_cpu() -> bool:
    cpu = torch.cpu.get_capabilities()
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return has_both and "AMD" in cpu.get("cpu_name", "") and torch.backends.cpu.get_cpu_capability() == "AVX512"


@contextmanager
def fastest_products() -> Iterator[None]:
    if suits_this_cpu() and _agrees_with_plain():
        with through_onednn():
            yield
    else:
        yield


@contextmanager
def through_onednn() -> Iterator[None]:
    """Replace the two kernels behind every linear layer. They lie below autograd, so gradients follow."""
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):
        library.impl("mm", _mm, "CPU")
        library.impl("addmm", _addmm, "CPU")
    try:
        yield
    finally:
        library._destroy()


def _mm(left: Tensor, right: Tensor) -> Tensor:
    if _repays(left, right):
        return _linear(left, right)
    # With `out`, this is another operator, which keeps its own kernel.
    return torch.mm(left, right, out=left.new_empty(0))


def _addmm(bias: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    if _repays(left, right) and (beta, alpha, bias.shape, bias.dtype) == (1, 1, right.shape[1:], left.dtype):
        return _linear(left, right, bias.contiguous())
    return torch.addmm(bias, left, right, beta=beta, alpha=alpha, out=left.new_empty(0))


def _repays(left: Tensor, right: Tensor) -> bool:
    """Operands that do not fit go to the usual kernel, for its error message."""
    return (
        left.dtype == right.dtype == torch.float32
        and left.ndim == right.ndim == 2
        and left.numel() * right.shape[1] >= FEWEST_MULTIPLICATIONS
        and left.shape[1] == right.shape[0]
    )


def _linear(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    # oneDNN is fast only on weights without gaps between their rows or columns.
    weight = right.T if right.is_contiguous() else right.T.contiguous()
    return torch.ops.mkldnn._linear_pointwise(left, weight, bias, "none", [], "")


@cache
def _agrees_with_plain() -> bool:
    """The operator is private to torch, so another release may lack it or change it."""
    left, right = torch.randn(2, 64, 64, generator=torch.Generator().manual_seed(0))
    try:
        return torch.allclose(_linear(left, right, left[0]), left @ right + left[0], atol=1e-4)
    except (AttributeError, RuntimeError):
        return False
