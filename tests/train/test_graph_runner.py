"""A loss is replayed with the eager result, or its record is refused, or its replay is rejected."""

import gc
import random
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import bare_job
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn import functional as F

from cl_core.errors import GraphMismatch, UserError
from cl_core.train.cuda_graphs import graphs
from cl_core.train.cuda_graphs.check import GRADIENT, mismatch
from cl_core.train.cuda_graphs.watch import Emulation, Watch
from cl_core.train.optimise import optimise
from cl_core.train.progress import saved_work
from cl_core.train.stage import LrSchedule, Stage, Update, train

pytestmark = pytest.mark.counted


class Model(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 3))
        self.register_buffer("seen", torch.zeros(3))
        self.step, self.average, self.generator = 0, torch.zeros(()), torch.Generator()


def trained(folder, mode, weight=lambda model, x, y: 1, epochs=8, **resources):
    """Epochs of three full batches and a short one. `weight` is the part of the loss that a plug-in wrote."""
    for seed in (torch.manual_seed, random.seed, np.random.seed):
        seed(0)
    model, job = Model(), bare_job(folder, step_mode=mode, **resources)

    def draw(position):
        model.step, count = 4 * position.epoch + position.index, 5 if position.index == 3 else 8
        yield Update({"x": torch.randn(count, 4), "y": torch.randint(3, (count,))})

    def loss(update):
        x, y = update.tensors.values()
        yield {"loss": weight(model, x, y) * F.cross_entropy(model(x), y)}

    schedule = LrSchedule(epochs, 4, lambda epoch, index: 0.1 / (1 + epoch))
    train(job, Stage("train", model, draw, loss, torch.optim.SGD(model.parameters(), momentum=0.9), schedule, 1.0))
    return model.state_dict(), job


def counts_in_a_buffer(model, x, y):
    model.seen += F.one_hot(y, 3).sum(dim=0)
    return 1 + 1 / model.seen.sum()


FIT = [
    lambda model, x, y: 1,
    lambda model, x, y: torch.rand(()) * len(x) / 8,
    lambda model, x, y: x.mul_(2).view(torch.int32).float().mean().sign().abs(),
    counts_in_a_buffer,
]


@pytest.mark.parametrize("on_a_gpu", [False, True])
@pytest.mark.parametrize("weight", FIT)
def test_replaying_and_checking_give_the_eager_weights_and_curve(tmp_path, request, weight, on_a_gpu):
    cuda = on_a_gpu and request.getfixturevalue("simulated_graphs")
    (eager, eager_job), (recorded, job) = (trained(tmp_path, mode, weight) for mode in ("eager", "recorded"))
    torch.testing.assert_close(recorded, eager, rtol=0, atol=0)
    assert job.facts["curves"] == eager_job.facts["curves"]
    assert (job.warnings, job.facts["step_mode"], eager_job.facts["step_mode"]) == ([], "recorded", "eager")
    # Of 22 and 6 replays: the 2nd, the 16th and the last, and the 2nd and the last.
    assert (job.facts["replays"], job.facts["replays_checked"]) == (28, 5)
    assert not cuda or (cuda.captures, cuda.replays) == (2, 30)


@pytest.mark.parametrize("resources", [{"checked_replays": "all"}, {"save_every_seconds": 0}])
def test_checking_every_replay_or_before_every_save_changes_nothing(tmp_path, resources):
    eager, _ = trained(tmp_path, "eager", counts_in_a_buffer)
    recorded, job = trained(tmp_path, "recorded", counts_in_a_buffer, **resources)
    torch.testing.assert_close(recorded, eager, rtol=0, atol=0)
    assert job.facts["replays_checked"] == job.facts["replays"] == 28


def test_a_long_stage_runs_its_python_in_one_step_of_a_hundred(tmp_path):
    calls = []
    trained(tmp_path, "recorded", lambda model, x, y: calls.append(len(x)) or 1, epochs=400)
    # Two rehearsals and the capture, three early checks, the 512th and 1,024th, and the last.
    assert (calls.count(8), calls.count(5)) == (9, 7)


def test_a_loss_on_a_cpu_is_eager_unless_asked(tmp_path):
    assert trained(tmp_path, "auto")[1].facts["step_mode"] == "eager"


def rebinds_an_average(model, x, y):
    model.average = 0.9 * model.average + x.mean()
    return 1 + model.average.abs()


def rebinds_a_buffer(model, x, y):
    model.seen = model.seen + 1
    return 1


@pytest.mark.parametrize(
    "weight",
    [
        lambda model, x, y: 1 + model.step / 1000,
        lambda model, x, y: 2 if model.step > 29 else 1,
        lambda model, x, y: 1 + random.random(),
        lambda model, x, y: 1 + np.random.rand(),
        lambda model, x, y: 1 + torch.initial_seed() % 1000 / 1000,
        rebinds_an_average,
        rebinds_a_buffer,
    ],
)
def test_a_value_that_is_baked_in_is_rejected(tmp_path, weight):
    with pytest.raises(
        UserError, match=r"the CUDA graph of the stage 'train' was rejected, because .* Set `step_mode`"
    ):
        trained(tmp_path, "recorded", weight)


def stale_input(cuda, monkeypatch):
    first = {}
    monkeypatch.setattr(graphs, "pinned", lambda tensor: first.setdefault(tensor.shape, tensor))


def frozen_dropout(cuda, monkeypatch):
    """The generator still advances as it should."""

    def replay(trace):
        buffers = {slot: x.clone() for slot, x in trace._outside.items()}
        trace.launch({})
        for slot, values in buffers.items():
            trace._outside[slot].copy_(values)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            trace.launch({})

    cuda.replay = replay


def dropped_gradient(cuda, monkeypatch):
    """The last one is not copied out of the graph."""

    def replay(trace):
        copying = trace.calls[-1]
        trace.calls[-1] = replace(copying, arguments=[x[:-1] for x in copying.arguments])
        trace.launch({})
        trace.calls[-1] = copying

    cuda.replay = replay


def still_generator(cuda, monkeypatch):
    cuda.replay = torch.random.fork_rng()(cuda.replay)


@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        (stale_input, "loss is off by"),
        (frozen_dropout, "loss is off by"),
        (dropped_gradient, "the gradient of 3.bias differs"),
        (still_generator, "the random generator of cpu differs"),
    ],
)
def test_a_fault_of_the_graph_is_rejected_at_its_second_replay(tmp_path, simulated_graphs, monkeypatch, plant, symptom):
    plant(simulated_graphs, monkeypatch)
    with pytest.raises(UserError, match=f"was rejected, because {symptom}"):
        trained(tmp_path, "recorded")
    assert simulated_graphs.replays == 2


@pytest.mark.parametrize("seconds", [0, 600])
def test_a_fault_from_step_300_on_reaches_no_save(tmp_path, auto_records, seconds):
    with pytest.raises(GraphMismatch):
        trained(tmp_path, "auto", lambda model, x, y: 1 + (model.step >= 300), epochs=80, save_every_seconds=seconds)
    saved = saved_work(bare_job(tmp_path), "train")
    assert (saved and saved[1]["position"]["step"]) == (None if seconds else 300)


def seeds(model, x, y):
    with torch.random.fork_rng():
        torch.manual_seed(3)
        return torch.rand(())


@pytest.mark.parametrize(
    ("weight", "reason"),
    [
        (lambda model, x, y: 1 + abs(x.mean().item()), r"reads a tensor on the host \(test_graph_runner.py, line"),
        (lambda model, x, y: 2 if x.sum() > 0 else 1, "reads a tensor on the host"),
        (lambda model, x, y: 2 if sum(y.tolist()) > 99 else 1, "reads a tensor on the host"),
        (lambda model, x, y: 2 if y.numpy().sum() > 99 else 1, "reads a tensor on the host"),
        (lambda model, x, y: 1 + x[y == 0].sum().abs(), "reads a tensor on the host"),
        (lambda model, x, y: len(y.unique()), "reads a tensor on the host"),
        (lambda model, x, y: F.one_hot(y).float().mean(), "reads a tensor on the host"),
        (lambda model, x, y: torch.tensor([1.0, 2.0]).mean(), "makes a tensor from Python's values"),
        (lambda model, x, y: torch.rand((), generator=model.generator), "a random generator of its own"),
        (seeds, "seeds or restores"),
    ],
)
def test_the_emulation_refuses_what_a_gpu_would_and_says_why(tmp_path, weight, reason):
    with pytest.raises(UserError, match=f"the stage 'train' cannot be recorded as a CUDA graph: .*{reason}"):
        trained(tmp_path, "recorded", weight)


def test_after_a_failed_capture_its_memory_is_free_and_steps_are_eager(tmp_path, simulated_graphs, auto_records):
    held, found = [], []

    def runs_out(model, x, y):
        found.extend(activation() for activation in held)
        if simulated_graphs.is_capturing and len(x) == 5:
            activation = x + 1
            held.append(weakref.ref(activation))
            raise torch.OutOfMemoryError("CUDA out of memory")
        found.extend(simulated_graphs.alive if held and model.step > 11 else ())
        return 1

    (eager, _), (weights, job) = trained(tmp_path, "eager"), trained(tmp_path, "auto", runs_out)
    torch.testing.assert_close(weights, eager, rtol=0, atol=0)
    assert set(found) == {None} and job.facts["step_mode"] == "eager"
    assert job.warnings == [
        "the stage 'train' runs eagerly, which is slower, because the GPU could not record it as a CUDA graph "
        "(OutOfMemoryError: CUDA out of memory)."
    ]


def test_a_check_that_has_no_room_rejects_the_replay(tmp_path, auto_records):
    def runs_out(model, x, y):
        if model.step == 4:
            raise torch.OutOfMemoryError
        return 1

    with pytest.raises(GraphMismatch, match="too little memory to check it"):
        trained(tmp_path, "auto", runs_out)


def test_no_graph_outlives_its_stage(tmp_path, simulated_graphs):
    gc.disable()
    try:
        trained(tmp_path, "recorded")
        with pytest.raises(UserError) as still_held:
            trained(tmp_path, "recorded", lambda model, x, y: model.step)
        assert still_held.traceback and simulated_graphs.captures == 3 and not simulated_graphs.alive
    finally:
        gc.enable()


def test_an_emulated_replay_holds_on_to_nothing():
    inputs = {"x": torch.ones(3)}
    replay = Emulation("cpu").capture(lambda given: {"y": given["x"] + 1}, inputs)
    gc.disable()
    try:
        memory = StorageWeakRef(replay(inputs)["y"].untyped_storage())
        assert memory.expired()
    finally:
        gc.enable()


def overflows(model, x, y):
    model.seen += 1
    return 1 / (20 - model.seen[0])


def test_a_diverging_replay_is_caught_at_its_step_or_left_to_eager_steps(tmp_path, auto_records):
    with pytest.raises(UserError, match=r"the loss is inf .* step 20 of 32"):
        trained(tmp_path, "recorded", overflows)
    with pytest.raises(GraphMismatch, match="the loss is inf"):
        trained(tmp_path, "auto", overflows)


@pytest.mark.parametrize("mode", ["eager", "recorded"])
def test_weights_that_are_not_finite_are_never_saved(tmp_path, mode):
    def has_no_slope_in_the_last_step(model, x, y):
        model.seen += 1
        return 1 + (0 * model[0].bias[0] + 32 - model.seen[0]).sqrt()

    with pytest.raises(UserError, match=r"a weight is not finite .* step 32 of 32"):
        trained(tmp_path, mode, has_no_slope_in_the_last_step, save_every_seconds=0)
    tensors, _ = saved_work(bare_job(tmp_path), "train")
    assert all(x.isfinite().all() for x in tensors.values())


@pytest.mark.parametrize(
    ("name", "error", "bf16", "noise", "passes"),
    [
        ("loss", 3e-6, False, 0, True),
        ("loss", 3e-5, False, 0, False),
        ("loss", 3e-4, True, 0, True),
        ("loss", 3e-3, True, 0, False),
        (GRADIENT + "large", 3e-5, False, 0, True),
        (GRADIENT + "large", 3e-4, False, 0, False),
        (GRADIENT + "large", 3e-4, False, 1e-4, True),
        (GRADIENT + "large", 3e-3, False, 1e-4, False),
        (GRADIENT + "large", 1e-2, True, 0, True),
        (GRADIENT + "large", 3e-2, True, 0, False),
        (GRADIENT + "large", torch.nan, True, 1, False),
        (GRADIENT + "small", -1, False, 0, False),
        (GRADIENT + "rounding", 1, False, 0, True),
    ],
)
def test_rounding_passes_and_more_does_not(name, error, bf16, noise, passes):
    sizes = {"large": 1.0, "small": 1e-5, "rounding": 1e-9}
    expected = {"loss": torch.tensor(2.0)} | {GRADIENT + key: torch.full((3,), x) for key, x in sizes.items()}
    replayed, again = (expected | {name: expected[name] * (1 + share)} for share in (error, noise))
    assert (mismatch(replayed, expected, bf16, lambda: again) == "") == passes
    assert mismatch({}, expected, bf16, dict) == "only the eager run gives loss"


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
    assert job.facts.pop("traces") == {"own": [{"loss": x} for x in (0, 1, 2)] * 2}
    assert job.facts == {"curves": {"own": [{"loss": 1}] * 2}, "step_mode": "eager"}


def test_a_check_reads_terms_from_several_devices(monkeypatch):
    """A plug-in's constant term lies on the host, and torch stacks only tensors of one device."""

    class Elsewhere(torch.Tensor):
        device = "cuda:0"

    def stack(tensors, usual=torch.stack):
        assert len({x.device for x in tensors}) == 1
        return usual(tensors)

    def norms(tensors):
        return [x.abs() for x in tensors]

    monkeypatch.setattr(torch, "stack", stack)
    monkeypatch.setattr(torch, "_foreach_norm", norms)
    expected = {"loss": torch.tensor(2.0).as_subclass(Elsewhere), "constant": torch.tensor(3.0)}
    assert mismatch(expected, expected, False, dict) == ""
    replayed = expected | {"constant": torch.tensor(4.0)}
    assert (
        mismatch(replayed, expected, False, lambda: expected)
        == "constant is off by 1 from the eager result, where its norm is 3"
    )
