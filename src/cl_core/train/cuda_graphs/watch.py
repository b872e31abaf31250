"""Recording without CUDA. A watch traces a step as it runs, and refuses what a capture on a GPU would refuse."""

import functools
import traceback
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from cl_core.train.cuda_graphs.trace import Computation, Tensors, Trace

READS_A_TENSOR = "it reads a tensor on the host"
USES_THE_HOST = "it makes or keeps a tensor on the host"
# On a CPU these reach a tensor's values without any operator.
DIRECT_READS = {"tolist", "numpy", "cpu", "__array__", "__dlpack__", "__repr__", "__format__", "__reduce_ex__"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_TORCH, _PACKAGE = Path(torch.__file__).parent, Path(__file__).parent.parent


class Refused(Exception):
    pass


class Emulation:
    """It stands in for `Graphs`. Its outputs are new in every launch, and it has no streams."""

    def __init__(self, device: str) -> None:
        self.device = device

    def capture(self, work: Computation, inputs: Tensors) -> Computation:
        """Unlike a GPU's, this runs the step."""
        watch = Watch(self.device, {name: x.to(self.device, copy=True) for name, x in inputs.items()})
        watch.run(work)
        if watch.fault:
            raise Refused(watch.fault)
        return watch.trace.launch

    def where_it_captures(self) -> AbstractContextManager[None]:
        return nullcontext()

    def make_room(self, outputs: Tensors) -> None: ...

    def spoil_outputs(self) -> None: ...

    def close(self) -> None: ...


class Watch(TorchDispatchMode):
    def __init__(self, device: str, inputs: Tensors) -> None:
        super().__init__()
        self.device, self.inputs = torch.device(device), inputs
        self.trace = Trace(inputs, self.device)
        self.fault = ""
        """The first reason why the step cannot be recorded."""
        self.excuses_reads = False
        self._random_state = self._random_state_now()

    def run(self, step: Computation) -> None:
        with _Functions(self), self:
            outputs = step(self.inputs)
        self._check_random_state()
        if not self.fault:
            self.trace.end(outputs)

    def blame(self, fault: str) -> None:
        if not self.fault:
            frames = [x for x in traceback.extract_stack() if not Path(x.filename).is_relative_to(_TORCH)]
            # The step begins at `run`. A plug-in's line says more than the line of ours that it called.
            first = max((at for at, x in enumerate(frames) if (x.filename, x.name) == (__file__, "run")), default=0)
            inside = [x for x in frames[first:] if x.filename not in (__file__, functools.__file__)]
            lines = [x for x in inside if not Path(x.filename).is_relative_to(_PACKAGE)] or inside
            self.fault = f"{fault} ({Path(lines[-1].filename).name}, line {lines[-1].lineno})" if lines else fault

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Or the watch would take its own look at a tensor for the step's.
        with torch._C.DisableTorchFunction():
            return self._call(operator, args, kwargs or {})

    def _call(self, operator: Any, args: Any, kwargs: Any) -> Any:
        if self.fault or operator.namespace in ("profiler", "prim"):
            return operator(*args, **kwargs)
        self._check_random_state()
        leaves = tree_leaves((args, kwargs))
        if not self._are_plain(leaves):
            return operator(*args, **kwargs)
        arguments, keywords = self.trace.described(args), {k: self.trace.described(x) for k, x in kwargs.items()}
        result = operator(*args, **kwargs)
        self._random_state = self._random_state_now()
        results = tree_leaves(result)
        if fault := self._fault_of(operator, args, kwargs, [x for x in (*leaves, *results) if isinstance(x, Tensor)]):
            self.blame(fault)
        elif self._are_plain(results):
            self.trace.add(operator, arguments, keywords, result)
        return result

    def _are_plain(self, values: list[Any]) -> bool:
        for value in values:
            if isinstance(value, torch.Generator):
                self.blame("it draws from a random generator of its own")
            elif isinstance(value, Tensor) and (value.layout != torch.strided or value.is_nested or value.is_complex()):
                self.blame("it uses a sparse, nested or complex tensor")
        return not self.fault

    def _fault_of(self, operator: Any, args: Any, kwargs: Any, tensors: list[Tensor]) -> str:
        name, tags = operator.overloadpacket.__name__, operator.tags
        elsewhere = [x for x in tensors if x.device.type != self.device.type]
        if tensors and len(elsewhere) == len(tensors):
            # A constant on the host does no harm. Attention kernels keep their seeds there.
            changes = operator._schema.is_mutable or torch.Tag.nondeterministic_seeded in tags
            return USES_THE_HOST if changes else ""
        if elsewhere and (name in ("_to_copy", "copy_") or any(x.ndim and x.numel() for x in elsewhere)):
            return "it moves a tensor between the host and the device"
        if name == "lift_fresh":
            return "it makes a tensor from Python's values"
        if name in INDEXING:
            reads = any(x is not None and x.dtype in (torch.bool, torch.uint8) for x in args[1])
        else:
            sized_by_values = torch.Tag.dynamic_output_shape in tags and kwargs.get("output_size") is None
            reads = sized_by_values or torch.Tag.data_dependent_output in tags or name == "_linalg_check_errors"
        return READS_A_TENSOR if reads and not self.excuses_reads else ""

    def _random_state_now(self) -> object:
        return torch.default_generator.get_state().numpy().tobytes()

    def _check_random_state(self) -> None:
        if self._random_state_now() != self._random_state:
            self.blame("it seeds or restores torch's random generator")


class _Functions(TorchFunctionMode):
    def __init__(self, watch: Watch) -> None:
        super().__init__()
        self.watch = watch

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, watch = kwargs or {}, self.watch
        if getattr(function, "__name__", "") in DIRECT_READS and args[0].device.type == watch.device.type:
            watch.blame(READS_A_TENSOR)
        # Given the number of classes, one_hot looks at the labels only to check them, and only on a CPU.
        watch.excuses_reads = function is F.one_hot and (args[1:] or [kwargs.get("num_classes", -1)])[0] > 0
        try:
            return function(*args, **kwargs)
        finally:
            watch.excuses_reads = False
