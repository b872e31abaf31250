"""A loss is either replayed with the eager result, or runs eagerly and says why."""

import itertools
import random
import re
import time

import numpy as np
import pytest
import torch
from support import bare_job
from torch import nn
from torch.nn import functional as F

from cl_core.errors import UserError
from cl_core.train.optimise import optimise
from cl_core.train.stage import Pace, Stage, Update, train
from cl_core.train.watch import Watch

TALLY = {"calls": 0}


class Model(nn.Sequential):
    shared = 0

    def __init__(self):
        super().__init__(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 3))
        self.register_buffer("seen", torch.zeros(3))
        self.calls, self.history, self.average = 0, [], torch.zeros(())
        self.array, self.stream, self.generator = np.zeros(1), np.random.RandomState(0), torch.Generator()


def trained(folder, mode, weight=lambda model, x, y: 1, prepare=lambda model: None):
    """Epochs of three full batches and a short one. `weight` is the part of the loss that a plug-in wrote."""
    for seed in (torch.manual_seed, random.seed, np.random.seed):
        seed(0)
    TALLY["calls"] = Model.shared = 0
    model, job = Model(), bare_job(folder, step_mode=mode)
    prepare(model)

    def draw(moment):
        count = 5 if moment.index == 3 else 8
        yield Update({"x": torch.randn(count, 4), "y": torch.randint(3, (count,))})

    def loss(update):
        x, y = update.tensors.values()
        yield {"loss": weight(model, x, y) * F.cross_entropy(model(x), y)}

    pace = Pace(8, 4, lambda epoch, index: 0.1 / (1 + epoch))
    train(job, Stage("train", model, draw, loss, torch.optim.SGD(model.parameters(), momentum=0.9), pace, 1.0))
    return model.state_dict(), job


def counts_in_a_buffer(model, x, y):
    model.seen += F.one_hot(y, 3).sum(dim=0)
    return 1 + 1 / model.seen.sum()


def loads_on_first_use(model, x, y):
    if len(x) == 5 and not model.calls:
        model.calls = 2
    return 1 + model.calls


FIT = [
    lambda model, x, y: 1,
    lambda model, x, y: torch.rand(()) * len(x) / 8,
    lambda model, x, y: x.mul_(2).view(torch.int32).float().mean().sign().abs(),
    counts_in_a_buffer,
    loads_on_first_use,
]


@pytest.mark.parametrize("on_a_gpu", [False, True])
@pytest.mark.parametrize("weight", FIT)
def test_replaying_gives_the_eager_weights_and_curve(tmp_path, request, weight, on_a_gpu):
    graphs = on_a_gpu and request.getfixturevalue("simulated_graphs")
    (eager, eager_job), (recorded, job) = (trained(tmp_path, mode, weight) for mode in ("eager", "recorded"))
    torch.testing.assert_close(recorded, eager, rtol=0, atol=0)
    assert job.facts["curves"] == eager_job.facts["curves"]
    assert (job.warnings, job.facts["step_mode"], eager_job.facts["step_mode"]) == ([], "recorded", "eager")
    assert job.facts["replays"] >= 21
    assert not graphs or (graphs.captures, graphs.replays) == (2, job.facts["replays"])


def test_a_replay_runs_none_of_the_losss_python(tmp_path, capsys):
    trained(tmp_path, "recorded", lambda model, x, y: print(len(x), end="") or 1)
    assert capsys.readouterr().out == "888555"


def test_a_loss_on_a_cpu_is_eager_unless_asked(tmp_path):
    assert trained(tmp_path, "auto")[1].facts["step_mode"] == "eager"


def counts_on_itself(model, x, y):
    model.calls += 1
    return 2 if model.calls > 20 else 1


def counts_epochs(model, x, y):
    model.calls += len(x) == 5
    return 1 + model.calls


def counts_on_its_class(model, x, y):
    type(model).shared += 1
    return 2 if model.shared > 20 else 1


def counts_in_a_global(model, x, y):
    TALLY["calls"] += 1
    return 2 if TALLY["calls"] > 20 else 1


def counts_in_an_array(model, x, y):
    model.array += 1
    return 2 if model.array[0] > 20 else 1


def keeps_its_inputs(model, x, y):
    model.history.append(x)
    return 1 + model.history[0].mean().abs()


def rebinds_an_average(model, x, y):
    model.average = 0.9 * model.average + x.mean()
    return 1 + model.average.abs()


def seeds(model, x, y):
    with torch.random.fork_rng():
        torch.manual_seed(3)
        return torch.rand(())


def reads_the_last_gradient(model, x, y):
    return 1 if model[0].weight.grad is None else 1 + model[0].weight.grad.norm()


UNFIT = [
    (lambda model, x, y: 1 + abs(x.mean().item()), r"reads a tensor on the host \(test_recorder.py, line"),
    (lambda model, x, y: 2 if x.sum() > 0 else 1, "reads a tensor on the host"),
    (lambda model, x, y: 2 if sum(y.tolist()) > 99 else 1, "reads a tensor on the host"),
    (lambda model, x, y: 2 if y.numpy().sum() > 99 else 1, "reads a tensor on the host"),
    (lambda model, x, y: 1 + x[y == 0].sum().abs(), "reads a tensor on the host"),
    (lambda model, x, y: len(y.unique()), "reads a tensor on the host"),
    (lambda model, x, y: F.one_hot(y).float().mean(), "reads a tensor on the host"),
    (lambda model, x, y: torch.tensor([1.0, 2.0]).mean(), "makes a tensor from Python's values"),
    (lambda model, x, y: 2 if random.random() < 0.01 else 1, "the state of `random`"),
    (lambda model, x, y: 2 if np.random.rand() < 0.01 else 1, "the state of `numpy.random`"),
    (lambda model, x, y: 2 if model.stream.rand() < 0.01 else 1, "`Model.stream`"),
    (lambda model, x, y: torch.rand((), generator=model.generator), "a random generator of its own"),
    (lambda model, x, y: 1 + torch.initial_seed() % 1000 / 1000, "other numbers or shapes from step to step"),
    (lambda model, x, y: 1 + 0 * x.sum().mul(time.perf_counter()), "other numbers"),
    (counts_on_itself, "changes `Model.calls`"),
    (counts_epochs, "changes `Model.calls`"),
    (counts_on_its_class, "changes `Model.shared`"),
    (counts_in_a_global, "TALLY"),
    (counts_in_an_array, "changes `Model.array`"),
    (keeps_its_inputs, "changes `Model.history`"),
    (rebinds_an_average, "changes `Model.average`"),
    (seeds, "seeds or restores"),
    (reads_the_last_gradient, "reads a tensor that an earlier step made"),
]


def assert_falls_back(results, reason):
    (eager, _), (recorded, job) = results
    torch.testing.assert_close(recorded, eager, rtol=0, atol=0)
    [warning] = job.warnings
    assert job.facts["step_mode"] == "eager"
    assert "runs eagerly" in warning and re.search(reason, warning), warning


@pytest.mark.parametrize(("weight", "reason"), UNFIT)
def test_a_loss_that_a_record_would_get_wrong_runs_eagerly_and_says_why(tmp_path, weight, reason):
    assert_falls_back([trained(tmp_path, mode, weight) for mode in ("eager", "recorded")], reason)


def test_counters_in_closures_iterators_and_hooks_are_found(tmp_path):
    def in_a_closure():
        calls = 0

        def weight(*_):
            nonlocal calls
            calls += 1
            return 2 if calls > 20 else 1

        return weight

    def in_an_iterator():
        steps = itertools.count()
        return lambda *_: 2 if next(steps) > 20 else 1

    def in_a_hook(model):
        scale = in_a_closure()
        model[0].weight.register_hook(lambda gradient: gradient * scale())

    modes = ("eager", "recorded")
    assert_falls_back([trained(tmp_path, mode, in_a_closure()) for mode in modes], "changes `calls`")
    assert_falls_back([trained(tmp_path, mode, in_an_iterator()) for mode in modes], "`steps`, an iterator")
    assert_falls_back([trained(tmp_path, mode, prepare=in_a_hook) for mode in modes], "changes `calls`")


def test_if_the_gpu_refuses_auto_goes_on_eagerly_and_recorded_stops(tmp_path, simulated_graphs, monkeypatch):
    simulated_graphs.refuses = True
    with pytest.raises(UserError, match=r"could not record a step .*not permitted.*`step_mode: auto`"):
        trained(tmp_path, "recorded")
    eager = trained(tmp_path, "eager")
    monkeypatch.setattr("cl_core.jobs.job.Job.records", True)
    assert_falls_back([eager, trained(tmp_path, "auto")], "the GPU could not record it")


def test_a_diverging_replay_is_caught_at_its_step(tmp_path):
    def overflows(model, x, y):
        model.seen += 1
        return 1 / (20 - model.seen[0])

    with pytest.raises(UserError, match=r"the loss is inf .* step 20 of 32"):
        trained(tmp_path, "recorded", overflows)


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (lambda x, host: x * torch.ones(()) + x.sum(), ""),
        (lambda x, host: x + torch.ones(3).to("meta"), "between the host and the device"),
        (lambda x, host: x[torch.arange(2)], "between the host and the device"),
        (lambda x, host: x * torch.rand(()), "on the host"),
        (lambda x, host: x * host.add_(1), "on the host"),
    ],
)
def test_beside_a_device_only_constants_may_lie_on_the_host(step, fault):
    watch, host = Watch("meta", {"x": torch.ones(3, device="meta")}), torch.zeros(())
    watch.run(lambda inputs: {"y": step(inputs["x"], host)})
    assert fault in watch.fault and bool(fault) == bool(watch.fault)


def test_a_plug_ins_own_step_function_still_runs(tmp_path):
    job, layer = bare_job(tmp_path, step_mode="recorded"), nn.Linear(1, 1)
    optimiser = torch.optim.SGD(layer.parameters())
    optimise(job, "own", layer, optimiser, 2, 3, lambda epoch, index: {"loss": torch.tensor(float(index))})
    assert job.facts == {"curves": {"own": [{"loss": 1}] * 2}, "step_mode": "eager"}
