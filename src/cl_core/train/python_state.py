"""A snapshot of the Python values that a step can reach. A replay runs no Python, so a step must change none of them.

A class lists in `unwatched` the attributes to pass over: those that a step sets before it reads them, and those that
are large and never change.
"""

import io
import logging
import pickle
import random
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

ATOMS = (str, bytes, int, float, complex, type(None), np.generic, torch.dtype, torch.device)
CALLABLE_PARTS: dict[type, tuple[str, ...]] = {
    FunctionType: ("__defaults__", "__kwdefaults__"),
    MethodType: ("__self__", "__func__"),
    partial: ("func", "args", "keywords"),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    CellType: ("cell_contents",),
}


class Snapshot:
    """`plugins` are packages whose globals and classes count even if they are installed like a library."""

    def __init__(self, roots: Iterable[object], plugins: frozenset[str]) -> None:
        self._plugins = plugins
        self._values: dict[object, tuple[str, object]] = {}
        self._note("random", "the state of `random`", random.getstate())
        self._note("numpy", "the state of `numpy.random`", _random_state(np.random.get_state()))
        # Holding each object keeps its id from being used again.
        self._seen: dict[int, object] = {}
        queue = deque(("a value", root) for root in roots)
        while queue:
            name, value = queue.popleft()
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                for key, child_name, child in self._children(name, value):
                    is_atom = isinstance(child, ATOMS)
                    self._note((id(value), key), child_name, repr(child) if is_atom else id(child))
                    if not is_atom:
                        queue.append((child_name, child))

    def change_since(self, earlier: "Snapshot") -> str:
        """The name of a value that has changed, or nothing."""
        for key, (name, value) in (*self._values.items(), *earlier._values.items()):
            if any(key not in x._values or x._values[key][1] != value for x in (self, earlier)):
                return name
        return ""

    def _note(self, key: object, name: str, value: object) -> None:
        self._values[key] = name, value

    def _children(self, name: str, value: Any) -> Iterator[tuple[object, str, object]]:
        if isinstance(value, ModuleType | type):
            yield from self._of_namespace(value)
            return
        unwatched = getattr(type(value), "unwatched", ())
        if unwatched is True or isinstance(value, logging.Logger | io.IOBase):
            return
        yield from ((("item", key), name, item) for key, item in _contents(value))
        if isinstance(value, Iterator):
            self._note((id(value), "position"), f"{name}, an iterator that it may advance", object())
        for part in CALLABLE_PARTS.get(type(value), ()):
            try:
                yield part, name, getattr(value, part)
            except ValueError:  # A closure's variable that has no value yet.
                continue
        if isinstance(value, FunctionType):
            for variable, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                yield ("cell", variable), f"`{variable}`", cell
            yield "module", name, sys.modules.get(value.__module__)
        slots = (slot for kind in type(value).__mro__ for slot in getattr(kind, "__slots__", ()) if slot[:2] != "__")
        attributes = {slot: getattr(value, slot, None) for slot in slots} | dict(getattr(value, "__dict__", {}))
        for attribute, item in attributes.items():
            if attribute not in unwatched:
                is_table = attribute in ("_buffers", "_parameters", "_modules")
                label = f"{attribute[1:]} of {type(value).__name__}" if is_table else ""
                yield attribute, label or f"`{type(value).__name__}.{attribute}`", item
        yield "class", name, type(value)

    def _of_namespace(self, owner: ModuleType | type) -> Iterator[tuple[object, str, object]]:
        module = owner if isinstance(owner, ModuleType) else sys.modules.get(owner.__module__)
        if module and self._is_users(module):
            for attribute, item in vars(owner).items():
                if not attribute.startswith("__") or isinstance(item, FunctionType):
                    yield attribute, f"`{owner.__name__}.{attribute}`", item
            if isinstance(owner, type):
                yield from ((base, owner.__name__, base) for base in owner.__bases__)

    def _is_users(self, module: ModuleType) -> bool:
        package, file = module.__name__.partition(".")[0], vars(module).get("__file__")
        if package in self._plugins:
            return True
        if package == "cl_core" or package in sys.stdlib_module_names or not isinstance(file, str):
            return False
        return Path(file).is_absolute() and not _is_installed(Path(file).parent)


@cache
def _is_installed(folder: Path) -> bool:
    """Libraries may lie anywhere on the path, but always beside their metadata."""
    return folder != folder.parent and (any(folder.glob("*.dist-info")) or _is_installed(folder.parent))


def _contents(value: Any) -> Iterable[tuple[object, object]]:
    if isinstance(value, Tensor):
        memory = value.data_ptr() if value.layout == torch.strided else None
        return enumerate((memory, value._backward_hooks, value._post_accumulate_grad_hooks))
    if isinstance(value, np.ndarray):
        return [("bytes", zlib.crc32(np.asarray(value).tobytes()))]
    if isinstance(value, random.Random | np.random.RandomState | np.random.Generator):
        return [("state", _random_state(value))]
    if isinstance(value, bytearray):
        return [("bytes", bytes(value))]
    if isinstance(value, dict):
        return dict.items(value)
    return enumerate(value) if isinstance(value, list | tuple | set | frozenset | deque) else ()


def _random_state(stream: Any) -> int:
    return zlib.crc32(pickle.dumps(stream))
