import copy
import math
from dataclasses import replace

import pytest
import torch
from support import build, read_csv, text_config

from cl_core.config.text import Distillation, Replay, Shift
from cl_core.files import read_jsonl
from cl_core.text.batch import Batch
from cl_core.text.method import Draft
from cl_core.text.parts.distillation import divergence
from cl_core.text.parts.latent import kl_beta
from cl_core.text.steps.generate_replay import even_split, write_samples
from cl_core.text.steps.update_prototypes import shifted


def test_pooling_is_the_printed_attention_and_ignores_other_examples(lesson_of):
    lesson = lesson_of("pcgr", latent_scale=1)
    method, batch = lesson.method, Batch(lesson.examples, "cpu")
    method.attention.data *= 50
    pooled = method.pool(method.lm.states(batch), batch.members())
    for row, item in enumerate(lesson.examples):
        states = method.lm.model.base_model(torch.tensor([item.tokens])).last_hidden_state[0]
        weights = torch.nn.functional.gelu(states @ method.attention).exp()
        torch.testing.assert_close(pooled[row], weights @ states / weights.sum(), atol=1e-5, rtol=1e-4)


def test_the_proxy_is_the_mean_of_the_batchs_examples_of_the_same_task(lesson_of):
    method = lesson_of("pcgr").method
    items = [method.lm.template.encode(task, [("x", "y")])[0] for task in "aba"]
    points = torch.randn(3, 32)
    expected = method.prior_network(torch.stack([(points[0] + points[2]) / 2, points[1], (points[0] + points[2]) / 2]))
    torch.testing.assert_close(method.training_prior(Batch(items, "cpu"), points).mean, expected.mean)


def test_the_prototype_reaches_the_input_of_every_generated_token(lesson_of):
    method, seen = lesson_of("pcgr", ["a", "b"]).method, []
    method.projection.weight.data.normal_()
    method.lm.model.base_model.register_forward_pre_hook(
        lambda _, args, kwargs: seen.append(kwargs["inputs_embeds"]), with_kwargs=True
    )
    # The same token is written each time, so that only z can differ between two draws.
    method.lm.logits = lambda states: torch.eye(2048)[[400] * len(states)] * 99

    def inputs(means, stds):
        seen.clear()
        torch.manual_seed(0)
        method.draw(
            "b", 1, Replay(), {"means": torch.tensor(means).expand(2, 32), "stds": torch.tensor(stds).expand(2, 32)}
        )
        return torch.cat(seen, dim=1)[0]

    base = inputs([[0.0], [0.0]], [[1.0], [1.0]])
    assert len(seen) == method.tasks["b"].content
    assert torch.equal(inputs([[5.0], [0.0]], [[5.0], [1.0]]), base), "another task's prototype"
    for changed in (inputs([[0.0], [5.0]], [[1.0], [1.0]]), inputs([[0.0], [0.0]], [[1.0], [5.0]])):
        difference = changed - base
        assert difference[0].norm() > 1e-3
        torch.testing.assert_close(difference, difference[0].expand_as(difference), atol=1e-6, rtol=0)


def test_the_loss_is_the_releases_weighted_sum(lesson_of):
    lesson = lesson_of("pcgr", kl_per_token=False, kl_free_nats=0, bag_of_words_weight=0)
    lesson.progress = 0.1125  # Half-way up the first of four cycles.
    terms = lesson.method.loss(lesson, Batch(lesson.examples, "cpu"))
    expected = terms["reconstruction"] + 0.5 * 0.5 * terms["kl"] + 0.5 * (terms["answer"] + 0.5 * terms["lm"])
    torch.testing.assert_close(terms["loss"], expected)
    assert [kl_beta(x, 4) for x in (0, 0.225, 0.24, 0.25)] == pytest.approx([0, 1, 1, 0])


@pytest.mark.parametrize("name", ["pcgr", "pcll", "dcl"])
def test_distillation_vanishes_when_the_student_is_the_teacher_and_spares_real_batches(lesson_of, name):
    lesson = lesson_of(name, ["a", "b"], distill_weight=1)
    lesson.teacher = copy.deepcopy(lesson.method).requires_grad_(False)
    for replayed in (True, False):
        terms = lesson.method.loss(
            lesson, Batch(lesson.method.lm.template.encode("a", [("x y", "z")], replayed), "cpu")
        )
        assert all((abs(terms[x]) < 1e-5) == replayed for x in ("reconstruction", "answer", "lm"))


def test_the_printed_variant_adds_distillation_to_real_examples(lesson_of):
    lesson = lesson_of("pcgr_printed", ["a", "b"], kl_free_nats=0, bag_of_words_weight=0)
    lesson.teacher = copy.deepcopy(lesson.method).requires_grad_(False)
    batch = Batch(lesson.examples, "cpu")

    def surplus():
        terms = lesson.method.loss(lesson, batch)
        kl = 0.5 * terms["kl"] * len(batch) / batch.count("content")
        return (terms["loss"] - terms["reconstruction"] - kl - terms["answer"] - terms["lm"]).item()

    assert surplus() == pytest.approx(0, abs=1e-5)
    lesson.teacher.lm.model.lm_head.weight.mul_(9)
    assert surplus() > 0.1


def test_divergences_by_hand():
    student, teacher = 2 * torch.tensor([[0.5, 0.5]]).log(), 2 * torch.tensor([[0.9, 0.1]]).log()
    assert divergence(student, teacher, Distillation()).item() == pytest.approx(
        4 * (0.9 * math.log(1.8) + 0.1 * math.log(0.2))
    )
    js = Distillation(distill_divergence="js", distill_temperature=1)
    assert divergence(student, teacher, js).item() == pytest.approx(divergence(teacher, student, js).item())
    assert divergence(torch.tensor([[99.0, 0]]), torch.tensor([[0, 99.0]]), js).item() == pytest.approx(math.log(2))


def test_a_common_move_and_spread_are_recovered_even_far_from_the_data():
    torch.manual_seed(0)
    old, move = torch.randn(50, 768).double(), torch.randn(768).double()
    means, stds = 50 + torch.randn(2, 768).double(), torch.rand(2, 768).double() + 0.1
    torch.testing.assert_close(shifted(means, stds, old, old + move, Shift()), (means + move, stds))
    torch.testing.assert_close(shifted(means, stds, old, 3 * old + move, Shift())[1], 3 * stds)
    torch.testing.assert_close(
        shifted(means, stds, old, 3 * old, Shift(shift_mean=False, shift_scale=False)), (means, stds)
    )


def test_the_shift_kernels_by_hand():
    old, new = torch.tensor([[0.0, 0.0], [2.0, 2.0]]), torch.tensor([[1.0, 0.0], [2.0, 2.0]])
    means, stds = shifted(torch.zeros(1, 2), torch.ones(1, 2), old, new, Shift(shift_mean_width=1))
    # The L1 distances are 0 and 4, so the weights are 1 and exp(-2). The spread of the first dimension halves.
    assert means[0].tolist() == pytest.approx([1 / (1 + math.exp(-2)), 0])
    assert stds[0].tolist() == pytest.approx([0.5, 1])


def test_samples_are_counted_and_rejected_ones_are_kept_with_the_reason(lesson_of, tmp_path):
    lesson = lesson_of("pcgr", ["a", "b"])
    lesson.job.step = replace(lesson.step, replay=Replay(replay_ratio=1, replay_refills=1))
    texts = {"a": iter([" x\nAnswer: 1", " x\nAnswer: 2", " no question", " y\nAnswer: 1", " z\nAnswer: 1\nAnswer: 2"])}
    texts["b"] = iter([" \nAnswer: no input"] * 6)
    parse = lesson.method.lm.template.parse
    lesson.method.draw = lambda task, count, *_: [
        Draft(text := next(texts[task]), parse(text), task) for _ in range(count)
    ]
    write_samples(lesson.job, lesson.method, ["a", "b"], 6, {})
    assert lesson.job.facts["replay"] == {
        "a": {"requested": 3, "kept": 2, "malformed": 2, "duplicate": 1},
        "b": {"requested": 3, "kept": 0, "malformed": 6, "duplicate": 0},
    }
    assert lesson.job.warnings == ["too few pseudo-samples are usable: b gets 0 of 3."]
    assert read_jsonl(tmp_path / "samples.jsonl")[2] == {"task": "a", "status": "malformed", "text": " no question"}
    assert (even_split(600, 3), even_split(8, 3)) == ([200, 200, 200], [3, 3, 2])


@pytest.mark.slow
def test_pcgr_remembers_what_finetune_forgets_and_a_collapsed_latent_is_flagged(tmp_path):
    config = text_config(tmp_path, ["finetune", "pcgr", "collapsed"], settings={"epochs": 50})
    config["methods"] = {
        "collapsed": {
            "base": "pcgr",
            "kl_free_nats": 0,
            "kl_per_token": False,
            "kl_cycles": 0,
            "epochs": 12,
        }
    }
    folder = build(config)
    ap = {row["method"]: float(row["ap"]) for row in read_csv(folder / "runs.csv")}
    assert ap["pcgr"] >= ap["finetune"] + 25
    flagged = {row["method"] for row in read_csv(folder / "warnings.csv") if "has collapsed on pets" in row["warning"]}
    assert flagged == {"collapsed"}
    found = {
        row["name"]: float(row["value"])
        for row in read_csv(folder / "diagnostics.csv")
        if (row["method"], row["step"]) == ("pcgr", "2")
    }
    assert found["kl_nats"] > 1 and found["reconstruction_shuffled_nats"] > found["reconstruction_nats"] + 0.5
