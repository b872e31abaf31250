"""Mixed precision. Only a network's forward pass runs in bf16: weights, losses and stored values stay fp32."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from cl_core.jobs.job import AnyJob
from cl_core.train.cuda_graphs.compiling import compilable


def has_fast_bf16(device: str) -> bool:
    if device != "cpu":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # With AVX2 alone it is emulated, and many times slower than fp32.
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def uses_bf16(job: AnyJob, precision: str) -> bool:
    if precision == "bf16" and not has_fast_bf16(job.device):
        job.warn("this device has no bf16 arithmetic, so `precision: bf16` trained in fp32.")
        return False
    return precision == "bf16"


def autocast(like: Tensor, enabled: bool, keeps_copies: bool | None = None) -> torch.autocast:
    return torch.autocast(like.device.type, torch.bfloat16, enabled=enabled, cache_enabled=keeps_copies)


def speed_up(network: nn.Module, device: str, bf16: bool) -> None:
    """Let a network from one tensor to another run in bf16, and be compiled on a GPU."""
    if bf16 or device != "cpu":
        network.forward = partial(_forward, network.forward, bf16)


@compilable(dynamic=False)
def _forward(forward: Callable[[Tensor], Tensor], bf16: bool, inputs: Tensor) -> Tensor:
    if not bf16:
        return forward(inputs)
    with autocast(inputs, True):
        return forward(inputs).float()
