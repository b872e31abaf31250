"""What a GPU compiles, compiled here for the CPU."""

import os

import pytest
import torch
from support import in_new_process
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.utils import counters
from torch._functorch.compilers import nop

from cl_core.config.text import Distillation
from cl_core.config.vision import Network
from cl_core.text.language_model import _centred_logits, token_losses
from cl_core.text.parts.distillation import divergence
from cl_core.train.cuda_graphs import compiling
from cl_core.train.cuda_graphs.compiling import Compiler, compilable
from cl_core.train.precision import speed_up
from cl_core.vision.encoders.networks import build_encoder, place
from cl_core.vision.inversion.decoder import ConditionalDecoder
from cl_core.vision.inversion.probing import probed
from cl_core.vision.methods.ssre import side_branches

pytestmark = pytest.mark.counted


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """It traces and differentiates as the real one does, and spares the test the C++ compiler."""
    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **options: real(function, backend="aot_eager", **options))
    monkeypatch.setenv(compiling.CACHE_VARIABLE, str(tmp_path))
    compiling._compiled.cache_clear()
    counters.clear()
    torch.manual_seed(0)
    yield Compiler(tmp_path, pytest.fail)
    compiling._compiled.cache_clear()


def assert_compiles_once(compiler, loss, parameters, graphs, tolerance=1e-3):
    def result():
        torch.manual_seed(0)
        value = loss()
        return torch.cat([value[None], *(x.flatten() for x in torch.autograd.grad(value, parameters))])

    plain = result()
    with compiler.in_use():
        # The second call is the one that a GPU captures, so it must find its code ready.
        for _ in range(2):
            assert (result() - plain).norm() < tolerance * plain.norm()
    assert counters["stats"]["unique_graphs"] == graphs


@pytest.mark.slow
@pytest.mark.parametrize("bf16", [False, True])
def test_the_decoder_and_its_batch_norm_loss_compile_whole(compiler, bf16):
    network = Network(width=8, image_size=16)
    decoder, encoder = ConditionalDecoder(3, 8, network), build_encoder(network).eval().requires_grad_(False)
    speed_up(decoder.layers, "cuda", bf16)

    def loss():
        features, divergences = probed(encoder, decoder(torch.arange(6) % 3), bf16)
        assert len(divergences) == 20
        return features.mean() + divergences.sum()

    assert_compiles_once(compiler, loss, list(decoder.parameters()), 2, 0.3 if bf16 else 1e-3)


@pytest.mark.slow
def test_an_encoder_compiles_whole_with_ssres_branches(compiler):
    encoder, images = build_encoder(Network(width=8)).eval(), torch.randn(4, 3, 16, 16)
    speed_up(encoder, "cuda", False)
    with side_branches(encoder) as branches:
        assert_compiles_once(compiler, lambda: encoder(images).sum(), list(branches), 1)


@pytest.mark.slow
def test_one_compilation_of_the_token_losses_serves_every_shape(compiler):
    weight = torch.randn(100, 16, requires_grad=True)

    def loss():
        total = 0
        for count in (32, 48, 96):
            logits = _centred_logits(torch.randn(count, 16), weight, None)
            total = total + token_losses(logits, torch.randint(100, (count,))).mean()
            total = total + divergence(logits, logits.flip(0), Distillation()).mean()
        return total

    assert_compiles_once(compiler, loss, [weight], 3, 0.02)


def test_what_cannot_be_compiled_runs_as_it_is_with_a_warning(compiler, tmp_path):
    warnings, branching = [], compilable(dynamic=False)(lambda x: x + 1 if x.sum() > 0 else x)
    with Compiler(tmp_path, warnings.append).in_use():
        assert branching(torch.ones(1)) == branching(torch.ones(1)) == 2
    assert len(warnings) == 1 and "run uncompiled" in warnings[0]


def test_too_many_variants_run_uncompiled_with_a_warning(compiler, tmp_path):
    warnings, double = [], compilable(dynamic=False)(lambda x: 2 * x)
    with torch._dynamo.config.patch(recompile_limit=1), Compiler(tmp_path, warnings.append).in_use():
        assert [double(torch.ones(size)).sum() for size in (2, 3, 4)] == [4, 6, 8]
    assert len(warnings) == 1 and "run uncompiled" in warnings[0]


def test_a_backward_pass_that_cannot_be_compiled_only_warns(compiler, tmp_path, monkeypatch):
    def refuse(graph, inputs):
        raise RuntimeError("no C compiler")

    backend = aot_autograd(fw_compiler=nop, bw_compiler=refuse)
    monkeypatch.setattr(torch, "compile", lambda function, **options: torch._dynamo.optimize(backend)(function))
    warnings, square, x = [], compilable(dynamic=False)(lambda x: x * x), torch.tensor(3.0, requires_grad=True)
    with Compiler(tmp_path, warnings.append).in_use():
        square(x).backward()
    assert x.grad == 6 and len(warnings) == 1


def compile_a_network(folder, expected):
    os.environ.pop(compiling.CACHE_VARIABLE, None)
    network = place(torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU()), "cpu")
    speed_up(network, "cuda", False)
    with Compiler(folder, pytest.fail).in_use():
        network(torch.randn(2, 3, 8, 8)).sum().backward()
    assert counters["aot_autograd"][expected] == 1


@pytest.mark.slow
def test_a_second_job_finds_the_code_in_the_stores_cache(tmp_path):
    for expected in ("autograd_cache_miss", "autograd_cache_hit"):
        in_new_process(compile_a_network, tmp_path, expected)
    assert any(tmp_path.iterdir())
