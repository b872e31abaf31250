"""Each fast path against the plain version that benchmarks/run.py times it with."""

import copy
import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from speed import plain_text, plain_vision
from support import ROOT, compute, plan_of, small_backbone, steps_of, text_config, vision_config
from torch import nn

from cl_core.config.vision import Network
from cl_core.jobs.job import Job
from cl_core.store.store import Store
from cl_core.text.batch import Batch
from cl_core.text.decoding.generation import generate
from cl_core.text.steps.loading import new_method
from cl_core.text.steps.train_task import new_lesson
from cl_core.train import precision
from cl_core.train.seeding import seed_stream
from cl_core.vision.encoders.built_in import GlobalMean
from cl_core.vision.encoders.folding import fold_batch_norms
from cl_core.vision.encoders.networks import batch_norms, build_encoder, place
from cl_core.vision.inversion.probing import ChannelMoments, probed
from cl_core.vision.methods.lwf import Lwf

PAIRS = [
    (" ".join(["word", "other"][: 1 + n % 2] * (1 + 3 * n % 5)), " ".join(["yes"] * (1 + n % 4))) for n in range(8)
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same_loss_and_gradient(fast, plain, fast_parameters, plain_parameters):
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=1e-6)
    pairs = ((fast, fast_parameters), (plain, plain_parameters))
    ours, theirs = (torch.cat([x.flatten() for x in torch.autograd.grad(y, list(xs))]) for y, xs in pairs)
    assert (ours - theirs).norm() < 1e-4 * theirs.norm()


def with_statistics(module):
    for layer in batch_norms(module):
        for values in (layer.running_mean, layer.running_var, layer.weight.data, layer.bias.data):
            values.uniform_(0.5, 1.2)
    return module


@pytest.fixture(params=["auto", 1])
def pcgr_lesson(tmp_path, request):
    settings = {"backbone": str(small_backbone(tmp_path / "model", "gpt2")), "latent_size": 4, "batch_size": 3}
    settings["latent_scale"] = request.param
    step = steps_of(plan_of(text_config(tmp_path, ["pcgr"], recipe="gpt2", settings=settings)), "train_task")[-1]
    job = Job(step, Store(tmp_path), tmp_path, print)
    method, teacher = (new_method(job, step).eval() for _ in range(2))
    method.projection.weight.data.normal_(std=0.3)
    teacher.lm.model.base_model.ln_f.weight.data.uniform_(0.5, 1.5)
    examples = method.lm.template.encode("a", PAIRS)
    lesson = new_lesson(job, method, examples, [replace(item, replayed=True) for item in examples])
    lesson.teacher, lesson.progress = teacher.requires_grad_(False), 0.24
    return lesson


@pytest.mark.parametrize("replayed", [False, True])
def test_pcgrs_two_packed_passes_equal_a_padded_pass_per_term(pcgr_lesson, replayed):
    lesson, method = pcgr_lesson, pcgr_lesson.method
    items = (lesson.replayed if replayed else lesson.examples)[::-1]
    torch.manual_seed(1)
    fast = method.loss(lesson, Batch(items, "cpu"))["loss"]
    torch.manual_seed(1)
    seed_stream(int(torch.randint(2**31, ())))
    plain = plain_text.loss(method, lesson.teacher if replayed else None, items, torch.randn(8, 4), beta=1)
    assert_same_loss_and_gradient(fast, plain, method.parameters(), method.parameters())


def test_cached_decoding_equals_reading_everything_again(pcgr_lesson):
    lm, prompts = pcgr_lesson.method.lm, [item.tokens[: item.answer_start] for item in pcgr_lesson.examples]
    assert [item.text for item in generate(lm, prompts, 6)] == plain_text.generate(lm, prompts, 6, None)


def test_channels_last_with_a_folded_teacher_equals_the_plain_lwf_step():
    plain = with_statistics(Lwf(Network(width=8, image_size=16), None, lwf_weight=10, lwf_temperature=2)).double()
    plain.add_task(3)
    teacher = copy.deepcopy(plain).double().eval().requires_grad_(False)
    plain.add_task(2)
    fast, folded = place(copy.deepcopy(plain.double().train()), "cpu"), copy.deepcopy(teacher)
    fold_batch_norms(folded.encoder)
    plain.encoder[-1] = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    images, labels = torch.randn(6, 3, 16, 16).double(), torch.tensor([3, 4, 3, 4, 4, 3])
    lesson = SimpleNamespace(teacher=place(folded, "cpu"))
    loss = fast.loss(lesson, images.contiguous(memory_format=torch.channels_last), labels)["loss"]
    assert not batch_norms(folded) and isinstance(fast.encoder[-1], GlobalMean)
    expected = plain_vision.lwf_loss(plain, teacher, images, labels)
    assert_same_loss_and_gradient(loss, expected, fast.parameters(), plain.parameters())


@pytest.mark.parametrize(
    ("encoder", "all_folded"),
    [("torchvision:resnet18", True), ("torchvision:mobilenet_v3_small", True), ("timm:test_efficientnet", False)],
)
def test_folding_changes_no_librarys_features(encoder, all_folded):
    network, images = with_statistics(build_encoder(Network(encoder=encoder))).eval(), torch.randn(2, 3, 32, 32)
    expected = network(images)
    fold_batch_norms(network)
    assert (network(images) - expected).norm() < 1e-4 * expected.norm()
    assert (not batch_norms(network)) == all_folded


def test_the_fused_batch_norm_loss_equals_autograds():
    assert torch.autograd.gradcheck(ChannelMoments.apply, (3 + torch.randn(3, 2, 2, 2).double()).requires_grad_())
    old = SimpleNamespace(encoder=with_statistics(build_encoder(Network(width=8))).double().eval())
    old.modules, images = old.encoder.modules, torch.randn(4, 3, 16, 16).double().requires_grad_()
    settings = {"alpha": 0, "decoder_temperature": 1}
    plain = plain_vision.decoder_loss(old, images, torch.zeros(4).long(), torch.ones(1, 64).double(), settings)
    assert_same_loss_and_gradient(probed(old.encoder, images)[1].sum(), plain, [images], [images])


def test_the_moments_of_bf16_maps_and_their_gradient_are_summed_in_fp32():
    maps = (30 + torch.randn(64, 4, 8, 8)).bfloat16().contiguous(memory_format=torch.channels_last).requires_grad_()
    weights, exact = tuple(torch.randn(2, 4)), maps.detach().double().requires_grad_()
    found, expected = ChannelMoments.apply(maps), torch.var_mean(exact, dim=(0, 2, 3), correction=0)[::-1]
    torch.testing.assert_close(found, [x.float() for x in expected], rtol=1e-4, atol=0)
    [ours], [plain] = torch.autograd.grad(found, maps, weights), torch.autograd.grad(expected, exact, weights)
    assert (ours - plain).norm() < 4e-3 * plain.norm()


def first_losses(agenda, kind):
    records = (agenda.store.record(step.id) for step in steps_of(agenda.plan, kind))
    return [x["facts"]["curves"]["train"][0]["loss"] for x in records]


@pytest.mark.parametrize(
    ("make", "methods", "kind"),
    [(text_config, ["pcll", "sapt"], "train_task"), (vision_config, ["lwf"], "train_encoder")],
)
def test_bf16_is_close_to_fp32_and_falls_back_where_it_is_slow(tmp_path, monkeypatch, make, methods, kind):
    def run(name, precision_setting):
        settings = {"epochs": 1, "lr": 1e-4, "precision": precision_setting}
        settings |= {"first_lr": 1e-4} if make is vision_config else {}
        return compute(make(tmp_path, methods, settings=settings) | {"output": str(tmp_path / name)})

    exact = first_losses(run("fp32", "fp32"), kind)
    monkeypatch.setattr(precision, "has_fast_bf16", lambda device: False)
    agenda = run("fallback", "bf16")
    assert first_losses(agenda, kind) == exact
    assert "trained in fp32" in agenda.store.record(steps_of(agenda.plan, kind)[0].id)["warnings"][0]
    monkeypatch.setattr(precision, "has_fast_bf16", lambda device: True)
    rounded = first_losses(run("bf16", "bf16"), kind)
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.05)


@pytest.mark.slow
def test_the_benchmark_writes_its_list(tmp_path):
    names = ["decoder_step"]
    command = [sys.executable, ROOT / "benchmarks/run.py", "--json", "out.json", "--threads", "1", "--only", *names]
    subprocess.run([*command, "--rounds", "2"], cwd=tmp_path, check=True)
    rows = json.loads((tmp_path / "out.json").read_text())
    assert [row["name"] for row in rows] == names
    for row in rows:
        assert all(0 < row["spread"][x][0] <= row[x] <= row["spread"][x][1] for x in ("plain_s", "eager_s", "ours_s"))
        assert row["device"] and row["share_of_peak"] > 0
