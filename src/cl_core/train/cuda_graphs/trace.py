"""The operators of one step, in order, and a way to run them again without the Python that called them.

This is how a CPU emulates a CUDA graph. Like a graph, it knows tensors only by their memory, and it bakes in every
Python number.
"""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

Tensors = Mapping[str, Tensor]
Computation = Callable[[Tensors], Tensors]


@dataclass(frozen=True, slots=True)
class Place:
    """Where a tensor lies, in the memory of one slot."""

    slot: int
    dtype: torch.dtype
    layout: tuple[tuple[int, ...], tuple[int, ...], int]

    def within(self, memory: Mapping[int, Tensor]) -> Tensor:
        base = memory[self.slot]
        if base.dtype != self.dtype:
            base = base.new_empty(0, dtype=self.dtype).set_(base.untyped_storage())
        return base.as_strided(*self.layout)


@dataclass(frozen=True, slots=True)
class Call:
    operator: Any
    arguments: list[Any]
    keywords: dict[str, Any]
    made: list[tuple[int, int]]
    """For each result in new memory, its position among the results and its slot."""


class Trace:
    def __init__(self, inputs: Tensors, device: torch.device) -> None:
        self._device = device
        self.calls: list[Call] = []
        # Weak, so that a trace keeps no activation alive, and yet no address comes up twice.
        self._slots: dict[StorageWeakRef, int] = {}
        self._inputs = {name: self._new_slot(tensor) for name, tensor in inputs.items()}
        self._outputs: dict[str, Place] = {}
        self._outside: dict[int, Tensor] = {}
        """What the step found in place, such as weights."""

    def described(self, value: Any) -> Any:
        """`value` with a place for each tensor."""
        if isinstance(value, list | tuple):
            return [self.described(item) for item in value]
        if not isinstance(value, Tensor):
            return value
        slot = self._slots.get(_memory_of(value))
        if slot is None:
            slot = self._new_slot(value)
            # A kernel is handed a scalar on the host by value.
            self._outside[slot] = value.detach() if value.device.type == self._device.type else deepcopy(value.detach())
        return Place(slot, value.dtype, (tuple(value.shape), value.stride(), int(value.storage_offset())))

    def add(self, operator: Any, arguments: list[Any], keywords: dict[str, Any], result: Any) -> None:
        results = enumerate(tree_leaves(result))
        made = [
            (at, self._new_slot(x)) for at, x in results if isinstance(x, Tensor) and _memory_of(x) not in self._slots
        ]
        # A view need not run again, since each argument carries its own layout.
        if made or operator._schema.is_mutable:
            self.calls.append(Call(operator, arguments, keywords, made))

    def end(self, outputs: Tensors) -> None:
        self._outputs = {name: self.described(tensor) for name, tensor in outputs.items()}

    @torch.no_grad()
    def launch(self, inputs: Tensors) -> Tensors:
        memory = self._outside | {slot: inputs[name].to(self._device, copy=True) for name, slot in self._inputs.items()}
        for call, spent in zip(self.calls, self._spent, strict=True):
            keywords = {name: _filled(x, memory) for name, x in call.keywords.items()}
            result = call.operator(*_filled(call.arguments, memory), **keywords)
            results = [result] if isinstance(result, Tensor) else tree_leaves(result)
            for position, slot in call.made:
                memory[slot] = results[position]
            for slot in spent:
                del memory[slot]
        return {name: place.within(memory) for name, place in self._outputs.items()}

    @cached_property
    def _spent(self) -> list[list[int]]:
        """For each call, the slots that nothing reads after it."""
        last: dict[int, int] = {}
        for number, call in enumerate(self.calls):
            read = (x.slot for x in tree_leaves((call.arguments, call.keywords)) if isinstance(x, Place))
            last |= dict.fromkeys([*read, *(slot for _, slot in call.made)], number)
        spent: list[list[int]] = [[] for _ in self.calls]
        for slot in last.keys() - {place.slot for place in self._outputs.values()}:
            spent[last[slot]].append(slot)
        return spent

    def _new_slot(self, tensor: Tensor) -> int:
        return self._slots.setdefault(_memory_of(tensor), len(self._slots))


def _filled(value: Any, memory: Mapping[int, Tensor]) -> Any:
    # As a closure this would be a reference cycle, which holds each launch's gradients until a collection.
    if isinstance(value, Place):
        return value.within(memory)
    return [_filled(item, memory) for item in value] if isinstance(value, list) else value


def _memory_of(tensor: Tensor) -> StorageWeakRef:
    return StorageWeakRef(tensor.untyped_storage())
