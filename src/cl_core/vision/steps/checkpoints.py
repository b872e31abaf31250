"""An objective's weights in a file. Frozen ones are stored once in a run, and later files name their step."""

from pathlib import Path

import torch
from torch import Tensor

from cl_core.store.steps import WEIGHTS
from cl_core.store.store import Store
from cl_core.store.tensors import load_tensors, state_of
from cl_core.vision.batching.buffer import Buffer
from cl_core.vision.objective import Objective

FROZEN_IN = "frozen in"
"""The entry with that step's id. It lies in the file, so that a file which is made again needs no other record."""


def weights_of(objective: Objective) -> dict[str, Tensor]:
    """Without the buffer's images."""
    is_kept = isinstance(getattr(objective, "buffer", None), Buffer)
    return {name: x for name, x in state_of(objective).items() if not (is_kept and name.startswith("buffer."))}


def to_store(objective: Objective, store: Store, parent: str | None) -> dict[str, Tensor]:
    """A file stands alone unless most of it would repeat the earlier one."""
    tensors = weights_of(objective)
    frozen = [name for name, x in objective.named_parameters() if not x.requires_grad and name in tensors]

    def is_most(names: list[str]) -> bool:
        return 2 * sum(tensors[name].numel() for name in names) > sum(x.numel() for x in tensors.values())

    if not parent or not is_most(frozen):
        return tensors
    earlier = load_tensors(store.folder(parent) / WEIGHTS)
    if base := frozen_in(earlier):
        earlier = load_tensors(store.folder(base) / WEIGHTS)
    same = [name for name in frozen if name in earlier and torch.equal(tensors[name].cpu(), earlier[name])]
    if not is_most(same):
        return tensors
    left_out = "\n".join([base or parent, *same])
    kept = {name: tensors[name] for name in tensors.keys() - same}
    return kept | {FROZEN_IN: torch.frombuffer(bytearray(left_out.encode()), dtype=torch.uint8)}


def from_store(store: Store, file: Path) -> dict[str, Tensor]:
    tensors = load_tensors(file)
    if FROZEN_IN not in tensors:
        return tensors
    base, *names = _lines(tensors.pop(FROZEN_IN))
    earlier = load_tensors(store.folder(base) / WEIGHTS)
    return tensors | {name: earlier[name] for name in names}


def frozen_in(tensors: dict[str, Tensor]) -> str | None:
    return _lines(tensors[FROZEN_IN])[0] if FROZEN_IN in tensors else None


def stop_file(number: int) -> str:
    return f"stop{number}.safetensors"


def _lines(text: Tensor) -> list[str]:
    return text.numpy().tobytes().decode().split("\n")
