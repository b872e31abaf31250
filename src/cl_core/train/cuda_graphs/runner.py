"""Captures a step as a CUDA graph, launches that, and from time to time checks a launch against the step's Python.

There is one graph for each shape. In a checked step, the Python's result is the one that counts.
"""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import NoReturn

import torch

from cl_core.errors import GraphMismatch, UserError
from cl_core.jobs.flops import Flops, counting, not_counting
from cl_core.jobs.job import AnyJob
from cl_core.train.cuda_graphs.check import Snapshot, mismatch
from cl_core.train.cuda_graphs.compiling import Compiler
from cl_core.train.cuda_graphs.graphs import Graphs
from cl_core.train.cuda_graphs.trace import Computation, Tensors
from cl_core.train.cuda_graphs.watch import Emulation, Refused

WARM_UPS = 2
"""In which a step loads what it loads on first use, and cuDNN and the compiler make their choices."""
EARLY_CHECKS = (2, 16, 128)
"""The first launch has the very batch that was captured, so it would pass with that batch baked in."""
LAUNCHES_BETWEEN_CHECKS = 512


@dataclass
class _Shape:
    compiler: Compiler | None = None
    warm_ups: int = 0
    graph: Computation | None = None
    launches: int = 0
    flop: int | None = None
    unchecked: tuple[Computation, Tensors] | None = None
    """The last step that it launched, unless it has been checked since."""


class GraphRunner:
    def __init__(self, job: AnyJob, what: str, state: Callable[[], Tensors], bf16: bool) -> None:
        """`state` gives the tensors that a step changes in place. `what` names the work for the user."""
        self._job, self._what, self._state, self._bf16 = job, what, state, bf16
        self._graphs = graphs_for(job.device)
        self._shapes: dict[Hashable, _Shape] = {}
        self.is_on = True

    def close(self) -> None:
        """Free the graphs now. One that the garbage collector frees during a later capture breaks that capture."""
        self.is_on = False
        self._shapes.clear()
        self._graphs.close()

    def run(
        self, work: Computation, inputs: Tensors, variant: Hashable = None, compiler: Compiler | None = None
    ) -> Tensors:
        """`work` may branch on the sizes of `inputs` and on `variant`, and on nothing else that changes."""
        with self._beside_the_graphs(), not_counting():
            return self._run(work, inputs, variant, compiler)

    def _run(self, work: Computation, inputs: Tensors, variant: Hashable, compiler: Compiler | None) -> Tensors:
        key = variant, tuple((name, x.shape, x.stride(), x.dtype) for name, x in inputs.items())
        shape = self._shapes.setdefault(key, _Shape())
        if shape.flop is None:
            # Neither a graph nor compiled code can be counted, so each shape's first step stands for all.
            with counting() as flops:
                outputs = self._in_python(shape, work, inputs)
            shape.flop, shape.warm_ups = flops.count, 1
            self._graphs.make_room(outputs)
            return outputs
        Flops.of_job += shape.flop
        if not shape.graph:
            # A graph keeps the code that it was warmed up with, also if compiling another one fails later.
            compiler = None if compiler and compiler.has_failed else compiler
            if shape.compiler is not compiler:
                shape.compiler, shape.warm_ups = compiler, 0
            if shape.warm_ups < WARM_UPS:
                shape.warm_ups += 1
                outputs = self._in_python(shape, work, inputs)
                self._graphs.make_room(outputs)
                return outputs
            if refusal := self._capture(shape, work, inputs):
                self._give_up(refusal)
                return work(self._own(inputs))
        assert shape.graph
        shape.launches += 1
        self._job.facts["replays"] = self._job.facts.get("replays", 0) + 1
        is_due = shape.launches in EARLY_CHECKS or shape.launches % LAUNCHES_BETWEEN_CHECKS == 0
        if is_due or self._job.resources.checked_replays == "all":
            return self._checked(shape, work, inputs)
        shape.unchecked = work, inputs
        return shape.graph(inputs)

    def check_now(self) -> None:
        """Check every graph that has launched since its last check, without taking a step. Do so before a save."""
        for shape in self._shapes.values():
            if shape.unchecked:
                with self._beside_the_graphs(), not_counting():
                    self._checked(shape, *shape.unchecked, takes_the_step=False)

    def suspect(self, symptom: str) -> None:
        """For a fault that may be a launch's or the method's own. Eager steps will tell which."""
        if self._job.resources.step_mode != "recorded" and any(shape.unchecked for shape in self._shapes.values()):
            self._reject(symptom)

    @contextmanager
    def _beside_the_graphs(self) -> Iterator[None]:
        """A step's Python cannot use the memory that graphs hold, so it may fit without them."""
        try:
            yield
        except torch.OutOfMemoryError:
            if not any(shape.graph for shape in self._shapes.values()):
                raise
            self._reject("the GPU has too little memory to check it against an eager run")

    def _own(self, inputs: Tensors) -> Tensors:
        """Copies, since a step may change its inputs."""
        return {name: tensor.to(self._job.device, copy=True) for name, tensor in inputs.items()}

    def _in_python(self, shape: _Shape, work: Computation, inputs: Tensors) -> Tensors:
        with self._graphs.where_it_captures(), shape.compiler.in_use() if shape.compiler else nullcontext():
            return work(self._own(inputs))

    def _capture(self, shape: _Shape, work: Computation, inputs: Tensors) -> str:
        """Why it was refused, if it was. The error itself must not leave, since it holds the step's activations."""
        before = Snapshot(self._state, self._job.device)
        try:
            with shape.compiler.in_use() if shape.compiler else nullcontext():
                shape.graph = self._graphs.capture(work, inputs)
        except Refused as refusal:
            return str(refusal)
        except Exception as error:
            return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]:.200}"
        finally:
            before.restore()
        return ""

    def _give_up(self, refusal: str) -> None:
        if self._job.resources.step_mode == "recorded":
            raise UserError(
                f"{self._what} cannot be recorded as a CUDA graph: {refusal}. Set `step_mode` to `auto` or `eager`."
            )
        self.check_now()
        self.close()
        gc.collect()
        self._job.warn(
            f"{self._what} runs eagerly, which is slower, because the GPU could not record it as a CUDA graph "
            f"({refusal})."
        )

    def _checked(self, shape: _Shape, work: Computation, inputs: Tensors, takes_the_step: bool = True) -> Tensors:
        assert shape.graph
        before = Snapshot(self._state, self._job.device)
        self._graphs.spoil_outputs()
        launched = {**shape.graph(inputs), **before.taken_now()}
        before.restore()
        outputs = self._in_python(shape, work, inputs)
        after = Snapshot(self._state, self._job.device)

        def once_more() -> Tensors:
            before.restore()
            return {**self._in_python(shape, work, inputs), **before.taken_now()}

        if fault := mismatch(launched, {**outputs, **after.values}, self._bf16, once_more):
            self._reject(fault)
        (after if takes_the_step else before).restore()
        shape.unchecked = None
        self._job.facts["replays_checked"] = self._job.facts.get("replays_checked", 0) + 1
        return outputs

    def _reject(self, fault: str) -> NoReturn:
        message = f"the CUDA graph of {self._what} was rejected, because {fault}"
        if self._job.resources.step_mode == "recorded":
            raise UserError(
                f"{message}. Set `step_mode` to `auto` or `eager`, and the job resumes from the last progress that it "
                "checked and saved."
            )
        raise GraphMismatch(message)


def graphs_for(device: str) -> Graphs | Emulation:
    return Graphs(device) if torch.device(device).type == "cuda" else Emulation(device)
