"""The latent under `latent_scale: auto`, which must work on a backbone of any scale."""

import copy

import pytest
import torch
from support import compute, small_backbone, steps_of, text_config

from cl_core.jobs.execute import execute
from cl_core.text.batch import Batch
from cl_core.text.lesson import _groups
from cl_core.text.parts.scale_free import Projection, Standardiser

VAES = ["pcgr", "pcll", "dcl"]


@pytest.mark.parametrize("name", VAES)
def test_z_leaves_an_untrained_backbone_undisturbed(lesson_of, name):
    lesson = lesson_of(name)
    method, batch = lesson.method, Batch(lesson.examples, "cpu")
    own = method.passes(batch, method.lm.states(batch), batch, noise=0)
    assert torch.equal(own.conditioned, own.plain)


def test_the_shift_is_in_units_of_the_embeddings(lesson_of):
    lm = lesson_of("pcgr").method.lm
    for size in (0.01, 3.0):
        lm.model.get_input_embeddings().weight.data.bernoulli_().sub_(0.5).mul_(2 * size)
        projection = Projection(2, lm)
        projection.weight.data.fill_(0.5)
        assert projection(torch.tensor([1.0, 3.0])).tolist() == pytest.approx([2 * size] * lm.width)


@pytest.mark.parametrize("name", VAES)
def test_posterior_and_prior_do_not_depend_on_the_size_of_the_states(lesson_of, name):
    lesson = lesson_of(name)
    small, batch = lesson.method.train(), Batch(lesson.examples, "cpu")
    large = copy.deepcopy(small)
    getattr(large, "encoder", large.lm.model.base_model).ln_f.weight.data *= 200
    found = [[x.mean for x in method.distributions(batch, method.lm.states(batch))] for method in (small, large)]
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)


def test_running_scores_by_hand():
    standardiser = Standardiser(1)
    standardiser.observe(torch.tensor([[98.0], [102.0]]))
    assert standardiser(torch.tensor([[101.0], [500.0]])).flatten().tolist() == pytest.approx([0.5, 4])
    # The second batch weighs a half: the mean is 103, and the variance (4 + 9) / 2.
    standardiser.observe(torch.tensor([[106.0]]))
    standardiser.eval().observe(torch.tensor([[0.0]]))
    assert (standardiser.mean.item(), standardiser.variance.item()) == pytest.approx((103, 6.5))


def test_a_first_batch_of_one_example_gives_gradients_of_the_usual_size(lesson_of):
    lesson = lesson_of("pcll")
    lesson.progress = 0.2
    lesson.method.train().loss(lesson, Batch(lesson.examples[:1], "cpu"))["loss"].backward()
    assert all(x.grad.norm() < 100 for x in lesson.method.parameters())


@pytest.mark.parametrize(("scale", "expected"), [("auto", [1e-5, 1e-5, 0.016, 0.008, 0.002]), (1, [1e-5] * 5)])
def test_new_layers_learn_by_their_number_of_inputs_and_the_backbones_at_lr(lesson_of, scale, expected):
    lesson = lesson_of("pcll", latent_scale=scale)
    method = lesson.method
    groups = _groups(method, lesson.settings, 1e-5)
    rates = {x: 1e-5 * group["lr_share"] for group in groups for x in group["params"]}
    layers = [method.lm.model.lm_head, method.encoder.ln_f, method.projection, method.prior_head]
    assert [*(rates[x.weight] for x in layers), rates[method.prior_head.bias]] == pytest.approx(expected)
    assert len(rates) == len(list(method.parameters()))


def test_within_the_free_nats_the_prior_still_learns(lesson_of):
    found = []
    for leak in (0, 0.01, 1):
        lesson = lesson_of("pcgr", kl_free_nats=1000, kl_free_leak=leak, kl_cycles=0)
        loss = lesson.method.loss(lesson, Batch(lesson.examples, "cpu"))["loss"]
        found.append(torch.autograd.grad(loss, lesson.method.prior_network.mean[2].bias)[0].norm().item())
    assert found[2] > 0 and found[:2] == pytest.approx([0, found[2] / 100], rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_on_a_backbone_with_huge_states_they_replay_where_the_authors_form_cannot(tmp_path, architecture):
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(small_backbone(tmp_path / "model", architecture))
    # As in GPT-2, a few dimensions of the last states dwarf the rest, and no logit depends on them.
    [*model.base_model.modules()][-1 if architecture == "gpt2" else -2].weight.data[:2] = 200
    model.get_output_embeddings().weight.data[:, :2] = 0
    model.save_pretrained(tmp_path / "model")
    settings = {"backbone": str(tmp_path / "model"), "epochs": 50, "lr": 3e-3, "replay_refills": 0}
    settings |= {"drop_duplicates": False, "replay_ratio": 1}
    config = text_config(tmp_path, [*VAES, "authors"], settings=settings)
    config["methods"] = {"authors": {"base": "pcgr", "latent_scale": 1, "latent_size": 128}}

    def up_to_the_samples(step, store, say):
        if step.kind == "prepare_text" or "pets" not in step.label:
            execute(step, store, say)

    agenda = compute(config, up_to_the_samples)
    *ours, authors = (
        agenda.store.facts(x.id)["replay"]["colours"]["kept"] for x in steps_of(agenda.plan, "generate_replay")
    )
    assert authors < 12 <= min(ours)
