"""What a plug-in leaves in plain attributes while it learns. A number is stored, and anything else is never misread."""

import copy
import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from torch import Tensor, nn

from cl_core.errors import UserError
from cl_core.jobs.job import AnyJob
from cl_core.store.frozen import checksum

LIBRARIES = ("cl_core", "torch", "torchvision", "transformers", "sentence_transformers", "timm", "peft")
LOOKED_AFTER = {*vars(nn.Module()), "forward", "memory", "measured", "tasks", "task_sizes", "contrasts_all_classes"}
ADAPTER_STATE = ("merged_adapters", "scaling", "_active_adapter", "_disable_adapters")
"""The plain attributes that decide what one of peft's layers computes. They are stored as they are."""
DEEPEST = 5
NEW_BUFFER, UNSTORED = "buffer", "unstored"

Notes = dict[str, Any]
"""By an attribute's path: one of those two words, or its value."""


class Unstored:
    """Stands for a value that an earlier task left. Assigning the attribute anew is fine, and any use of it stops."""

    def __init__(self, path: str) -> None:
        self._path = path

    def _stop(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UserError(
            f"`self.{self._path}` was changed while an earlier task was learned, and a plain attribute is not stored. "
            "Use `self.keep(name, tensor)` or `self.memory[name]`, or assign it anew before it is read."
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._stop()


_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "matmul", "pow", "mod", "and", "or")
_OTHER = ("bool", "len", "iter", "contains", "getitem", "setitem", "call", "eq", "lt", "le", "gt", "ge", "neg")
for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHER, "int", "float", "index", "array", "format", "str"):
    setattr(Unstored, f"__{_name}__", Unstored._stop)


class Attributes:
    """Tells what has changed in a module since it was made."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self._buffers = dict(module.named_buffers()).keys()
        self._values = dict(self._plain())
        self._prints = self._fingerprints(self._values)

    def new_buffers(self) -> list[str]:
        stored = self.module.state_dict().keys()
        return [name for name, _ in self.module.named_buffers() if name not in self._buffers and name in stored]

    def changed(self) -> dict[str, Any]:
        values = dict(self._plain())
        prints = self._fingerprints({name: x for name, x in values.items() if name in self._values})
        return {name: x for name, x in values.items() if name not in prints or prints[name] != self._prints[name]}

    def notes(self, earlier: Mapping[str, Any]) -> Notes:
        """`earlier` are those of the task before."""
        values, buffers = dict(self._plain()), dict(self.module.named_buffers())
        carried = {name: values[name] for name in earlier if name in values} | self.changed()
        notes = {name: x if x is None or type(x) in (bool, int, float) else UNSTORED for name, x in carried.items()}
        notes |= {name: x for name, x in self._adapter_state() if name in carried}
        return notes | dict.fromkeys([*(x for x in earlier if x in buffers), *self.new_buffers()], NEW_BUFFER)

    def _adapter_state(self) -> Iterator[tuple[str, Any]]:
        for path, part in self.module.named_modules():
            if type(part).__module__.startswith("peft."):
                yield from ((f"{path}.{name}", vars(part)[name]) for name in ADAPTER_STATE if name in vars(part))

    def _plain(self) -> Iterator[tuple[str, Any]]:
        yield from self._adapter_state()
        for path, part in self.module.named_modules():
            for name, value in () if type(part).__module__.split(".")[0] in LIBRARIES else vars(part).items():
                if name not in LOOKED_AFTER and not type(value).__module__.endswith("batching.buffer"):
                    yield f"{path}.{name}".lstrip("."), value

    def _fingerprints(self, values: Mapping[str, Any]) -> dict[str, Any]:
        stored = set(map(id, [*self.module.modules(), *self.module.parameters(), *self.module.buffers()]))

        def fingerprint(value: Any, depth: int = 0) -> Any:
            if value is None or isinstance(value, int | float | str | bytes):
                return repr(value)
            if id(value) in stored or depth > DEEPEST or callable(value) > isinstance(value, nn.Module):
                return id(value)
            if isinstance(value, Tensor):
                return checksum(value)
            if isinstance(value, np.ndarray):
                return hashlib.sha256(value.tobytes()).digest()
            inner = value if isinstance(value, Mapping) else getattr(value, "__dict__", None)
            items = [x for pair in inner.items() for x in pair] if inner is not None else value
            return [fingerprint(x, depth + 1) for x in items] if hasattr(items, "__len__") else id(value)

        return {name: fingerprint(value) for name, value in values.items()}


def set_attributes(module: nn.Module, values: Mapping[str, Any], buffers: list[str]) -> None:
    """The buffers are left empty, for the stored tensors to fill."""
    parts = dict(module.named_modules())
    for path in (*values, *buffers):
        owner, _, name = path.rpartition(".")
        if owner in parts and path in values:
            vars(parts[owner])[name] = values[path]
        elif owner in parts:
            vars(parts[owner]).pop(name, None)
            parts[owner].register_buffer(name, None)


def restore_attributes(module: nn.Module, notes: Mapping[str, Any]) -> None:
    values = {path: Unstored(path) if x == UNSTORED else copy.copy(x) for path, x in notes.items() if x != NEW_BUFFER}
    set_attributes(module, values, [path for path in notes if path not in values])


@contextmanager
def noting_attributes(job: AnyJob, learner: nn.Module, parent: str | None) -> Iterator[None]:
    attributes = Attributes(learner)
    yield
    if notes := attributes.notes(job.store.record(parent)["facts"].get("attributes", {}) if parent else {}):
        job.facts["attributes"] = notes
