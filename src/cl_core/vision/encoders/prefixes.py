"""Prefix tuning: further keys and values for the attention of a transformer's first blocks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from cl_core.errors import UserError
from cl_core.ranks import passes
from cl_core.vision.encoders.tuning import token_size


class PrefixTuned(nn.Module):
    """A frozen transformer runs twice: as it is, and then with the prefixes that those first features choose."""

    def __init__(self, frozen: nn.Module) -> None:
        super().__init__()
        self.frozen, self.width = frozen.requires_grad_(False), token_size(frozen)

    def prefixes(self, query: Tensor) -> Sequence[Tensor]:
        """For each of the first blocks, as images x 2 x length x width, with the keys before the values."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        return self.with_query(images)[0]

    def with_query(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            query = self.frozen(images).float()
        return passes.in_shares(self.frozen, partial(_prefixed, self.frozen), images, *self.prefixes(query)), query


def _prefixed(encoder: nn.Module, images: Tensor, *prefixes: Tensor) -> Tensor:
    with passes.setting(is_dividing=False), _Prefixing(prefixes) as prefixing:
        features = encoder(images)
    if prefixing.left:
        raise UserError(
            f"this method adds keys and values to the attention of {len(prefixes)} blocks, and only "
            f"{len(prefixes) - len(prefixing.left)} of the encoder's can take them. Choose a ViT of timm or of "
            "transformers, or fewer blocks."
        )
    return features


class _Prefixing(TorchFunctionMode):
    """Each library lays its attention out in its own way, and all of them end in this one function."""

    def __init__(self, prefixes: Sequence[Tensor]) -> None:
        super().__init__()
        self.left = list(prefixes)

    def __torch_function__(self, function: Callable[..., Any], types: Any, given: Any = (), named: Any = None) -> Any:
        if function is F.scaled_dot_product_attention and self.left:
            query, *own = given[:3]
            by_head = self.left.pop(0).unflatten(3, (query.shape[1], -1)).transpose(2, 3).unbind(dim=1)
            keys, values = (torch.cat([x.to(y.dtype), y], dim=2) for x, y in zip(by_head, own, strict=True))
            given = query, keys, values, *given[3:]
        return function(*given, **named or {})
