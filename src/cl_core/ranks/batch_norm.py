"""BatchNorm over the rows of all ranks. torch's SyncBatchNorm has no kernels for a CPU, and misses timm's layers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from cl_core.ranks.group import Group, summed


def moments_of_all(mean: Tensor, variance: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """From the moments of a `share` of the rows."""
    own = torch.stack([mean, variance, torch.full_like(mean, share)])[None]
    means, variances, shares = summed(F.pad(own, (0, 0, 0, 0, Group.rank, Group.size - 1 - Group.rank))).unbind(dim=1)
    mean = (shares * means).sum(dim=0)
    return mean, (shares * (variances + (means - mean).square())).sum(dim=0)


class WholeBatchNorm(TorchFunctionMode):
    def __init__(self, own_rows: int, all_rows: int) -> None:
        super().__init__()
        self.share = own_rows / all_rows

    def __torch_function__(self, function: Callable[..., Any], types: Any, given: Any = (), named: Any = None) -> Any:
        return (self._batch_norm if function is F.batch_norm else function)(*given, **named or {})

    def _batch_norm(
        self,
        input: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Tensor:
        if not training:
            return F.batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
        values = input.to(torch.promote_types(input.dtype, torch.float32))
        variance, mean = torch.var_mean(values, dim=[0, *range(2, input.ndim)], correction=0)
        mean, variance = moments_of_all(mean, variance, self.share)
        if running_mean is not None and running_var is not None:
            count = round(input.numel() / len(mean) / self.share)
            running_mean.lerp_(mean.detach(), momentum)
            running_var.lerp_(variance.detach() * count / (count - 1), momentum)
        shape = (-1, *[1] * (input.ndim - 2))
        scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
        normalised = (values - mean.view(shape)) * scale.view(shape)
        return (normalised if bias is None else normalised + bias.view(shape)).to(input.dtype)
