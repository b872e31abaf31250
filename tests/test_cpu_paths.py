"""Each of the CPU's fast paths against torch's plain way."""

import copy
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from support import small_backbone
from torch import nn
from torch.nn import functional as F

from cl_core.config.text import Backbone, Distillation
from cl_core.jobs import cpu_products
from cl_core.text.batch import Batch
from cl_core.text.language_model import LanguageModel
from cl_core.text.model import vocabulary
from cl_core.text.parts.distillation import distilled_losses
from cl_core.vision.encoders.convolutions import skip_padding
from cl_core.vision.inversion.decoder import UpBlock

pytestmark = pytest.mark.counted
needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def derivatives(output, inputs, twice=True):
    """The output, the gradient of a function of it, and the gradient of that gradient's length."""
    first = torch.autograd.grad(output.float().sin().sum(), inputs, create_graph=twice)
    second = torch.autograd.grad(sum(x.square().sum() for x in first), inputs) if twice else ()
    return [output, *first, *second]


def assert_near(ours, plain, share=1e-4):
    for own, other in zip(ours, plain, strict=True):
        assert own.shape == other.shape and (own - other).norm() <= share * other.norm()


def operators_of(work):
    with torch.autograd.profiler.profile() as profile:
        work()
    return {event.key for event in profile.key_averages()}


@needs_onednn
@pytest.mark.parametrize(
    "product",
    [
        lambda x, w: F.linear(x, w, w[:, 0]),
        lambda x, w: torch.addmm(w[0], x, w),
        lambda x, w: torch.addmm(x, x, w, beta=0.5, alpha=2),
        lambda x, w: x[:, ::2] @ w[::2, 1:],
        lambda x, w: x[:1].expand_as(x) @ w[:, :1].expand_as(w),
        lambda x, w: x.unflatten(0, (2, -1)) @ w.T,
        lambda x, w: x[:2] @ w,
        lambda x, w: x.double() @ w.double(),
    ],
)
def test_products_through_onednn_have_the_plain_values_and_derivatives(product):
    inputs = [(torch.randn(size, 200) / 8).requires_grad_() for size in (260, 200)]
    plain = derivatives(product(*inputs), inputs)
    with cpu_products.through_onednn():
        assert_near(derivatives(product(*inputs), inputs), plain)


@needs_onednn
@pytest.mark.parametrize(
    ("name", "level", "is_used"),
    [("AMD EPYC", "AVX512", True), ("AMD Ryzen 7 3700X", "AVX2", False), ("Intel Xeon", "AVX512", False)],
)
def test_only_amds_cpus_with_avx512_use_onednn_and_only_inside_a_job(monkeypatch, name, level, is_used):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name})
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: level)
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: True)
    product = partial(torch.mm, *torch.randn(2, 200, 200))
    with cpu_products.fastest_products():
        assert ("mkldnn::_linear_pointwise" in operators_of(product)) == is_used
    assert "mkldnn::_linear_pointwise" not in operators_of(product)


def test_an_operator_that_gives_other_values_is_not_used(monkeypatch):
    monkeypatch.setattr(cpu_products, "suits_this_cpu", lambda: True)
    monkeypatch.setattr(cpu_products, "_linear", lambda left, right, bias=None: 0 * left)
    monkeypatch.setattr(cpu_products, "_agrees_with_plain", cpu_products._agrees_with_plain.__wrapped__)
    with cpu_products.fastest_products():
        assert (torch.ones(200, 200) @ torch.ones(200, 200)).unique().tolist() == [200]


@pytest.mark.parametrize(("bf16", "share"), [(False, 1e-4), (True, 3e-2)])
def test_a_vocabulary_in_pieces_gives_the_losses_and_gradients_of_a_whole_one(tmp_path, monkeypatch, bf16, share):
    student, teacher = (
        LanguageModel(Backbone(backbone="any"), small_backbone(tmp_path / str(seed), "gpt2", seed)) for seed in (0, 1)
    )
    student.bf16, teacher.requires_grad_(False).bf16 = bf16, bf16
    items = student.template.encode("t", [("a red dog", "yes"), ("my old cat", "no way")], replayed=True)
    batch = Batch(items, "cpu")

    def outcome():
        states, taught = (student, student.states(batch)), (teacher, teacher.states(batch))
        losses = distilled_losses(states, taught, batch, "all", Distillation(distill_weight=0.5))
        losses = losses + student.cross_entropy(states[1], batch, "answer")
        return [losses, *torch.autograd.grad(losses.sum(), student.model.get_input_embeddings().weight)]

    whole = outcome()
    for name, value in {"FEWEST_TOKENS": 0, "WEIGHTS_PER_PIECE": 32 * 640, "LOGITS_PER_PIECE": 3 * 2048}.items():
        monkeypatch.setattr(vocabulary, name, value)
    assert {"_Join", "_Lookup", "_Split"} <= operators_of(outcome)
    assert_near(outcome(), whole, share)
    with vocabulary.weights_prepared_once():
        assert_near(outcome(), whole, share)


def test_pieces_can_be_differentiated_twice(monkeypatch):
    monkeypatch.setattr(vocabulary, "WEIGHTS_PER_PIECE", 1)
    weight, tokens = torch.randn(150, 4, requires_grad=True), torch.tensor([3, 149, 3])
    ours = vocabulary.logits(vocabulary.embedding(weight, tokens), weight)
    assert_near(derivatives(ours, [weight]), derivatives(weight[tokens] @ weight.T, [weight]))


def test_memory_is_used_again_only_once_every_view_of_it_is_gone():
    states, weight = torch.ones(7, 4), torch.ones(1001, 4)
    view = vocabulary.logits(states, weight)[0]
    place, other = view.data_ptr(), vocabulary.logits(2 * states, weight)
    assert other.data_ptr() != place and view.unique().tolist() == [4]
    del view
    assert vocabulary.logits(states, weight).data_ptr() == place


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(("context", "share"), [(nullcontext, 1e-4), (partial(torch.autocast, "cpu"), 3e-2)])
def test_a_dense_product_on_maps_of_side_two_equals_the_convolution(bias, context, share):
    plain = nn.Conv2d(256, 8, 3, padding=1, bias=bias)
    skip_padding(fast := copy.deepcopy(plain))
    maps = torch.randn(16, 256, 2, 2, requires_grad=True)
    assert "aten::convolution" not in operators_of(lambda: fast(maps))
    with context():
        ours, theirs = (derivatives(x(maps), [maps, *x.parameters()], twice=False) for x in (fast, plain))
    assert_near(ours, theirs, share)
    larger = torch.randn(16, 256, 3, 3)
    assert fast(larger).equal(plain(larger))


def test_a_decoders_block_equals_upsampling_and_then_convolving():
    block, maps = UpBlock(8, 4, upsample=True), torch.randn(3, 8, 5, 5, requires_grad=True)
    plain = block.body(maps) + F.interpolate(block.shortcut(maps), scale_factor=2)
    inputs = [maps, block.body[3].weight]
    assert_near(derivatives(block(maps), inputs, twice=False), derivatives(plain, inputs, twice=False))
