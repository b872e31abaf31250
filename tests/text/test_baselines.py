"""What makes each baseline that method."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from support import build, compute, read_csv, steps_of, text_config
from torch.nn import functional as F

from cl_core.config.text import Replay
from cl_core.text.batch import Batch
from cl_core.text.methods.inscl import allocate


def weights(agenda):
    """Of each training step, in the plan's order."""
    return [load_file(agenda.store.folder(x.id) / "weights.safetensors") for x in steps_of(agenda.plan, "train_task")]


def unchanged(before, after, prefix):
    names = [name for name in before if name.startswith(prefix)]
    assert names
    return all(torch.equal(before[name], after[name]) for name in names)


def randomise(module):
    for parameter in module.parameters():
        parameter.data = 0.1 * torch.randn_like(parameter)


def test_ewc_at_weight_zero_is_finetune(tmp_path):
    config = text_config(tmp_path, ["finetune", "ewc"], settings={"ewc_weight": 0, "epochs": 2, "dropout": 0.1})
    _, finetune, _, ewc = weights(compute(config))
    assert unchanged(finetune, ewc, "lm.")


def test_ewcs_importances_are_per_example_and_its_gradient_is_the_printed_one(lesson_of):
    lesson = lesson_of("ewc", epochs=1)
    method = lesson.method
    method.learn(lesson)
    parameters, importance = list(method.lm.parameters()), list(method.anchor.buffers())[-1]
    each = [
        torch.autograd.grad(method.lm.mean_loss(Batch([x], "cpu"), "answer"), parameters[-1])[0]
        for x in lesson.examples
    ]
    torch.testing.assert_close(importance, torch.stack(each).square().mean(dim=0))
    method.anchor_to(method.anchor.flat())
    assert method.penalised(0, 1)["loss"] == 0
    parameters[-1].data += 0.5
    torch.testing.assert_close(
        torch.autograd.grad(method.penalised(0, 1)["loss"], parameters[-1])[0], 2 * importance * 0.5
    )


def test_adapter_forgets_nothing_and_routes_by_the_input(tmp_path):
    config = text_config(tmp_path, ["adapter"], sweep={"routing": ["perplexity", "task_id"]}, settings={"epochs": 30})
    before, after = weights(compute(config))
    assert unchanged(before, after, "lm.") and unchanged(before, after, "adapters.0.")
    folder = build(config)
    assert [row["forgetting"] for row in read_csv(folder / "runs.csv")] == ["0.0", "0.0"]
    assert {row["value"] for row in read_csv(folder / "diagnostics.csv") if row["name"] == "routed_to_own_share"} == {
        "1.0"
    }


def test_a_pretrained_backbone_stays_frozen_from_the_first_task(lesson_of):
    lesson = lesson_of("adapter", epochs=1)
    lesson.method.lm.is_pretrained = True
    before = {name: x.clone() for name, x in lesson.method.state_dict().items()}
    lesson.method.learn(lesson)
    assert unchanged(before, lesson.method.state_dict(), "lm.")
    assert not unchanged(before, lesson.method.state_dict(), "adapters.")


@pytest.mark.parametrize("decision", ["new", "reuse"])
def test_acm_grows_without_replay_or_reuses_with_it(tmp_path, decision):
    agenda = compute(text_config(tmp_path, ["acm"], settings={"decision": decision}))
    before, after = weights(agenda)
    facts = agenda.store.record(steps_of(agenda.plan, "train_task")[-1].id)["facts"]
    modules = [len({name.split(".")[1] for name in state if name.startswith("pool.")}) for state in (before, after)]
    assert modules == ([2, 4] if decision == "new" else [2, 2])
    assert unchanged(before, after, "pool.") == (decision == "new") == ("replay" not in facts)


def test_acms_decision_stage_drops_an_old_module_that_harms(lesson_of):
    lesson = lesson_of("acm", ["a", "b"], decision_epochs=60, reuse_bias=0.05)
    randomise(lesson.method.pool["1-0"])
    lesson.method.pool["1-0"][1][-1].bias.data = 9 * torch.randn(32)
    old = {name: x.clone() for name, x in lesson.method.state_dict().items()}
    assert lesson.method.decide(lesson)[1] == 1
    assert unchanged(old, lesson.method.state_dict(), "pool.1-0")


def test_a_new_lora_changes_no_logit_and_only_query_and_value(lesson_of):
    lesson = lesson_of("o_lora")
    method, batch = lesson.method, Batch(lesson.examples, "cpu")
    randomise(method.loras)
    before = method.lm.states(batch)
    method.add_task("b")
    torch.testing.assert_close(method.lm.states(batch), before)
    fused, x = method.lm.model.transformer.h[0].attn.c_attn, torch.randn(1, 3, 32)
    query, key, value = (fused(x) - x @ fused.weight - fused.bias).split(32, dim=-1)
    pair = method.loras.pairs(0)[0]
    torch.testing.assert_close(query, 128 / 32 * x @ pair.a.T @ pair.b.T)
    assert key.abs().max() < 1e-6 < value.abs().max()


def test_o_loras_penalty_sums_absolute_overlaps_and_old_pairs_never_change(lesson_of, tmp_path):
    method = lesson_of("o_lora", ["a", "b"], lora_rank=2).method
    for old, new in map(method.loras.pairs, method.loras.projections()):
        old.a.data, new.a.data = torch.eye(32)[:2], torch.eye(32)[2:4]
    assert method.overlap() == 0
    new.a.data[0, :2] = torch.tensor([0.5, -2])
    assert method.overlap() == 2.5
    before, after = weights(compute(text_config(tmp_path, ["o_lora"], settings={"epochs": 1})))
    assert unchanged(before, after, "loras.sets.0.") and unchanged(before, after, "lm.")


def test_sapts_attention_ignores_the_answer_and_reflection_trains_only_the_router(lesson_of):
    lesson = lesson_of("sapt", ["a", "b"])
    method = lesson.method
    attention = method.log_attention(
        method.pooled(method.lm.template.encode("b", [("x", "one"), ("x", "two three")]))
    ).exp()
    torch.testing.assert_close(attention[0], attention[1])
    assert attention.sum(dim=1).tolist() == pytest.approx([1, 1])
    method.memory["a"] = {"attention": [1.0], "inputs": ["x"]}
    reflection = method.reflection(lesson)
    torch.testing.assert_close(
        reflection, -method.log_attention(method.pooled(method.lm.template.questions("a", ["x"], 0)))[0, 0]
    )
    reflection.backward()
    assert {name.split(".")[0] for name, x in method.named_parameters() if x.grad is not None} == {"keys", "query"}


def test_sapt_gives_each_packed_example_its_own_mixture(lesson_of):
    lesson = lesson_of("sapt", ["a", "b"])
    method = lesson.method
    randomise(method.loras)
    items = method.lm.template.encode("b", [("red", "x"), ("a big dog", "y z"), ("monday", "x")])
    alone = sum(method.loss(lesson, Batch([item], "cpu", whole=items))["answer"] for item in items)
    torch.testing.assert_close(method.loss(lesson, Batch(items, "cpu"))["answer"], alone)


def test_inscl_gives_more_to_distant_tasks(tmp_path):
    assert allocate(600, [0.1, 0.2, 0.3], [999] * 3) == [100, 200, 300]
    assert allocate(600, [0.1, 0.2, 0.3], [999, 999, 150]) == [150, 300, 150]
    assert allocate(7, [0, 0], [9, 9]) == [4, 3]
    quotas = [allocate(50, [distance / 10, 0.3, 0.7], [99] * 3) for distance in range(20)]
    assert {sum(x) for x in quotas} == {50}
    assert [x[0] for x in quotas] == sorted(x[0] for x in quotas)
    config = text_config(
        tmp_path,
        ["inscl"],
        settings={"examples_per_old_task": 5, "epochs": 1},
        orders={"o": ["colours", "pets", "days"]},
    )
    rows = read_csv(build(config) / "diagnostics.csv")
    assert sum(int(row["value"]) for row in rows if row["name"] == "examples_replayed" and row["step"] == "3") == 10


def test_lamols_loss_by_hand_and_its_tokens(lesson_of):
    assert len(lesson_of("lamol_g", ["a", "b"]).method.generation_tokens) == 1
    lesson = lesson_of("lamol_t", ["a", "b"])
    method, item = lesson.method, replace(lesson.examples[1], task="a", replayed=True)
    terms = method.loss(lesson, Batch([item], "cpu"))
    tokens = torch.tensor(item.tokens)
    embedded = torch.cat([method.generation_tokens[0][None], method.lm.embed(tokens[1:])])
    losses = F.cross_entropy(method.lm.model(inputs_embeds=embedded[None]).logits[0, :-1], tokens[1:], reduction="none")
    scale = torch.where(tokens[1:] == method.lm.template.question[0], 5.0, 1.0)
    torch.testing.assert_close(terms["loss"], terms["answer"] + 0.25 * (losses @ scale) / scale.sum())
    terms["loss"].backward()
    assert not method.generation_tokens[1].grad or not method.generation_tokens[1].grad.any()


def test_pcll_conditions_its_prior_on_the_prompt_and_its_posterior_on_the_input(lesson_of):
    method = lesson_of("pcll", ["a", "b"]).method
    items = method.lm.template.encode("a", [("x", "one"), ("x", "two"), ("y z", "one")])
    posterior, prior = (x.mean for x in method.distributions(Batch(items, "cpu"), None))
    torch.testing.assert_close(posterior[0], posterior[1])
    assert not torch.allclose(posterior[0], posterior[2])
    torch.testing.assert_close(prior, method.prior("a", 3, {}).mean)
    assert not torch.allclose(prior, method.prior("b", 3, {}).mean)
    assert len(method.draw("a", 3, Replay(), {})) == 3


def test_dcls_latent_lies_on_the_simplex_and_has_the_printed_kl(lesson_of):
    lesson = lesson_of("dcl")
    method, batch = lesson.method, Batch(lesson.examples[:1], "cpu")
    posterior, prior = method.distributions(batch, None)
    z = posterior.rsample()
    assert (z > 0).all() and z.sum().item() == pytest.approx(1)
    assert torch.autograd.grad(z[0, 0], method.posterior_head.weight)[0].any()
    a, b = posterior.concentration[0], prior.concentration[0]
    printed = (
        a.sum().lgamma()
        - a.lgamma().sum()
        - b.sum().lgamma()
        + b.lgamma().sum()
        + (a - b) @ (a.digamma() - a.sum().digamma())
    )
    torch.testing.assert_close(
        method.passes(batch, method.lm.states(batch), method.reconstructed(batch), 0).kl[0],
        printed,
        atol=1e-4,
        rtol=1e-3,
    )


def test_multi_visits_each_example_once_per_epoch_in_a_shuffled_union(tmp_path, monkeypatch):
    from cl_core.text.methods.finetune import Finetune

    seen, loss = [], Finetune.loss
    monkeypatch.setattr(
        Finetune, "loss", lambda self, lesson, batch: seen.extend(batch.items) or loss(self, lesson, batch)
    )
    compute(text_config(tmp_path, ["multi"], settings={"epochs": 1}))
    assert len(seen) == len({tuple(item.tokens) for item in seen}) == 48
    assert {item.task for item in seen[:12]} == {"colours", "pets"}
