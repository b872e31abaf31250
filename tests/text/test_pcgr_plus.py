"""The parts of pcgr_plus, and LoRA in place of full fine-tuning."""

from collections import Counter

import numpy as np
import pytest
import torch
from support import CATALOG, build, compute, plan_of, read_csv, small_backbone, steps_of, text_config

from cl_core.config.text import Shift
from cl_core.data.models import REVISION_FILE
from cl_core.errors import UserError
from cl_core.files import read_jsonl, write_json
from cl_core.store.tensors import load_tensors
from cl_core.text.batching.variety import TokenRedraws, TokenSwaps, spread_over_answers
from cl_core.text.model.sequences import Encoded
from cl_core.text.steps.update_prototypes import reencoded


def test_candidates_are_chosen_by_the_root_of_their_answers_frequency():
    answers = ["typo", *["common"] * 64, *["usual"] * 16, *["rare"] * 4]
    # The claims are 8, 2.7, 1.6, 1.1; 4, 1.3; and 2. The typo's is 1.
    assert Counter(answers[at] for at in spread_over_answers(answers, 7)) == {"common": 4, "usual": 2, "rare": 1}
    assert spread_over_answers(list("abcdd"), 2) == [0, 1], "free text is taken as it comes"
    assert spread_over_answers(list("ab"), 5) == [0, 1]


def test_noise_touches_only_replayed_inputs_and_stays_within_their_task():
    items = [
        Encoded(task, [1, 2, *[token] * 500, 3, 4], 2, 502, 503, replayed=True)
        for task, token in (("a", 10), ("a", 11), ("b", 12))
    ]
    vary, stream = TokenSwaps(items, 0.4), np.random.RandomState(0)
    tokens = vary(items[0], stream).tokens
    assert tokens[:2] + tokens[-2:] == [1, 2, 3, 4] and set(tokens[2:-2]) == {10, 11}
    assert tokens.count(11) == pytest.approx(500 * 0.4 / 2, abs=25) and 11 not in items[0].tokens
    real = Encoded("a", items[0].tokens, 2, 502, 503)
    assert vary(real, stream) is real


def test_redraws_follow_the_models_chances_at_each_place_of_a_replayed_input():
    item = Encoded("a", [1, 2, 10, 11, 3, 4], 2, 4, 5, replayed=True)
    chances = torch.zeros(2, 200)
    chances[0, [20, 21]], chances[1, 30] = torch.tensor([0.75, 0.25]), 1
    vary, stream = TokenRedraws([item], 0.4, lambda _: chances.log()), np.random.RandomState(0)
    found = Counter((at, token) for _ in range(4000) for at, token in enumerate(vary(item, stream).tokens))
    expected = {(2, 10): 0.6, (2, 20): 0.3, (2, 21): 0.1, (3, 11): 0.6, (3, 30): 0.4}
    expected |= dict.fromkeys([(0, 1), (1, 2), (4, 3), (5, 4)], 1)
    assert {key: count / 4000 for key, count in found.items()} == pytest.approx(expected, abs=0.025)
    real = Encoded("a", item.tokens, 2, 4, 5)
    assert vary(real, stream) is real


def test_redraws_read_what_the_teacher_expects_before_each_input_token(lesson_of):
    lesson = lesson_of("pcgr_plus", ["a", "b"])
    lesson.teacher, lesson.replayed = lesson.method, lesson.method.lm.template.encode("a", [("x y z", "w")], True)
    [item] = lesson.replayed
    prefixes = (item.tokens[:end] for end in range(item.prompt_end, item.input_end))
    expected = torch.stack([lesson.method.lm.model(torch.tensor([x])).logits[0, -1] for x in prefixes])
    torch.testing.assert_close(lesson.teacher_input_logits(item), expected)


def test_a_prototype_moves_and_spreads_as_its_samples_do():
    torch.manual_seed(0)
    old, mean, std = torch.randn(400, 3), torch.zeros(3), torch.ones(3)
    old = old - old.mean(dim=0)
    moved = reencoded(mean, std, old, 3 * old + 5, Shift())
    torch.testing.assert_close(moved, (mean + 5, 3 * std), rtol=0.01, atol=0)
    torch.testing.assert_close(reencoded(mean, std, old[:1], old[:1] + 5, Shift()), (mean + 5, std))


@pytest.mark.slow
def test_it_replays_as_many_samples_as_pcgr_and_tracks_prototypes_better(tmp_path):
    config = text_config(
        tmp_path,
        ["pcgr", "pcgr_plus"],
        settings={"epochs": 30, "replay_ratio": 0.25, "replay_refills": 10},
        prototype_error=True,
    )
    found = {
        (x["method"], x["name"]): float(x["value"])
        for x in read_csv(build(config) / "diagnostics.csv")
        if x["step"] == "2"
    }
    assert found["pcgr_plus", "samples_kept"] == found["pcgr", "samples_kept"] == 6
    assert found["pcgr_plus", "prototype_error_old"] < found["pcgr", "prototype_error_old"] / 3
    statuses = Counter(
        row["status"] for row in read_jsonl(tmp_path / "out/runs/s/o/pcgr_plus/seed0/samples/step2.jsonl")
    )
    assert (statuses["kept"], statuses["spare"]) == (6, found["pcgr_plus", "samples_spare"])


@pytest.mark.slow
def test_every_method_that_trains_all_weights_can_train_lora_instead(tmp_path):
    names = [name for name, method in CATALOG.methods_of("text").items() if method.part and "peft" in method.part.uses]
    backbone = small_backbone(tmp_path / "backbone", "llama")
    config = text_config(tmp_path, names, settings={"backbone": str(backbone), "peft_rank": 2, "epochs": 1})
    agenda = compute(config)
    for step in steps_of(agenda.plan, "train_task"):
        tensors = load_tensors(agenda.store.folder(step.id) / "weights.safetensors")
        in_backbone = {name: x for name, x in tensors.items() if name.startswith(("lm.", "encoder."))}
        assert all("lora_" in name for name in in_backbone)
        # These two start each task from a new adapter, and keep what it learned in a total.
        learned = {"TaskArithmetic": "summed", "Ties": "positive"}.get(step.learner.id, "lora_B")
        assert any(x.any() for name, x in tensors.items() if learned in name)


def test_lora_needs_the_pretrained_backbone_that_it_was_trained_on(tmp_path):
    with pytest.raises(UserError, match="`scratch` has random weights"):
        plan_of(text_config(tmp_path, settings={"peft_rank": 2}))
    folder = small_backbone(tmp_path / "out/data/models/lab--small", "gpt2")
    write_json(folder / REVISION_FILE, {"id": "lab/small", "commit": "a"})
    settings = {"backbone": "lab/small", "peft_rank": 2, "epochs": 1}
    compute(text_config(tmp_path, settings=settings, stop_after=1))
    write_json(folder / REVISION_FILE, {"id": "lab/small", "commit": "b"})
    with pytest.raises(UserError, match="the backbone is now"):
        compute(text_config(tmp_path, settings=settings))
