"""Pretrained weights that checkpoints leave out. A weight is left out only while it equals its source."""

import hashlib
from collections.abc import Collection, Iterator

import torch
from torch import Tensor, nn

from cl_core.ranks.shards import is_sharded, whole

UNSTORED, SOURCES = "cl_core_unstored", "cl_core_sources"
"""Attributes of a layer: the names of its parameters that may be left out, and their checksums as they were loaded."""


def checksum(tensor: Tensor) -> bytes:
    return hashlib.sha256(whole(tensor.detach()).cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data).digest()


def leave_unstored(layer: nn.Module) -> None:
    """Keep a layer's own parameters out of checkpoints. They come back when it is built."""
    vars(layer)[UNSTORED] = {name for name, _ in layer.named_parameters(recurse=False)}


def note_sources(module: nn.Module) -> None:
    """Call it before a plug-in gets the module. Shipped methods change no frozen weight, and are spared the time."""
    checksums = {id(x): checksum(x) for x in module.parameters()}
    for layer in module.modules():
        vars(layer)[SOURCES] = {name: checksums[id(x)] for name, x in layer.named_parameters(recurse=False)}


def unstored(module: nn.Module) -> dict[str, Tensor]:
    """Those that are marked, and still equal their source."""
    return {path: layer.get_parameter(name) for path, layer, name in _marked(module) if _is_unchanged(layer, name)}


def marked(module: nn.Module) -> dict[str, Tensor]:
    return {path: layer.get_parameter(name) for path, layer, name in _marked(module)}


def changed_weights(module: nn.Module, among: Collection[str] | None = None) -> list[str]:
    """Those that are marked, and no longer equal their source."""
    asked = (x for x in _marked(module) if among is None or x[0] in among)
    return [path for path, layer, name in asked if not _is_unchanged(layer, name)]


def share_unstored(module: nn.Module, source: nn.Module) -> None:
    """Let `module` use the very tensors that `source` has for these, so that a device holds them once."""
    theirs = {path: x for path, x in unstored(source).items() if not x.requires_grad and not is_sharded(x)}
    for path, layer, name in list(_marked(module)):
        if path in theirs and _is_unchanged(layer, name):
            setattr(layer, name, theirs[path])


def shared_weights(module: nn.Module, other: nn.Module) -> set[str]:
    theirs = set(other.parameters())
    return {path for path, weight in marked(module).items() if weight in theirs}


def _marked(module: nn.Module) -> Iterator[tuple[str, nn.Module, str]]:
    for path, layer in module.named_modules():
        for name, _ in layer.named_parameters(recurse=False):
            if name in vars(layer).get(UNSTORED, ()):
                yield f"{path}.{name}".lstrip("."), layer, name


def _is_unchanged(layer: nn.Module, name: str) -> bool:
    sources = vars(layer).get(SOURCES)
    return sources is None or sources.get(name) == checksum(layer.get_parameter(name))
