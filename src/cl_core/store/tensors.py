"""Stored tensors. They are safetensors files, never pickles."""

import json
from collections import deque
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from cl_core.errors import UserError
from cl_core.ranks.group import Group, writing
from cl_core.ranks.shards import is_sharded, sharded_like, whole
from cl_core.store.frozen import marked, unstored
from cl_core.store.records import RECORD, checked
from cl_core.store.steps import WEIGHTS

TENSOR_FORMAT = "1"
"""It is part of every file, so raising it would change their checksums."""
TYPE_NAMES = {
    torch.int64: "I64",
    torch.float64: "F64",
    torch.float32: "F32",
    torch.int32: "I32",
    torch.bfloat16: "BF16",
    torch.float16: "F16",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}
"""In the order in which the format lays them out."""


def save_tensors(path: Path, tensors: Mapping[str, Tensor], note: str = "") -> None:
    """Every rank calls it, and the first one writes."""
    # One entry only, unless there is a note: several are written in no fixed order, which would change the checksum.
    metadata = {"cl_core": TENSOR_FORMAT} | ({"note": note} if note else {})
    if any(map(is_sharded, tensors.values())):
        _save_one_by_one(path, tensors, metadata)
    elif not Group.rank:
        with writing():
            _save_at_once(path, tensors, metadata)


def _save_at_once(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    own, storages = {}, set()
    for name, tensor in ((name, x.detach().cpu().contiguous()) for name, x in tensors.items()):
        # The format refuses two tensors in one piece of memory, as a plug-in's views are.
        own[name] = tensor.clone() if (storage := tensor.untyped_storage().data_ptr()) in storages else tensor
        storages.add(storage)
    save_file(own, path, metadata)


def _save_one_by_one(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    """The same bytes. The library would need all the tensors in one process's memory."""
    names = sorted(tensors, key=lambda name: (list(TYPE_NAMES).index(tensors[name].dtype), name))
    entries, end = dict[str, object](__metadata__=metadata), 0
    for name, x in ((name, tensors[name]) for name in names):
        offsets = [end, end := end + x.numel() * x.element_size()]
        entries[name] = {"dtype": TYPE_NAMES[x.dtype], "shape": list(x.shape), "data_offsets": offsets}
    header = json.dumps(entries, separators=(",", ":"), ensure_ascii=False).encode()
    header += b" " * (-len(header) % 8)
    gathered = (whole(tensors[name].detach()) for name in names)
    if Group.rank:
        deque(gathered, maxlen=0)
        return
    with writing(), path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for tensor in gathered:
            file.write(tensor.cpu().reshape(-1).view(torch.uint8).numpy().data)


def load_tensors(path: Path, device: str = "cpu") -> dict[str, Tensor]:
    """A finished step's file is checked first."""
    is_stored = (path.parent / RECORD).exists() or not path.exists()
    return load_file(checked(path.parent, path.name) if is_stored else path, device=device)


def state_of(module: nn.Module) -> dict[str, Tensor]:
    left_out = _aliases(module).keys() | unstored(module).keys()
    return {name: tensor for name, tensor in module.state_dict().items() if name not in left_out}


def restore_state(module: nn.Module, tensors: dict[str, Tensor]) -> None:
    shards = {name: x for name, x in module.named_parameters() if is_sharded(x) and name in tensors}
    for name, weight in shards.items():
        weight.detach().copy_(sharded_like(weight, tensors[name]))
    tensors = marked(module) | tensors | shards
    _fit_buffers(module, tensors)
    found = module.load_state_dict(tensors | {alias: tensors[x] for alias, x in _aliases(module).items()}, strict=False)
    if odd := next(iter([*found.unexpected_keys, *found.missing_keys]), None):
        raise UserError(
            f"{type(module).__name__} had {'' if odd in tensors else 'no '}`{odd}` when it was stored, and "
            "differs in that when it is built again. Make its modules and parameters in `__init__` or `add_task`."
        )


def _fit_buffers(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """A buffer takes the shape and the type that it was stored with."""
    device = next((x.device for x in module.parameters()), None)
    for path, part in module.named_modules():
        for name, own in part._buffers.items():
            stored = tensors.get(f"{path}.{name}".lstrip("."))
            if stored is not None and (own is None or (own.shape, own.dtype) != (stored.shape, stored.dtype)):
                part._buffers[name] = torch.empty_like(stored, device=device)


def save_weights(folder: Path, module: nn.Module) -> None:
    save_tensors(folder / WEIGHTS, state_of(module))


def load_weights(folder: Path, module: nn.Module) -> None:
    restore_state(module, load_tensors(folder / WEIGHTS))


def _aliases(module: nn.Module) -> dict[str, str]:
    """The further names of tied parameters, which are stored once, each with its first name."""
    first = {id(parameter): name for name, parameter in module.named_parameters()}
    named = module.named_parameters(remove_duplicate=False)
    return {name: first[id(parameter)] for name, parameter in named if name != first[id(parameter)]}
