"""Each step runs on one process and on CPU ranks, from the same parents. Updates and outputs must agree."""

import os
from collections import Counter
from dataclasses import replace
from importlib import import_module

import pytest
import torch
from pinned_runs import METHODS, pinned_config
from safetensors.torch import load_file, save_file
from support import ROOT, STEADY_IMAGES, build, compute, lineage, read_csv, small_backbone, text_config, vision_config
from torch.nn import functional as F

from cl_core.errors import UserError
from cl_core.jobs.execute import FOR_RANKS, execute
from cl_core.jobs.job import Job
from cl_core.jobs.several.launching import work_on_ranks
from cl_core.ranks.group import Group
from cl_core.ranks.shards import whole
from cl_core.train.stage import Trainer

pytestmark = pytest.mark.shallow
UPDATES = 2
LABS = {"plugins": [str(ROOT / "tests" / name) for name in ("ranks_lab", "open_lab")]}
SHARDED = ("finetune", "adapter", "acm", "o_lora", "sapt", "inscl", "lamol_g", "pcll", "pcgr_guarded")


@pytest.fixture(autouse=True, scope="module")
def one_core():
    """These ranks mostly wait for each other, and gloo's waiting would take the other test process's core too."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    # Under this policy, gloo's threads do not interrupt the very thread that they wait for.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    yield
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    os.sched_setaffinity(0, cores)


@pytest.fixture(autouse=True, scope="module")
def preloaded():
    """As in the process that a workflow's jobs are forked from. Otherwise each rank would import these."""
    for module in FOR_RANKS:
        import_module(module)


def smooth(patch):
    """In so small a network, one unit that rounding takes across ReLU's kink moves the gradient by a percent."""
    patch.setattr(F, "relu", lambda x, inplace=False: F.softplus(x, beta=5))
    patch.setattr(F, "leaky_relu", lambda x, *given: F.silu(x))
    # The adapters of images have a dropout that no setting turns off.
    patch.setattr(F, "dropout", lambda x, *given, **named: x)


def compared(config, folder, **resources):
    """Returns the agenda, and for each step that ran on ranks its gaps and its record."""
    found, updated, counts = {}, Trainer._updated, Counter()

    def noting(trainer, update, number):
        terms = updated(trainer, update, number)
        if number < UPDATES:
            own = {
                name: whole(x.grad).contiguous().clone() for name, x in trainer.parameters.items() if x.grad is not None
            }
            counts[stage := (trainer.job.step.key, trainer.job.step.devices, trainer.stage.name)] += 1
            file = folder / stage[0] / f"{stage[2]} {number} {counts[stage]}.{stage[1]}"
            if not Group.rank and counts[stage] <= 2 * UPDATES:
                save_file(own | {"the loss": terms["loss"].clone()}, file)
        return terms

    def run_step(step, store, say):
        (notes := folder / step.key).mkdir(parents=True)
        execute(step, store, say)
        own = step.context.resources.model_copy(update={"devices_per_job": 2} | resources)
        step = replace(step, context=replace(step.context, resources=own))
        is_first_score = step.kind.startswith("evaluate") and (
            "-3-classes" in step.key or "-t1-" in step.roles.get("model", "")
        )
        if step.devices == 1 or getattr(step, "embeds", None) or is_first_score:
            return
        (out := notes / "out").mkdir()
        record, gaps = work_on_ranks(Job(step, store, out, say), 1), {}
        for file in notes.glob("*.1"):
            one, several = load_file(file), load_file(file.with_suffix(f".{step.devices}"))
            gaps[f"loss of {file.stem}"] = gap(*({"": x.pop("the loss")} for x in (one, several)))
            gaps[f"gradient of {file.stem}"] = gap(one, several)
        assert {x.name for x in out.iterdir()} == store.record(step.id)["bytes"].keys()
        for file, twin in ((x, store.folder(step.id) / x.name) for x in out.iterdir()):
            if file.suffix == ".safetensors":
                assert header(file) == header(twin)
                one, several = load_file(twin), load_file(file)
                # Adam turns the rounding of a gradient that should be zero into a whole step.
                names = [x for x in one if "curves" not in record["facts"] or "running_" in x]
                gaps[file.name] = gap(*({name: x[name] for name in names} for x in (one, several)))
            elif file.suffix == ".jsonl" and not step.trains:
                gaps[file.name] = float(file.read_bytes() != twin.read_bytes())
        found[step.id] = gaps, record

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_updated", noting)
        smooth(patch)
        return compute(config, run_step), found


def header(file):
    content = file.read_bytes()
    return content[: 8 + int.from_bytes(content[:8], "little")]


def gap(one, several):
    assert one.keys() == several.keys()
    ours, theirs = (torch.cat([torch.zeros(1), *(x[name].double().flatten() for name in one)]) for x in (one, several))
    return float((ours - theirs).norm() / ours.norm().clamp(min=1e-12))


def check(outcome, method, tolerance=1e-3, is_divided=True):
    agenda, found = outcome
    for step in lineage(agenda, method).keys() & found.keys():
        gaps, record = found[step]
        assert {name: x for name, x in gaps.items() if not x < tolerance} == {}, step
        if "train" in record["facts"].get("curves", {}):
            assert any(name.startswith("gradient") for name in gaps)
            assert ("no faster" in str(record["warnings"])) != is_divided


def every_method(family, sharded, folder):
    config = pinned_config(family, folder)
    study = config["studies"]["s"]
    study["methods"] = [x for x in study["methods"] if not sharded or x in SHARDED]
    # Text has 24 examples, so the ranks get 11 and 12 rows, and then a batch has fewer rows than ranks.
    text = {"epochs": 2, "batch_size": 23, "guard_texts": 4, "guard_tokens": 4}
    study["settings"] |= text if family == "text" else {"epochs": 1, "first_epochs": 1}
    return compared(config, folder / "notes", sharded=sharded)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return every_method("text", False, tmp_path_factory.mktemp("text"))


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    return every_method("vision", False, tmp_path_factory.mktemp("vision"))


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    return every_method("text", True, tmp_path_factory.mktemp("sharded"))


@pytest.mark.slow
@pytest.mark.parametrize(("family", "method"), METHODS)
def test_every_method_takes_the_same_updates_on_two_ranks(request, family, method):
    check(request.getfixturevalue(family), method)


@pytest.mark.slow
@pytest.mark.parametrize("method", SHARDED)
def test_each_way_to_use_a_backbone_takes_the_same_updates_when_sharded(sharded, method):
    check(sharded, method)


@pytest.mark.slow
@pytest.mark.parametrize(("make", "method"), [(text_config, "pcgr"), (vision_config, "lwf"), (vision_config, "der_pp")])
def test_whole_runs_end_with_the_same_scores_and_buffers(tmp_path, monkeypatch, make, method):
    smooth(monkeypatch)
    settings, ways = STEADY_IMAGES, [{}, {"devices_per_job": 2}]
    if make is text_config:
        settings, ways = {"layers": 1, "epochs": 20}, [*ways, {"devices_per_job": 2, "sharded": True}]
    scores, buffers = [], []
    for number, way in enumerate(ways):
        output = tmp_path / str(number)
        tables = build(make(tmp_path, [method], settings=settings | way) | {"output": str(output)})
        scores.append([float(row["score"]) for row in read_csv(tables / "scores.csv")])
        files = sorted(output.glob("store/*/*/buffer.safetensors"))
        buffers.append([load_file(file)[name].tolist() for file in files for name in ("pixels", "labels")])
    assert scores == [scores[0]] * len(ways) and max(scores[0]) > 50
    assert buffers == [buffers[0]] * len(ways) and bool(buffers[0]) == (method == "der_pp")


def test_three_ranks_share_micro_batches_of_unequal_lengths(tmp_path):
    settings = {"epochs": 6, "batch_size": 12, "micro_batch_size": 5, "top_k": 2, "max_grad_norm": 0.1}
    check(
        compared(text_config(tmp_path, ["lamol_t"], settings=settings), tmp_path / "notes", devices_per_job=3),
        "lamol_t",
    )


def test_a_plug_ins_coupled_loss_and_own_gradients_are_right(tmp_path):
    methods = ["contrastive", "gradient_penalty", "inner_maps", "sam", "own_backward"]
    settings = {"first_lr": 1e-6, "first_epochs": 1, "image_size": 16}
    outcome = compared(vision_config(tmp_path, methods, settings=settings, stop_after=1) | LABS, tmp_path / "notes")
    for method in methods:
        check(outcome, method, is_divided=method != "inner_maps")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "method", "settings"),
    [
        ("gpt2", "pcgr", {"activation_checkpointing": True}),
        ("llama", "a_gem", {"peft_rank": 2, "frozen_base": "shared"}),
        ("llama", "pcgr", {"peft_rank": 2, "frozen_base": "shared_bf16", "precision": "bf16"}),
        ("t5", "finetune", {}),
    ],
)
def test_pretrained_models_take_the_same_updates_when_sharded(tmp_path, architecture, method, settings):
    settings = settings | {"backbone": str(small_backbone(tmp_path / "model", architecture)), "epochs": 1, "lr": 1e-3}
    outcome = compared(text_config(tmp_path, [method], settings=settings), tmp_path / "notes", sharded=True)
    check(outcome, method, 0.1 if "precision" in settings else 1e-3)


def test_ranks_that_drift_apart_stop_the_job(tmp_path):
    with pytest.raises(UserError, match="ended with different weights"):
        compute(vision_config(tmp_path, ["unseeded"], settings={"devices_per_job": 2}) | LABS)


def test_a_plug_in_that_needs_flat_weights_is_told_of_sharding(tmp_path):
    with pytest.raises(UserError, match=r"one vector.*`sharded: false`(.|\n)*ranks_lab/methods.py"):
        compute(text_config(tmp_path, ["flat"], settings={"devices_per_job": 2, "sharded": True}) | LABS)
