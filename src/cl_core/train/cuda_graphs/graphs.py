"""Captures steps as CUDA graphs. All graphs of a stage share their working memory and their outputs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from cl_core.train.cuda_graphs.trace import Computation, Tensors


class Graphs:
    def __init__(self, device: str) -> None:
        self.device = device
        self._stream = torch.cuda.Stream()
        self._places: dict[object, Tensor] = {}
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def close(self) -> None:
        """Only this list holds the graphs, so no reference cycle and no traceback can keep one alive."""
        self._graphs.clear()
        self._places.clear()

    @contextmanager
    def where_it_captures(self) -> Iterator[None]:
        """Autograd remembers the stream on which it met a parameter, so every run is where the capture will be."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream().wait_stream(self._stream)

    def make_room(self, outputs: Tensors) -> None:
        """Outside the graphs' own memory, so that one set of gradients serves every shape."""
        for name, tensor in outputs.items():
            if _key(name, tensor) not in self._places:
                self._places[_key(name, tensor)] = torch.empty_like(tensor)

    def spoil_outputs(self) -> None:
        """So that one which a launch fails to write cannot pass for right."""
        for place in self._places.values():
            if place.is_floating_point():
                place.fill_(math.nan)

    def capture(self, work: Computation, inputs: Tensors) -> Computation:
        """This runs nothing. What the returned function gives back is overwritten by the next launch."""
        places = {name: tensor.to(self.device, copy=True) for name, tensor in inputs.items()}
        graph = torch.cuda.CUDAGraph()
        # The outer block restores the stream, which a capture that fails does not.
        with torch.cuda.stream(self._stream), torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
            made = work(places)
            outputs = {name: self._places[_key(name, tensor)] for name, tensor in made.items()}
            if made:
                torch._foreach_copy_(list(outputs.values()), list(made.values()))
        number = len(self._graphs)
        self._graphs.append(graph)

        def launch(given: Tensors) -> Tensors:
            for name, place in places.items():
                place.copy_(pinned(given[name]), non_blocking=True)
            self._graphs[number].replay()
            return outputs

        return launch


def pinned(tensor: Tensor) -> Tensor:
    """A copy from other host memory would wait until the GPU has run out of work."""
    return tensor.pin_memory() if tensor.is_cpu else tensor


def _key(name: str, tensor: Tensor) -> object:
    return name, tensor.shape, tensor.dtype
