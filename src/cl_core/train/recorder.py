"""Runs a step a few times under watch, records it, and from then on replays the record without its Python.

There is one record for each shape. Every run counts as a real step, so nothing is ever done twice or rolled back.
"""

from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from cl_core.train.compiling import Compiler
from cl_core.train.graphs import Graphs, Work
from cl_core.train.python_state import Snapshot
from cl_core.train.trace import Tensors, Trace
from cl_core.train.watch import Watch


class CaptureError(Exception):
    """The GPU refused to record a step in which the watch had found no fault. The step has not run."""


@dataclass
class _Shape:
    is_warm: bool = False
    """It has run once, and so has loaded whatever it loads on first use."""
    trace: Trace | None = None
    is_steady: bool = False
    """Two watched runs did the very same."""
    is_rehearsed: bool = False
    """It has run as it will be captured, which lets cuDNN and the compiler make their choices."""
    replay: Work | None = None


class Recorder:
    def __init__(
        self,
        device: str,
        state: Iterable[object],
        on_fault: Callable[[str], None],
        plugins: frozenset[str] = frozenset(),
        is_trusted: bool = False,
    ) -> None:
        """`state` leads to every Python value that the steps use. A trusted step is captured without being watched."""
        self.device, self._state, self._on_fault, self._plugins = device, list(state), on_fault, plugins
        self._graphs = graphs_for(device)
        self._is_trusted = is_trusted and self._graphs is not None
        self._shapes: dict[Hashable, _Shape] = {}
        self.is_on = True
        self.replays = 0

    def run(self, work: Work, inputs: Tensors, variant: Hashable = None, compiler: Compiler | None = None) -> Tensors:
        """`work` may branch on the sizes of `inputs` and on `variant`, and on nothing else that changes."""
        key = variant, tuple((name, x.shape, x.stride(), x.dtype) for name, x in inputs.items())
        shape = self._shapes.setdefault(key, _Shape(is_steady=self._is_trusted))
        compiling: AbstractContextManager[None] = compiler.in_use() if compiler else nullcontext()
        if shape.is_rehearsed and not shape.replay:
            assert self._graphs
            try:
                with compiling:
                    shape.replay = self._graphs.capture(work, inputs)
            except Exception as error:
                raise CaptureError(
                    f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]:.200}"
                ) from error
        if shape.replay:
            self.replays += 1
            return shape.replay(inputs if self._graphs else self._own(inputs))
        with self._graphs.warming_up() if self._graphs else nullcontext():
            if not shape.is_steady:
                return self._watch(shape, work, self._own(inputs))
            with compiling:
                outputs = work(self._own(inputs))
        assert self._graphs
        self._graphs.make_room(outputs)
        shape.is_rehearsed = True
        return outputs

    def give_up(self, fault: str) -> None:
        self.is_on = False
        self._shapes.clear()
        self._on_fault(fault)

    def _own(self, inputs: Tensors) -> Tensors:
        """Copies, since a step may keep or change its inputs, and a trace needs each to start its own memory."""
        return {name: tensor.to(self.device, copy=True) for name, tensor in inputs.items()}

    def _watch(self, shape: _Shape, work: Work, inputs: Tensors) -> Tensors:
        before, watch = self._snapshot(), Watch(self.device, inputs)
        outputs = watch.run(work)
        after = self._snapshot()
        changed = after.change_since(before) if before and after else "an object that cannot be looked into"
        if not shape.is_warm:
            if changed:
                self._forget_records()
            shape.is_warm = True
        elif fault := watch.fault or (changed and f"it changes {changed}, which a replay would not"):
            self.give_up(fault)
        elif shape.trace is None:
            shape.trace = watch.trace
        elif fault := watch.trace.difference(shape.trace):
            self.give_up(fault)
        else:
            shape.trace, shape.is_steady = None, True
            shape.replay = None if self._graphs else watch.trace.replay
        return outputs

    def _snapshot(self) -> Snapshot | None:
        try:
            return Snapshot(self._state, self._plugins)
        except Exception:  # A plug-in's objects may raise anything.
            return None

    def _forget_records(self) -> None:
        """They may have the old value baked in."""
        for shape in self._shapes.values():
            shape.trace, shape.is_steady, shape.is_rehearsed, shape.replay = None, False, False, None
        if self._graphs:
            self._graphs.start_again()


def graphs_for(device: str) -> Graphs | None:
    return None if device == "cpu" else Graphs(device)
