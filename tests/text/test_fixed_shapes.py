"""The forms that a GPU needs, against the plain ones: padded batches, the static cache and centred bf16."""

import copy
import itertools
from dataclasses import replace

import pytest
import torch
import transformers
from support import CATALOG, accumulate, bare_job
from torch.distributions import Dirichlet

from cl_core.config.text import Backbone, Replay
from cl_core.errors import GraphMismatch, UserError
from cl_core.text.batch import Batch
from cl_core.text.batching.fixed_batch import FixedBatch, tabulate
from cl_core.text.decoding import generation
from cl_core.text.decoding.generation import generate
from cl_core.text.language_model import MASKABLE, LanguageModel
from cl_core.text.methods.dcl import PROPOSALS, DirichletFromNoise
from cl_core.text.model.sequences import Encoded
from cl_core.train.anchors import Anchored


@pytest.mark.parametrize("micro_batch_size", [None, 3])
@pytest.mark.parametrize(
    "name", [name for name in CATALOG.methods_of("text") if name not in ("dcl", "nearest_embedding")]
)
def test_padding_changes_no_loss_and_no_gradient(lesson_of, name, micro_batch_size):
    lesson = lesson_of(name, ["a", "b", "c"], micro_batch_size=micro_batch_size)
    method, lesson.progress = lesson.method, 0.1
    lesson.teacher = copy.deepcopy(method).requires_grad_(False)
    if isinstance(method, Anchored):
        method.anchor_to(torch.full((100,), 1e-7))
    for parameter in method.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    replayed = [replace(item, task="a", replayed=True) for item in lesson.examples]
    long_answer = method.lm.template.encode("c", [("x", "yes " * 30)])
    for items in (lesson.examples, replayed, [*replayed[:2], *lesson.examples[2:6], *long_answer]):
        results = []
        for recorded in (False, True):
            torch.manual_seed(0)
            method.zero_grad()
            terms = accumulate(lesson, items, recorded)
            results.append((terms, {key: x.grad for key, x in method.named_parameters() if x.grad is not None}))
        torch.testing.assert_close(*results, atol=2e-5, rtol=1e-3)


def test_batches_fall_into_a_few_widths_within_the_models_positions():
    widths = {tabulate([Encoded("t", [1] * n, 1, 2, 3)], 1000)[0].shape[1] - 6 for n in range(4, 1001)}
    assert sorted(widths) == [32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1000]


def test_a_dirichlet_from_noise_has_torchs_moments_and_gradient():
    torch.manual_seed(0)
    concentration, shape = torch.tensor([0.01, 0.3, 1.0, 6.0], requires_grad=True), (40_000, 4, PROPOSALS)
    noise = torch.stack([torch.randn(shape), torch.rand(shape), torch.rand(shape)])
    drawn, exact = DirichletFromNoise.apply(concentration.expand(shape[:2]), noise), Dirichlet(concentration)
    torch.testing.assert_close(drawn.mean(dim=0), exact.mean, atol=2e-3, rtol=0)
    torch.testing.assert_close(drawn.var(dim=0), exact.variance, atol=5e-4, rtol=0)
    ours, expected = (torch.autograd.grad(mean[2], concentration)[0] for mean in (drawn.mean(dim=0), exact.mean))
    torch.testing.assert_close(ours, expected, atol=3e-3, rtol=0)


@pytest.fixture(params=MASKABLE)
def lm(request):
    torch.manual_seed(0)
    lm = LanguageModel(Backbone(backbone="scratch", width=32, heads=2, max_tokens=32), None)
    if request.param != "gpt2":
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = transformers.AutoConfig.for_model(request.param, vocab_size=2048, num_key_value_heads=1, **sizes)
        lm.model, lm.packs = transformers.AutoModelForCausalLM.from_config(config), False
    for parameter in lm.parameters():
        parameter.data *= 5 if parameter.ndim > 1 else 1
    return lm.eval()


def test_each_maskable_backbone_gives_its_own_states_on_a_fixed_batch(lm):
    items = lm.template.encode("t", [("one two", "x"), ("a", "b c d")])
    batch = FixedBatch(items, *tabulate(items, 32), slice(None), {})
    for row, item in zip(lm.states(batch).view(2, 32, -1), items, strict=True):
        expected = lm.model.base_model(torch.tensor([item.tokens])).last_hidden_state[0]
        torch.testing.assert_close(row[: len(expected)], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("records", [False, True])
def test_the_static_cache_writes_what_the_plain_one_does(lm, monkeypatch, tmp_path, records):
    # The longest prompt leaves room for four tokens only.
    prompts = [[2047, *range(300, 300 + length)] for length in (5, 1, 27, 3, 2)]
    given = {"shift": 0.1 * torch.randn(5, 32), "start": torch.randn(5, 32)}
    chosen, choose = [], torch.argmax
    with monkeypatch.context() as patch:
        patch.setattr(torch, "argmax", lambda *args, **kwargs: chosen.append(choose(*args, **kwargs)) or chosen[-1])
        generate(lm, prompts, 20, **given)
    lm.template.end = int(chosen[3][0])
    expected = generate(lm, prompts, 20, **given)
    assert {item.ended for item in expected} == {True, False}
    monkeypatch.setattr(generation, "decodes_statically", lambda lm: True)
    job = bare_job(tmp_path)
    lm.graph_job = (lambda: job) if records else None
    assert generate(lm, prompts, 20, **given) == expected
    assert ("replays_checked" in job.facts, job.warnings) == (records, [])


def test_a_replayed_token_is_sampled_anew(lesson_of, monkeypatch, tmp_path):
    monkeypatch.setattr(generation, "decodes_statically", lambda lm: True)
    lm, written = lesson_of("finetune").method.lm, []
    for lm.graph_job in (None, lambda: bare_job(tmp_path)):
        torch.manual_seed(0)
        written.append(generate(lm, [[2047]] * 4, 12, Replay()))
    assert written[0] == written[1] and len(set(written[1])) == 4


def test_generation_is_checked_and_stops_or_warns_as_training_does(lesson_of, monkeypatch, tmp_path):
    def written(mode, tilt):
        lm, job, tokens = lesson_of("finetune").method.lm, bare_job(tmp_path, step_mode=mode), itertools.count()
        lm.model.lm_head.register_forward_hook(lambda layer, states, logits: logits + tilt(logits, next(tokens)))
        lm.graph_job, lm.template.end = lambda: job, 2046
        generate(lm, [[2047]] * 2, 12)
        return job.warnings, lm.graph_job

    monkeypatch.setattr(generation, "decodes_statically", lambda lm: True)
    # This changes no token, and starts after the early check.
    with pytest.raises(GraphMismatch, match="the CUDA graph of generation was rejected, because the logits"):
        written("auto", lambda logits, call: call > 4)
    with pytest.raises(UserError, match="generation cannot be recorded as a CUDA graph: it reads a tensor on the host"):
        written("recorded", lambda logits, call: 0 * logits.max().item())
    [warning], graph_job = written("auto", lambda logits, call: 0 * logits.max().item())
    assert warning.startswith("generation runs eagerly") and graph_job is None


def test_centred_bf16_keeps_the_softmax_of_logits_that_lie_far_from_zero(lesson_of):
    lesson = lesson_of("finetune")
    lm, head = lesson.method.lm, lesson.method.lm.model.lm_head
    states = lm.states(Batch(lesson.examples, "cpu")).detach() + 1
    head.weight.data = 0.3 * torch.randn_like(head.weight) - 3
    exact = lm.logits(states)
    naive = (states.bfloat16() @ head.weight.bfloat16().T).float()
    lm.bf16 = True
    centred = lm.logits(states)
    assert exact.mean() < -90 and (centred - exact).abs().max() < 0.1
    errors = [(exact.softmax(1) * (exact.log_softmax(1) - x.log_softmax(1))).sum(1).mean() for x in (centred, naive)]
    assert errors[0] < 1e-4 and errors[1] > 100 * errors[0]
    gradients = [torch.autograd.grad(x.log_softmax(1)[:, 0].sum(), head.weight)[0] for x in (centred, exact)]
    assert (gradients[0] - gradients[1]).norm() < 0.02 * gradients[1].norm()
