"""The tests that need a GPU. bin/gpu-check runs them on a machine without a network."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from support import CATALOG, ROOT, bare_job, compute, save_config, small_backbone, steps_of, text_config, vision_config

from cl_core.jobs.devices import sound_kernels

pytestmark = [pytest.mark.counted, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU is visible")]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(("family", "make"), [("text", text_config), ("vision", vision_config)])
def test_every_method_runs_on_a_gpu(tmp_path, family, make, precision):
    settings = {"precision": precision, "checked_replays": "all"}
    if family == "vision":
        settings |= {"autoaugment": True, "brightness": 0.2, "epochs": 5, "decoder_steps": 6, "generator_steps": 6}
    agenda = compute(make(tmp_path, list(CATALOG.methods_of(family)), settings=settings) | {"use_gpu": True})
    records = [agenda.store.record(step) for step in agenda.pending if not step.startswith("prepare")]
    assert {record["device"] for record in records} == {torch.cuda.get_device_name(0)}
    assert [(x["key"], x["warnings"]) for x in records if x["facts"].get("step_mode") == "eager"] == []
    assert all(x["facts"]["replays"] for x in records if x["kind"].startswith("train"))
    assert all(x["facts"].get("replays") == x["facts"].get("replays_checked") for x in records)
    assert [x["warnings"] for x in records if "eagerly" in str(x["warnings"])] == []


@pytest.mark.parametrize("compilation", ["never", "always"])
@pytest.mark.parametrize(
    ("make", "method", "settings"),
    [
        (text_config, "pcgr", {"lr": 1e-3, "replay_ratio": 0}),
        (vision_config, "pdr", {"epochs": 5, "first_lr": 1e-3, "lr": 1e-3, "image_size": 24, "crop": "resized"}),
    ],
)
def test_graphs_give_the_eager_curves(tmp_path, make, method, settings, compilation):
    curves = []
    for mode in ("eager", "recorded"):
        own = {"step_mode": mode, "compilation": compilation, "checked_replays": "all"}
        # z's noise is drawn on the host for a record, and on the device otherwise.
        own |= {"latent_scale": 1e-6} if make is text_config else {"decoder_steps": 8}
        config = make(tmp_path, [method], settings=settings | own)
        store = compute(config | {"use_gpu": True, "output": str(tmp_path / mode)}).store
        records = [store.record(step) for step in store.ids() if step.startswith("train")]
        assert not [
            warning for x in records for warning in x["warnings"] if "eagerly" in warning or "compil" in warning
        ]
        curves.append([point["loss"] for x in records for curve in x["facts"]["curves"].values() for point in curve])
    assert curves[1] == pytest.approx(curves[0], rel=0.1)


def test_a_gpu_writes_the_cpus_tokens_through_a_graph(tmp_path):
    from cl_core.config.text import Backbone
    from cl_core.text.decoding.generation import generate
    from cl_core.text.language_model import LanguageModel

    lm = LanguageModel(Backbone(), small_backbone(tmp_path, "gpt2")).eval()
    prompts = [[2047, *range(300, 300 + length)] for length in (5, 1, 9, 3)]
    expected = generate(lm, prompts, 12)
    job = replace(bare_job(tmp_path, checked_replays="all"), device="cuda:0")
    lm.cuda().graph_job = lambda: job
    assert generate(lm, prompts, 12) == generate(lm, prompts, 12) == expected
    assert job.facts["replays_checked"] and not job.warnings


def test_fp32_convolutions_are_fp32():
    images, kernels = torch.randn(64, 64, 32, 32), torch.randn(64, 64, 3, 3)
    exact = torch.conv2d(images.double(), kernels.double())
    with sound_kernels():
        assert (torch.conv2d(images.cuda(), kernels.cuda()).cpu() - exact).norm() < 2e-5 * exact.norm()


@pytest.mark.parametrize("width", [64, 192])
def test_masked_attention_has_finite_gradients_where_all_scores_are_low(width):
    query = torch.ones(1, 1, width, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    mask = torch.ones(1, 1, width, width, device="cuda", dtype=torch.bool).tril()
    with sound_kernels():
        attend = torch.nn.functional.scaled_dot_product_attention
        attend(query, -15 * query.detach(), torch.randn_like(query), mask).sum().backward()
    assert query.grad.isfinite().all()


def test_a_fork_of_the_warm_process_gets_the_gpu(tmp_path):
    config = text_config(tmp_path, ["pcgr"]) | {"use_gpu": True}
    command = [sys.executable, "-m", "snakemake", "all_tables", "--cores", "2", "--snakefile", ROOT / "Snakefile"]
    done = subprocess.run([*command, "--configfile", save_config(config)], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "running on cuda" in done.stderr, done.stderr[-3000:]
    assert "imports them for itself" not in done.stderr


@pytest.mark.parametrize(
    ("make", "kind", "settings"),
    [
        (text_config, "train_task", {"lr": 1e-4}),
        (vision_config, "train_encoder", {"first_lr": 1e-4, "crop_padding": 0, "flip": False}),
    ],
)
def test_a_gpu_computes_the_cpus_loss(tmp_path, make, kind, settings):
    """Without dropout and augmentation, whose random streams differ between devices."""
    losses = []
    for use_gpu in (False, True):
        config = make(tmp_path, ["finetune"], settings=settings | {"epochs": 1}, stop_after=1)
        agenda = compute(config | {"use_gpu": use_gpu, "output": str(tmp_path / str(use_gpu))})
        [step] = steps_of(agenda.plan, kind)
        losses.append(agenda.store.record(step.id)["facts"]["curves"]["train"][0]["loss"])
    assert losses[1] == pytest.approx(losses[0], rel=0.01)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two GPUs")
@pytest.mark.parametrize(
    ("make", "method", "settings"),
    [
        (text_config, "pcgr", {"lr": 1e-3, "epochs": 3}),
        (text_config, "pcgr", {"lr": 1e-3, "epochs": 3, "sharded": True, "activation_checkpointing": True}),
        (vision_config, "pdr", {"first_lr": 1e-3, "lr": 1e-3, "image_size": 24, "decoder_lr": 1e-4}),
    ],
)
def test_two_gpus_give_the_curves_of_one(tmp_path, make, method, settings):
    curves = []
    for devices in (1, 2):
        config = make(tmp_path, [method], settings=settings | {"devices_per_job": devices, "step_mode": "eager"})
        store = compute(config | {"use_gpu": True, "output": str(tmp_path / str(devices))}).store
        records = [store.record(step) for step in store.ids() if step.startswith("train")]
        assert {(x["device"], x.get("devices", 1)) for x in records} == {(torch.cuda.get_device_name(0), devices)}
        curves.append([point["loss"] for x in records for curve in x["facts"]["curves"].values() for point in curve])
    assert curves[1] == pytest.approx(curves[0], rel=0.02)
