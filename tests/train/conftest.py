import weakref
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from cl_core.jobs.job import Job
from cl_core.train.cuda_graphs import graphs, runner
from cl_core.train.cuda_graphs.watch import Watch


@pytest.fixture
def simulated_graphs(monkeypatch):
    """Sends recording down the GPU's path, with a stand-in for CUDA's part of it. `replay` is where a fault goes."""
    seen = SimpleNamespace(captures=0, replays=0, is_capturing=False, alive=weakref.WeakSet())
    seen.replay = lambda trace: trace.launch({})

    class Graph:
        def replay(self):
            seen.replays += 1
            seen.replay(self.trace)

    @contextmanager
    def capture(graph, pool, stream):
        seen.captures, seen.is_capturing = seen.captures + 1, True
        seen.alive.add(graph)
        try:
            with Watch("cpu", {}) as watch:
                watch.excuses_reads = True
                yield
        finally:
            seen.is_capturing = False
        graph.trace = watch.trace

    stream = SimpleNamespace(wait_stream=lambda other: None)
    cuda = SimpleNamespace(CUDAGraph=Graph, graph=capture, graph_pool_handle=object, stream=nullcontext)
    vars(cuda).update(Stream=lambda: stream, current_stream=lambda: stream)
    names = {"cuda": cuda, "empty_like": torch.empty_like, "_foreach_copy_": torch._foreach_copy_}
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(**names))
    monkeypatch.setattr(graphs, "pinned", lambda tensor: tensor)
    monkeypatch.setattr(runner, "graphs_for", graphs.Graphs)
    return seen


@pytest.fixture
def auto_records(monkeypatch):
    """As it does on a GPU."""
    records = Job.uses_graphs.fget
    monkeypatch.setattr(Job, "uses_graphs", property(lambda job: records(replace(job, device="cuda:0"))))
