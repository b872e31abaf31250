from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from cl_core.train import graphs, recorder
from cl_core.train.watch import Watch


class Rollback(TorchDispatchMode):
    """Undoes what a block writes into existing tensors, since capturing a graph runs nothing."""

    def __init__(self):
        super().__init__()
        self.saved = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        written = [
            x for x, a in zip(args, operator._schema.arguments, strict=False) if a.alias_info and a.alias_info.is_write
        ]
        written += args[3:5] if operator is torch.ops.aten.native_batch_norm.default else []
        for tensor in torch.utils._pytree.tree_leaves(written):
            self.saved += [(tensor.detach(), tensor.detach().clone())] if tensor is not None else []
        return operator(*args, **(kwargs or {}))


@pytest.fixture
def simulated_graphs(monkeypatch):
    """Sends recording down the GPU's path, with a stand-in for CUDA's part of it."""
    seen = SimpleNamespace(captures=0, replays=0, refuses=False)

    class Graph:
        def replay(self):
            seen.replays += 1
            self.trace.replay({})

    @contextmanager
    def capture(graph, pool, stream):
        if seen.refuses:
            raise RuntimeError("operation not permitted when stream is capturing")
        seen.captures += 1
        watch = Watch("cpu", {})
        watch.excuses_reads = True
        with torch.random.fork_rng(), Rollback() as rollback, watch:
            yield
        for tensor, values in reversed(rollback.saved):
            tensor.data.copy_(values)
        graph.trace = watch.trace

    stream = SimpleNamespace(wait_stream=lambda other: None)
    generator = SimpleNamespace(graphsafe_set_state=lambda state: None, clone_state=lambda: None)
    cuda = SimpleNamespace(CUDAGraph=Graph, graph=capture, graph_pool_handle=object, stream=nullcontext)
    vars(cuda).update(
        Stream=lambda: stream, current_stream=lambda: stream, current_device=int, default_generators=[generator]
    )
    names = {"cuda": cuda, "empty_like": torch.empty_like, "_foreach_copy_": torch._foreach_copy_}
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(**names))
    monkeypatch.setattr(graphs, "pinned", lambda tensor: tensor)
    monkeypatch.setattr(recorder, "graphs_for", graphs.Graphs)
    return seen
